#!/usr/bin/env bash
# Puts errand on the PATH of later steps. With the argument "key", only names its source for the cache.
set -euo pipefail
top=$(cd "$(dirname "$0")/../../.." && pwd)
bin=$RUNNER_TEMP/errand-bin

if [ "${1:-}" = key ]; then
  cd "$top"
  sum=$(find go.mod go.sum main.go run schemas providers persist -type f -print0 | sort -z | xargs -0 shasum -a 256 | shasum -a 256)
  # The binary is linked against this image's C library.
  echo "key=errand-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-${sum%% *}" >>"$GITHUB_OUTPUT"
  exit
fi

if [ -n "${INPUT_BINARY:-}" ]; then
  bin=$(mktemp -d "$RUNNER_TEMP/errand-bin.XXXXXX")
  install -m 755 -- "$INPUT_BINARY" "$bin/errand"
elif [ ! -x "$bin/errand" ]; then
  if ! command -v go >/dev/null; then
    echo "::error::errand is built with Go, and this runner has none. Add actions/setup-go first, or set the input binary."
    exit 2
  fi
  # Go fetches the version that errand needs, and the job keeps its own.
  (cd "$top" && CGO_ENABLED=1 GOTOOLCHAIN=auto GOWORK=off GOFLAGS='' GOOS='' GOARCH='' go build -trimpath -buildvcs=false -o "$bin/errand" .)
fi
echo "$bin" >>"$GITHUB_PATH"
