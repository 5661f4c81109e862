# Reviews each push to a pull request from this repository. One from a fork gets no secrets on that event,
# so a maintainer asks for its review with the comment "/review". The pull request's code is read, and never run.
name: review
on:
  pull_request:
    types: [opened, synchronize, ready_for_review]
  issue_comment:
    types: [created]
permissions: {}
env:
  NUMBER: ${{ github.event.pull_request.number || github.event.issue.number }}
jobs:
  review:
    if: >-
      (github.event.pull_request.head.repo.full_name == github.repository && !github.event.pull_request.draft) ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/review') &&
      contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association))
    runs-on: ubuntu-latest
    timeout-minutes: 30
    concurrency:
      group: review-${{ github.event.pull_request.number || github.event.issue.number }}
      cancel-in-progress: true
    permissions:
      contents: read
      pull-requests: read
    steps:
      - id: pull
        shell: bash
        run: |
          curl -fsS -H "Authorization: Bearer $TOKEN" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pulls/$NUMBER" |
            jq -r '"head=\(.head.sha)", "base=\(.base.sha)"' >>"$GITHUB_OUTPUT"
        env:
          TOKEN: ${{ github.token }}
      - uses: actions/checkout@v6
        with:
          ref: ${{ steps.pull.outputs.head }}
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
            base=${{ steps.pull.outputs.base }}
            --tools=read,grep,glob
          max-cost: 2
          timeout: 20m

  # The token that can write is in a job where no model runs.
  post:
    needs: review
    runs-on: ubuntu-latest
    timeout-minutes: 5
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
          number: ${{ env.NUMBER }}
