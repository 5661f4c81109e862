# Reviews each push to a pull request from this repository. One from a fork or Dependabot gets no secrets on that event,
# so a maintainer asks for its review with the comment "/review". The pull request's code is read, and never run.
name: review
on:
  pull_request:
    types: [opened, synchronize, ready_for_review]
  issue_comment:
    types: [created]
permissions: {}
jobs:
  plan:
    if: >-
      (github.event.pull_request.head.repo.full_name == github.repository && !github.event.pull_request.draft &&
      github.actor != 'dependabot[bot]') || (github.event.issue.pull_request && startsWith(github.event.comment.body, '/review'))
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pull-requests: read
    outputs:
      go: ${{ steps.gather.outputs.go }}
      head: ${{ steps.gather.outputs.head }}
      base: ${{ steps.gather.outputs.base }}
    steps:
      - id: gather
        uses: OWNER/errand/.github/actions/gather@main
        with:
          for: review

  review:
    needs: plan
    if: needs.plan.outputs.go == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    concurrency:
      group: review-${{ github.event.pull_request.number || github.event.issue.number }}
      cancel-in-progress: true
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ needs.plan.outputs.head }}
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/errand/.github/actions/errand@main
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          workflow: review
          findings: true
          isolated: true
          permissions: read-only
          args: |
            base=${{ needs.plan.outputs.base }}
            --tools=read,grep,glob
          max-cost: 2
          timeout: 20m

  # The token that can write is in a job where no model runs.
  post:
    needs: review
    runs-on: ubuntu-latest
    timeout-minutes: 10
    concurrency: post-review-${{ github.event.pull_request.number || github.event.issue.number }}
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: errand
          path: ${{ runner.temp }}/errand
      - uses: OWNER/errand/.github/actions/post@main
        with:
          as: review
          folder: ${{ runner.temp }}/errand
          number: ${{ github.event.pull_request.number || github.event.issue.number }}
