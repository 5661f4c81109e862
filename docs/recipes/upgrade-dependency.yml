# Upgrades one Go module, and opens a pull request. The model is asked only if the check then fails.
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
          setup: go mod download
          # It is a script, so the module's name reaches it in a variable.
          prepare: go get -- "$MODULE" && go mod tidy
          verify: go vet ./... && go test ./...
          protect: |
            go.mod
            go.sum
            .github/**
          max-cost: 3
          timeout: 30m

  # The token that can write is in a job that runs neither the model nor the new dependency.
  propose:
    needs: upgrade
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          name: errand
          path: ${{ runner.temp }}/errand
      - uses: OWNER/errand/.github/actions/post@main
        with:
          as: pull-request
          folder: ${{ runner.temp }}/errand
          title: Upgrade ${{ inputs.module }}
          base: ${{ github.ref_name }}
