name: ci
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: 1.26.x
          check-latest: true
      - run: bash .ci/run

  # This job has never run, and neither has errand's code for macOS.
  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: 1.26.x
          check-latest: true
      - name: Run the demo
        run: >-
          go run . --replay testdata/demo/fix-median.jsonl --cwd testdata/demo/project --dry-run
          --verify 'go test ./...' "Fix the failing test."
      # Without CI=true, a test that needs a program which is not installed here skips.
      - name: Run the tests
        if: ${{ !cancelled() }}
        run: env -u CI go test -timeout 45m ./...
