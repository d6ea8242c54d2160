#!/usr/bin/env bash
# Runs in the project's root. Only $OUT survives the build, and it is moved, so each target gets a
# folder beside it, TARGET.bundle, in which it finds wallfacer.toml and starts the server.
set -euo pipefail

targets=(tools sequences protocol)
seeds=third_party/wallfacer/corpus-seeds

# Build the server here, and install its dependencies inside the project. For example:
#   pip3 install --target deps -r requirements.txt    (with PYTHONPATH = "deps" under [target.env])
#   npm ci && npm run build && cp "$(command -v node)" .    (with command = "./node")

# To try this script without the wait, set FUZZ_BINARIES to a folder of targets that are built already.
if [[ -z ${FUZZ_BINARIES:-} ]]; then
  cargo fuzz build --fuzz-dir fuzz --release
  FUZZ_BINARIES=fuzz/target/$(uname -m)-unknown-linux-gnu/release
fi

for target in "${targets[@]}"; do
  cp "$FUZZ_BINARIES/$target" "$OUT"
  mkdir -p "$OUT/$target.bundle"
  tar --create --exclude=.git --exclude='.env*' --exclude=./.wallfacer --exclude=./fuzz \
    --exclude=./third_party/wallfacer . | tar --extract --directory "$OUT/$target.bundle"
  cp "$seeds"/*.dict "$OUT/$target.dict"
  python3 -m zipfile --create "$OUT/${target}_seed_corpus.zip" "$seeds"/*.json
  # Programs are JSON text, and libFuzzer's default of 4096 bytes holds only short ones.
  printf '[libfuzzer]\nmax_len = 32768\n' >"$OUT/$target.options"
done
