name: gather errand's input
description: Decide whether errand has work to do, and collect what the model needs for it. Only people with write access are heard.

inputs:
  for:
    description: issue, review, failed-build or follow-up.
    required: true
  branch-prefix:
    description: For failed-build. There is nothing to do while a pull request is open from a branch whose name starts so.
    default: errand/fix-build
  workflows:
    description: For follow-up, the names of the workflows whose failure starts a round, one to a line.
    default: ci
  authors:
    description: For follow-up. In place of errand's own pull requests, take the red ones of these authors, such as dependabot[bot].
  max-rounds:
    description: For follow-up, how many rounds one pull request may have.
    default: "5"
  max-cost:
    description: For follow-up, what one pull request may cost in US dollars, with the run that opened it.
    default: "15"
  round-cost:
    description: For follow-up, the budget of one round.
    default: "4"
  token:
    description: The token for GitHub's API. For follow-up it must be able to comment, and be of the same account as the post action's.
    default: ${{ github.token }}

outputs:
  go:
    description: true if there is work to do.
  folder:
    description: Holds issue.json or failure.log, or for each round a folder NUMBER with prompt.txt, context.json and schema.json.
  head:
    description: For review, the pull request's commit.
  base:
    description: For review, the commit of its base.
  rounds:
    description: For follow-up, a JSON list for a matrix. Each round has the number of its pull request, start, head and cost.

runs:
  using: node24
  main: main.mjs
