#!/usr/bin/env bash
# Runs errand on the action's inputs, and turns its result into outputs and a job summary.
set -euo pipefail
here=$(dirname "$0")
folder=$(mktemp -d "$RUNNER_TEMP/errand.XXXXXX")
args=(--no-stdin "--diff=$folder/changes.patch" "--report=$folder/report.html" "--events=$folder/events.jsonl")

# value FLAG TEXT passes the text as one argument, unless it is empty.
value() {
  if [ -n "$2" ]; then args+=("$1=$2"); fi
}

# lines PREFIX TEXT passes each line that is not blank as one argument.
lines() {
  local line
  while IFS=$' \t\r' read -r line; do
    if [ -n "$line" ]; then args+=("$1$line"); fi
  done <<<"$2"
}

# enabled NAME TEXT reads a switch. A slip is an error, since it could turn a check off.
enabled() {
  case $2 in
  true | True | TRUE) return 0 ;;
  false | False | FALSE | '') return 1 ;;
  esac
  echo "::error::The input $1 must be true or false."
  exit 2
}

schema=${INPUT_OUTPUT_SCHEMA:-}
if [[ $schema =~ ^[[:space:]]*\{ ]]; then
  printf '%s\n' "$schema" >"$folder/schema.json"
  schema=$folder/schema.json
fi
value --output-schema "$schema"
value --prompt-file "${INPUT_PROMPT_FILE:-}"
value --model "${INPUT_MODEL:-}"
value --base-url "${INPUT_BASE_URL:-}"
value --permissions "${INPUT_PERMISSIONS:-}"
value --setup "${INPUT_SETUP:-}"
value --prepare "${INPUT_PREPARE:-}"
if [ -n "${INPUT_MERGE:-}" ]; then
  if ! [[ $INPUT_MERGE =~ ^[0-9a-f]{40,64}$ ]]; then
    echo "::error::The input merge must be the whole id of a commit."
    exit 2
  fi
  merge="git -c user.name=errand -c user.email=errand@example.invalid merge --no-commit --no-ff $INPUT_MERGE"
  value --prepare "$merge || git rev-parse --verify --quiet MERGE_HEAD"
fi
value --verify "${INPUT_VERIFY:-}"
value --max-cost "${INPUT_MAX_COST:-}"
value --timeout "${INPUT_TIMEOUT:-}"
lines --attach= "${INPUT_ATTACH:-}"
lines --protect= "${INPUT_PROTECT:-}"
lines --fail-on= "${INPUT_FAIL_ON:-}"
if enabled isolated "${INPUT_ISOLATED:-}"; then args+=(--isolated); fi
if enabled expect-changes "${INPUT_EXPECT_CHANGES:-}"; then args+=(--expect-changes); fi
if enabled findings "${INPUT_FINDINGS:-}"; then args+=("--sarif=$folder/findings.sarif"); fi
strict=false
if enabled fail-on-error "${INPUT_FAIL_ON_ERROR:-true}"; then strict=true; fi
lines '' "${INPUT_ARGS:-}"
if [ -n "${INPUT_PROMPT:-}" ]; then args+=(-- "$INPUT_PROMPT"); fi
command=(run)
if [ -n "${INPUT_WORKFLOW:-}" ]; then command=(workflow run "$INPUT_WORKFLOW"); fi
if [ -n "${INPUT_PROVE_BASE:-}" ]; then command=(prove "--base=$INPUT_PROVE_BASE" "${command[@]:1}"); fi

start=$(git rev-parse --verify --quiet HEAD 2>/dev/null || true)
prefix=$(git rev-parse --show-prefix 2>/dev/null || true)

# merged lists the remote's commits that the run has merged, whether or not it committed the merge.
merged() {
  local head
  for head in HEAD MERGE_HEAD; do
    if head=$(git rev-parse --verify --quiet "$head"); then
      git rev-list --boundary "$head" --not --remotes "$start" | sed -n 's/^-//p'
      if [ -z "$(git rev-list -1 "$head" --not --remotes)" ]; then echo "$head"; fi
    fi
  done
}

# A cancelled job signals only this shell. Passed on, the signal still gets a result.
errand "${command[@]}" "${args[@]}" >"$folder/result.json" &
pid=$!
trap 'kill -TERM "$pid" 2>/dev/null || true' INT TERM
while kill -0 "$pid" 2>/dev/null; do wait "$pid" || true; done

# The post action needs to know which commit the findings or the patch are for.
jq -n --arg commit "$start" --arg prefix "$prefix" --arg merged "$(merged 2>/dev/null)" \
  '{version: 2, commit: $commit, prefix: $prefix, merged: ($merged | split("\n") | unique - [$commit])}' >"$folder/checkout.json"

if ! code=$(jq -e .exit_code "$folder/result.json" 2>/dev/null); then
  echo "::error::errand left no result. It may have been killed for want of memory, or args asked for other output."
  exit 70
fi
# Nobody who wrote the answer could know the mark that ends each value.
mark=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
jq -r --arg folder "$folder" --arg mark "end-$mark" -f "$here/outputs.jq" "$folder/result.json" >>"$GITHUB_OUTPUT"
jq -r -f "$here/summary.jq" "$folder/result.json" >>"$GITHUB_STEP_SUMMARY"
if $strict; then exit "$code"; fi
