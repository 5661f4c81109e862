name: catalog
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  # This job runs packages from PyPI, so it has no token that can write.
  generate:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go generate ./providers/catalog
      - uses: actions/upload-artifact@v4
        with:
          name: catalog
          path: |
            providers/catalog/models.tsv
            providers/catalog/testdata/sdk-models.txt
      # A failure here means that an SDK lists a model without a price, or that a default model retires soon.
      - run: go test ./providers/...
  propose:
    needs: generate
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: catalog
          path: ${{ runner.temp }}/catalog
      - name: Open a pull request if more than the date changed
        env:
          GH_TOKEN: ${{ github.token }}
          TESTS: ${{ needs.generate.result }}
        run: |
          cp "$RUNNER_TEMP/catalog/models.tsv" providers/catalog/
          cp "$RUNNER_TEMP/catalog/testdata/sdk-models.txt" providers/catalog/testdata/
          if git diff --quiet --ignore-matching-lines='^# errand catalogue'; then exit 0; fi
          git switch --create update-catalog
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com commit --all --message "Update the catalogue of models"
          git push --force origin update-catalog
          if [ -z "$(gh pr list --head update-catalog --json number --jq '.[].number')" ]; then
            gh pr create --title "Update the catalogue of models" --body "Made by go generate ./providers/catalog. Tests of providers: $TESTS."
          fi
