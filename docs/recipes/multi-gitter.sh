#!/usr/bin/env bash
# For multi-gitter, which runs this in a clone of each repository and opens a pull request if it exits with 0 and leaves changes.
# The arguments are errand's. Each result goes to $RESULTS/OWNER/NAME.json, and RESULTS must be an absolute path.
set -euo pipefail
result=${RESULTS:?name a folder for the results}/${REPOSITORY:?multi-gitter sets this}
mkdir -p "$(dirname "$result")"

# multi-gitter keeps its token in these variables, and in the clone's remote address.
unset GITHUB_TOKEN GITLAB_TOKEN GITEA_TOKEN BITBUCKET_SERVER_TOKEN
remote=$(git config remote.origin.url)
git config remote.origin.url "$(sed -E 's|//[^/]*@|//|' <<<"$remote")"
trap 'git config remote.origin.url "$remote"' EXIT

# multi-gitter commits whatever it finds. Working in a copy keeps what --setup leaves out of the pull request.
errand run --no-stdin --dry-run --diff "$result.patch" "$@" >"$result.json"
if [ -s "$result.patch" ]; then git apply "$result.patch"; fi
