name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      # Ubuntu denies user namespaces by default, and the tests of that sandbox level need them.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: GOBIN=$HOME/.local/bin go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - run: .ci/run

  # `.ci/run` has no time to compile every library with cargo-fuzz's counters.
  own-fuzz-targets:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: cargo install cargo-fuzz --locked
      - run: cargo fuzz build --sanitizer none --dev
      - run: cargo fuzz build --sanitizer none --dev --fuzz-dir fuzz/parsers

  minimum-rust:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          cargo "+$version" check --workspace --locked
