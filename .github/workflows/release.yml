# Builds the packages for a tag and attaches them to a draft release. Nothing goes to a registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # A binary needs the glibc that it was built with, or a newer one. This image outlives GitHub's runners of that age.
    container: ubuntu:22.04
    steps:
      - run: apt-get update -q && apt-get install -qy --no-install-recommends build-essential ca-certificates curl git python3-venv
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: |
          curl --proto =https --fail --silent --show-error https://sh.rustup.rs | sh -s -- -y --profile minimal
          echo "$HOME/.cargo/bin" >> "$GITHUB_PATH"
      - run: cargo build --release --locked
      - name: Check that the tag is the version
        run: test "$(target/release/wallfacer --version)" = "wallfacer ${GITHUB_REF_NAME#v}"
      - run: scripts/package.py
      - run: scripts/check-packages.sh target/packages
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/packages

  release:
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum wallfacer-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes wallfacer-* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
