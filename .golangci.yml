version: "2"

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, gocyclo, intrange, lll, misspell, modernize, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    gocyclo:
      min-complexity: 25
    lll:
      line-length: 140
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
        attempt:
          files: ["**/run/attempt/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
        verify:
          files: ["**/run/verify/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
        conversation:
          files: ["**/run/conversation/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
            - pkg: github.com/errand/errand/run/verify
        undo:
          files: ["**/run/undo/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
            - pkg: github.com/errand/errand/run/verify
            - pkg: github.com/errand/errand/run/conversation
        output:
          files: ["**/run/output/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
            - pkg: github.com/errand/errand/run/verify
            - pkg: github.com/errand/errand/run/conversation
            - pkg: github.com/errand/errand/run/undo
        models:
          files: ["**/run/models/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
            - pkg: github.com/errand/errand/run/verify
            - pkg: github.com/errand/errand/run/conversation
            - pkg: github.com/errand/errand/run/undo
            - pkg: github.com/errand/errand/run/output
        plugins-prompt:
          files: ["**/run/plugins/**", "**/run/prompt/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
            - pkg: github.com/errand/errand/run/verify
            - pkg: github.com/errand/errand/run/conversation
            - pkg: github.com/errand/errand/run/undo
            - pkg: github.com/errand/errand/run/output
            - pkg: github.com/errand/errand/run/models
        tools:
          files: ["**/run/tools/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
            - pkg: github.com/errand/errand/run/verify
            - pkg: github.com/errand/errand/run/conversation
            - pkg: github.com/errand/errand/run/undo
            - pkg: github.com/errand/errand/run/output
            - pkg: github.com/errand/errand/run/models
            - pkg: github.com/errand/errand/run/plugins
            - pkg: github.com/errand/errand/run/prompt
        loop:
          files: ["**/run/loop/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
            - pkg: github.com/errand/errand/run/verify
            - pkg: github.com/errand/errand/run/conversation
            - pkg: github.com/errand/errand/run/undo
            - pkg: github.com/errand/errand/run/output
            - pkg: github.com/errand/errand/run/models
            - pkg: github.com/errand/errand/run/plugins
            - pkg: github.com/errand/errand/run/prompt
            - pkg: github.com/errand/errand/run/tools
            - pkg: github.com/errand/errand/run/spec
            - pkg: github.com/errand/errand/run/config
            - pkg: github.com/errand/errand/run/workspace
            - pkg: github.com/errand/errand/persist
        spec-config:
          files: ["**/run/spec/**", "**/run/config/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
            - pkg: github.com/errand/errand/run/verify
            - pkg: github.com/errand/errand/run/conversation
            - pkg: github.com/errand/errand/run/undo
            - pkg: github.com/errand/errand/run/output
            - pkg: github.com/errand/errand/run/models
            - pkg: github.com/errand/errand/run/plugins
            - pkg: github.com/errand/errand/run/prompt
            - pkg: github.com/errand/errand/run/tools
            - pkg: github.com/errand/errand/run/loop
        workspace:
          files: ["**/run/workspace/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
            - pkg: github.com/errand/errand/run/verify
            - pkg: github.com/errand/errand/run/conversation
            - pkg: github.com/errand/errand/run/undo
            - pkg: github.com/errand/errand/run/output
            - pkg: github.com/errand/errand/run/models
            - pkg: github.com/errand/errand/run/plugins
            - pkg: github.com/errand/errand/run/prompt
            - pkg: github.com/errand/errand/run/tools
            - pkg: github.com/errand/errand/run/loop
            - pkg: github.com/errand/errand/run/spec
            - pkg: github.com/errand/errand/run/config
        internal:
          files: ["**/run/internal/**"]
          deny:
            - pkg: github.com/errand/errand/run$
            - pkg: github.com/errand/errand/run/front
            - pkg: github.com/errand/errand/run/attempt
            - pkg: github.com/errand/errand/run/verify
            - pkg: github.com/errand/errand/run/conversation
            - pkg: github.com/errand/errand/run/undo
            - pkg: github.com/errand/errand/run/output
            - pkg: github.com/errand/errand/run/models
            - pkg: github.com/errand/errand/run/plugins
            - pkg: github.com/errand/errand/run/prompt
            - pkg: github.com/errand/errand/run/tools
            - pkg: github.com/errand/errand/run/loop
            - pkg: github.com/errand/errand/run/spec
            - pkg: github.com/errand/errand/run/config
            - pkg: github.com/errand/errand/run/workspace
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
    rules:
      # A table of cases reads best with one on each line, and a struct tag cannot be wrapped.
      - {linters: [lll], path: _test\.go}
      - {linters: [lll], source: 'jsonschema:"enum='}

formatters:
  enable: [gofmt, goimports]
