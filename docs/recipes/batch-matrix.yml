# Runs tasks.jsonl on four machines and merges their results. "Re-run failed jobs" does only the tasks that did not complete.
name: batch
on: workflow_dispatch
permissions:
  contents: read
jobs:
  shard:
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    runs-on: ubuntu-latest
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: OWNER/errand/.github/actions/errand@main
        with:
          install-only: true
      # The cache carries a shard's results from one attempt at this run to the next.
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/batch
          key: batch-${{ github.run_id }}-${{ matrix.shard }}-${{ github.run_attempt }}
          restore-keys: batch-${{ github.run_id }}-${{ matrix.shard }}-
      - run: >-
          exec errand batch tasks.jsonl --shard "$SHARD/$SHARDS" --jobs 8 --max-total-cost 25
          --out "$RUNNER_TEMP/batch/shard-$SHARD.jsonl" --patch-dir "$RUNNER_TEMP/batch/patches"
        timeout-minutes: 340
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
      - if: always()
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/batch
          key: batch-${{ github.run_id }}-${{ matrix.shard }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/batch
          include-hidden-files: true
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: OWNER/errand/.github/actions/errand@main
        with:
          install-only: true
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/batch
      - run: >-
          errand batch merge "$GITHUB_WORKSPACE/tasks.jsonl" shard-*.jsonl
          --out results.jsonl --junit junit.xml --report report.html
        working-directory: ${{ runner.temp }}/batch
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: results
          path: ${{ runner.temp }}/batch
          include-hidden-files: true
          overwrite: true
