# Sees errand's pull requests through: it answers reviews and /errand comments, fixes a red build, and resolves conflicts with main.
# Replace "ci" with the name of your build workflow, and put in your own setup and check.
name: follow up
on:
  pull_request_review:
    types: [submitted]
  issue_comment:
    types: [created]
  workflow_run:
    workflows: [ci]
    types: [completed]
  push:
    branches: [main]
permissions: {}
# One run at a time looks at all pull requests. An event that the job "plan" skips must not take the place of a run that waits.
concurrency: >-
  follow-up-${{ github.event_name == 'push' || github.event.workflow_run.conclusion == 'failure' ||
  startsWith(github.event.comment.body, '/errand') ||
  (github.event.pull_request.head.repo.full_name == github.repository && github.event.sender.type != 'Bot') || github.run_id }}
jobs:
  plan:
    if: >-
      github.event_name == 'push' || github.event.workflow_run.conclusion == 'failure' ||
      startsWith(github.event.comment.body, '/errand') ||
      (github.event.pull_request.head.repo.full_name == github.repository && github.event.sender.type != 'Bot')
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: read
      contents: read
      issues: read
      pull-requests: write
    outputs:
      go: ${{ steps.gather.outputs.go }}
      rounds: ${{ steps.gather.outputs.rounds }}
    steps:
      - id: gather
        uses: OWNER/errand/.github/actions/gather@main
        with:
          for: follow-up
          workflows: ci
          max-rounds: 5
          max-cost: 15
      - if: steps.gather.outputs.go == 'true'
        uses: actions/upload-artifact@v7
        with:
          name: plan
          path: ${{ steps.gather.outputs.folder }}

  work:
    needs: plan
    if: needs.plan.outputs.go == 'true'
    strategy:
      fail-fast: false
      matrix:
        round: ${{ fromJSON(needs.plan.outputs.rounds) }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      # The setup runs on the base. Only the sandbox runs what is on the branch.
      - uses: actions/checkout@v6
        with:
          ref: ${{ matrix.round.start }}
          fetch-depth: 0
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
          merge: ${{ matrix.round.head }}
          prompt-file: ${{ runner.temp }}/plan/${{ matrix.round.number }}/prompt.txt
          attach: ${{ runner.temp }}/plan/${{ matrix.round.number }}/context.json
          output-schema: ${{ runner.temp }}/plan/${{ matrix.round.number }}/schema.json
          setup: go mod download
          verify: go vet ./... && go test ./...
          protect: .github/**
          # If the branch changes a dependency, the setup runs again in the sandbox.
          args: --allow-host=proxy.golang.org
          max-cost: ${{ matrix.round.cost }}
          timeout: 30m
          fail-on-error: false
          artifact-name: errand-${{ matrix.round.number }}

  # The token that can push is in a job that runs neither the model nor its code.
  post:
    needs: [plan, work]
    if: ${{ !cancelled() && needs.plan.outputs.go == 'true' }}
    strategy:
      fail-fast: false
      matrix:
        round: ${{ fromJSON(needs.plan.outputs.rounds) }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ matrix.round.start }}
      - uses: actions/download-artifact@v8
        continue-on-error: true # The pull request hears of a run that left nothing, too.
        with:
          name: errand-${{ matrix.round.number }}
          path: ${{ runner.temp }}/errand
      - uses: OWNER/errand/.github/actions/post@main
        with:
          as: follow-up
          folder: ${{ runner.temp }}/errand
          round: ${{ toJSON(matrix.round) }}
