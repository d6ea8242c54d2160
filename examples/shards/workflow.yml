# Four runners fuzz for half an hour each night, and a fifth joins what they found.
# It expects the files that `wallfacer init --ci` writes.
name: Nightly fuzzing

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - run: |
          unzip -q .github/actions/wallfacer/wallfacer-source.zip -d "$RUNNER_TEMP/wallfacer"
          cd "$RUNNER_TEMP/wallfacer" && cargo install --locked --path harness
      # Install and build the server here.
      - uses: actions/cache/restore@v4
        with:
          path: .wallfacer/fuzz_corpus
          key: nightly-corpus-${{ github.run_id }}
          restore-keys: nightly-corpus-
      - run: wallfacer fuzz --time 30m --jobs 2 --seed ${{ github.run_number }}${{ matrix.shard }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: .wallfacer
          include-hidden-files: true

  join:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: |
          unzip -q .github/actions/wallfacer/wallfacer-source.zip -d "$RUNNER_TEMP/wallfacer"
          cd "$RUNNER_TEMP/wallfacer" && cargo install --locked --path harness
      # Install and build the server here too, for cmin.
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: shards
      - run: wallfacer corpus merge shards/ && wallfacer corpus cmin && wallfacer report --html
      - uses: actions/cache/save@v4
        with:
          path: .wallfacer/fuzz_corpus
          key: nightly-corpus-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: wallfacer-report.html
