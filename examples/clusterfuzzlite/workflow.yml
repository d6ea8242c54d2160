name: ClusterFuzzLite

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"

permissions:
  actions: read
  contents: read

jobs:
  fuzz:
    runs-on: ubuntu-latest
    steps:
      - uses: google/clusterfuzzlite/actions/build_fuzzers@v1
        with:
          language: rust
          sanitizer: address
          github-token: ${{ github.token }}
          # The target is a client: its own coverage says nothing of which change affects the server.
          keep-unaffected-fuzz-targets: true
      - uses: google/clusterfuzzlite/actions/run_fuzzers@v1
        with:
          language: rust
          sanitizer: address
          github-token: ${{ github.token }}
          mode: ${{ github.event_name == 'schedule' && 'batch' || 'code-change' }}
          fuzz-seconds: ${{ github.event_name == 'schedule' && 3600 || 300 }}
