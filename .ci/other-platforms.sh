#!/usr/bin/env bash
# Type-checks wallfacer for a Mac and for Linux on Arm. Nothing is linked or run.
set -euo pipefail
cd "$(dirname "$0")/.."

# conda-forge does not have every target's library for every release.
RUST_VERSION=1.94.0
targets=(aarch64-apple-darwin aarch64-unknown-linux-gnu)

if command -v micromamba >/dev/null; then
  toolchain=$PWD/target/tools/rust-$RUST_VERSION
  libraries=("$(rustc --print host-tuple)" "${targets[@]}")
  libraries=("${libraries[@]/#/rust-std-}")
  # Without the C compiler that it depends on, since the machine has one.
  [[ -x $toolchain/bin/cargo ]] || micromamba create --yes --quiet --no-deps --channel conda-forge \
    --prefix "$toolchain" "rust=$RUST_VERSION" "${libraries[@]/%/=$RUST_VERSION}"
  PATH=$toolchain/bin:$PATH
else
  rustup target add "${targets[@]}"
fi

# Build scripts compile C for the target. A check needs none of it, so the compilers do nothing.
export TARGET_CC=true TARGET_CXX=true TARGET_AR=true SDKROOT=/
cargo check --quiet --locked --target-dir target/other-platforms --package wallfacer "${targets[@]/#/--target=}"
