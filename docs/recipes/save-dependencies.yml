# Saves errand's binary and the dependencies that issue-to-pull-request.yml restores, from a job in which no model runs.
# A run that an issue, a comment or another workflow starts can read these caches, and cannot write them.
name: save dependencies
on:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  save:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: OWNER/errand/.github/actions/errand@main
        with:
          install-only: true
      - id: cache
        uses: actions/cache@v5
        with:
          key: dependencies-${{ runner.os }}-${{ hashFiles('go.sum', 'Cargo.lock', '**/pom.xml', 'pyproject.toml', 'package-lock.json') }}
          path: |
            ~/go/pkg/mod
            ~/.cache/go-build
            ~/.cargo/registry
            ~/.m2/repository
            ~/.cache/pip
            ~/.npm
      - if: steps.cache.outputs.cache-hit != 'true'
        run: |
          if [ -f go.mod ]; then go test -run '^$' ./...
          elif [ -f Cargo.toml ]; then cargo fetch
          elif [ -f pom.xml ]; then mvn -B -q test -Dmaven.test.failure.ignore
          elif [ -f pyproject.toml ]; then python3 -m venv .venv && .venv/bin/pip install -q -e . pytest
          elif [ -f package.json ]; then npm ci
          fi
