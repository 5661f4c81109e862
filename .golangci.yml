version: "2"

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, gocyclo, intrange, misspell, modernize, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    gocyclo:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run down the list in docs/architecture.md. Each rule names what lies above a layer.
    depguard:
      rules:
        schemas:
          files: ["**/schemas/**"]
          deny:
            - pkg: github.com/errand/errand/providers
            - pkg: github.com/errand/errand/persist
            - pkg: github.com/errand/errand/run
        providers:
          files: ["**/providers/**"]
          deny:
            - pkg: github.com/errand/errand/persist
            - pkg: github.com/errand/errand/run
        persist:
          files: ["**/persist/**"]
          deny:
            - pkg: github.com/errand/errand/run
        workspace:
          files: ["**/run/workspace/**"]
          list-mode: lax
          allow: [github.com/errand/errand/run/workspace, github.com/errand/errand/run/internal]
          deny:
            - pkg: github.com/errand/errand/run
        loop:
          files: ["**/run/loop/**"]
          list-mode: lax
          allow: [github.com/errand/errand/run/loop, github.com/errand/errand/run/internal, github.com/errand/errand/run/workspace]
          deny:
            - pkg: github.com/errand/errand/run
            - pkg: github.com/errand/errand/persist
            - pkg: github.com/urfave/cli
            - pkg: github.com/coder/acp-go-sdk
            - pkg: github.com/modelcontextprotocol
        tools:
          files: ["**/run/tools/**"]
          deny:
            - pkg: github.com/errand/errand/run/plugins
            - pkg: github.com/errand/errand/run/verify
        below-settings:
          files: ["**/run/tools/**", "**/run/plugins/**", "**/run/verify/**"]
          deny:
            - pkg: github.com/errand/errand/run/config
            - pkg: github.com/errand/errand/run/prompt
        below-run:
          files: ["**/run/tools/**", "**/run/plugins/**", "**/run/verify/**", "**/run/config/**", "**/run/prompt/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
        run:
          files: ["**/run/*.go"]
          deny:
            - pkg: github.com/errand/errand/run/front
        fronts:
          files: ["**/run/front/*/**", "!**/run/front/cli/**"]
          deny:
            - pkg: github.com/errand/errand/run/front/cli
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
