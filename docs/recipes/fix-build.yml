# When the workflow named "ci" fails on main, fixes the cause and opens a pull request.
name: fix the build
on:
  workflow_run:
    workflows: [ci]
    types: [completed]
    branches: [main]
permissions: {}
concurrency: fix-the-build
jobs:
  # While one fix is waiting, further red builds cost nothing.
  plan:
    # Only for a push: a pull request from a fork's own main would match the branch too.
    if: github.event.workflow_run.conclusion == 'failure' && github.event.workflow_run.event == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      actions: read
      pull-requests: read
    outputs:
      go: ${{ steps.gather.outputs.go }}
    steps:
      - id: gather
        uses: OWNER/errand/.github/actions/gather@main
        with:
          for: failed-build
      - if: steps.gather.outputs.go == 'true'
        uses: actions/upload-artifact@v7
        with:
          name: plan
          path: ${{ steps.gather.outputs.folder }}

  fix:
    needs: plan
    if: needs.plan.outputs.go == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.workflow_run.head_sha }}
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false # It would be saved after the model has run.
      - uses: actions/download-artifact@v8
        with:
          name: plan
          path: ${{ runner.temp }}/plan
      - uses: OWNER/errand/.github/actions/errand@main
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          prompt: The build fails, and its log is attached. Find the cause and fix it.
          attach: ${{ runner.temp }}/plan/failure.log
          setup: go mod download
          verify: go vet ./... && go test ./...
          protect: |
            **/*_test.go
            .github/**
          expect-changes: true
          max-cost: 3
          timeout: 30m

  # The token that can write is in a job that runs neither the model nor its code.
  propose:
    needs: fix
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.workflow_run.head_sha }}
      - uses: actions/download-artifact@v8
        with:
          name: errand
          path: ${{ runner.temp }}/errand
      - uses: OWNER/errand/.github/actions/post@main
        with:
          as: pull-request
          folder: ${{ runner.temp }}/errand
          title: Fix the build
          branch: errand/fix-build-${{ github.run_id }}
