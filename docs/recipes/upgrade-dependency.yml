# Upgrades one Go module, adapts the code to it, and opens a pull request.
name: upgrade a dependency
on:
  workflow_dispatch:
    inputs:
      module:
        description: The module and version, such as golang.org/x/text@latest
        required: true
permissions: {}
jobs:
  upgrade:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false # It would be saved after the model has run.
      - uses: OWNER/errand/.github/actions/errand@main
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          MODULE: ${{ inputs.module }}
        with:
          # Only setup has the network. It is a script, so the module's name reaches it in a variable.
          setup: go get -- "$MODULE" && go mod tidy
          prompt: ${{ inputs.module }} has just been upgraded, as git diff shows. Adapt the code to the new version.
          verify: go vet ./... && go test ./...
          protect: |
            go.mod
            go.sum
            .github/**
          max-cost: 3
          timeout: 30m
      # errand's own patch starts after setup, and would lack go.mod and go.sum.
      - run: git add -A && git diff --cached --binary >"$RUNNER_TEMP/upgrade.patch"
      - uses: actions/upload-artifact@v7
        with:
          name: upgrade
          path: ${{ runner.temp }}/upgrade.patch

  # The token that can write is in a job that runs neither the model nor the new dependency.
  propose:
    needs: upgrade
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          name: upgrade
          path: ${{ runner.temp }}
      - run: |
          if [ ! -s "$RUNNER_TEMP/upgrade.patch" ]; then echo "It is up to date."; exit; fi
          git switch -c "errand/upgrade-$GITHUB_RUN_ID"
          git apply --index "$RUNNER_TEMP/upgrade.patch"
          git -c user.name=errand -c user.email=errand@example.invalid commit -m "Upgrade $MODULE"
          git push -u origin HEAD
          gh pr create --base "$GITHUB_REF_NAME" --fill
        env:
          GH_TOKEN: ${{ github.token }}
          MODULE: ${{ inputs.module }}
