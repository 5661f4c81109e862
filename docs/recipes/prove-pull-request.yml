# Gives the verdict on each pull request, whoever wrote it. It needs no model, no key and no token that can write.
# A pull request can edit this file, so require a review of .github/workflows, or make this a required workflow.
name: prove
on: pull_request
permissions:
  contents: read
jobs:
  prove:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      # This is the pull request merged into its base, which is the first parent.
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - uses: OWNER/errand/.github/actions/errand@main
        with:
          prove-base: HEAD^
          setup: go mod download
          verify: go vet ./... && go test ./...
          fail-on: test_lost, suppression
          # If the pull request changes a dependency, the setup runs again in the sandbox.
          args: --allow-host=proxy.golang.org
          timeout: 30m
