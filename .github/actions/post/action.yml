name: post errand's result
description: Turn the artifact of an errand run into a review, a pull request or a comment. It runs no model and none of the project's code.

inputs:
  as:
    description: review, for a run with findings; pull-request, for a run with a patch; or follow-up, for a round of the gather action.
    required: true
  folder:
    description: The folder that the run's artifact was downloaded to.
    required: true
  number:
    description: The pull request to review, or the issue that the new pull request closes and that hears of a run that failed.
  round:
    description: For follow-up, one of the gather action's rounds, as JSON.
  title:
    description: The title of the pull request, and the subject of its commit.
  task:
    description: What a follow-up is told that the task was. Anyone who can read the pull request can read it. By default it is the issue.
  branch:
    description: The branch to push. If it has an open pull request, that one is added to. By default it is named after the workflow run.
  base:
    description: The branch to merge into. By default it is the repository's default branch.
  draft:
    description: Open the pull request as a draft.
    default: "false"
  labels:
    description: Labels for a new pull request, one to a line or with commas.
  reviewers:
    description: Users, and teams as ORG/TEAM, to ask for a review of a new pull request.
  commit-message:
    description: The whole message of the commit. By default it is the title, the model's account and the check.
  author:
    description: The commit's author, as Name <name@example.com>. GitHub shows a commit as verified only without one.
  token:
    description: The token for GitHub's API.
    default: ${{ github.token }}

outputs:
  url:
    description: The address of what was posted, or empty if there was nothing to say.

runs:
  using: node24
  main: main.mjs
