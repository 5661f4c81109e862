name: post errand's result
description: Turn the artifact of an errand run into a review, a pull request or a comment. It runs no model and none of the project's code.

inputs:
  as:
    description: review, for a run with findings, or pull-request, for a run with a patch.
    required: true
  folder:
    description: The folder that the run's artifact was downloaded to.
    required: true
  number:
    description: The pull request to review, or the issue that the new pull request closes and that hears of a run that failed.
  title:
    description: The title of the pull request and of its commit.
  branch:
    description: The branch to push. By default it is named after the workflow run.
  base:
    description: The branch to merge into. By default it is the repository's default branch.
  token:
    description: The token for GitHub's API.
    default: ${{ github.token }}

outputs:
  url:
    description: The address of what was posted, or empty if there was nothing new to say.

runs:
  using: node24
  main: main.mjs
