name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  # SQLite and the parsers are C, so each system builds its own binary.
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          # go.mod names the oldest Go that builds errand. A release needs the newest fixes.
          go-version: 1.26.x
          check-latest: true
          cache: false
      - run: bash .ci/release "$GITHUB_REF_NAME"
      - run: sh dist/install dist "$HOME/errand-check"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: dist/*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum errand_*.tar.gz >SHA256SUMS
          cp ../.ci/install .
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
