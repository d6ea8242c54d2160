#!/usr/bin/env bash
# Runs in the project's root. Only $OUT survives the build, and it is moved, so each target gets a
# folder beside it, TARGET.bundle, in which it finds wallfacer.toml and starts the server.
set -euo pipefail

targets=(tools sequences protocol)
project=fuzz
[[ ! -d .fuzz ]] || project=.fuzz
wallfacer=$(mktemp -d)
trap 'rm -rf "$wallfacer"' EXIT
python3 -m zipfile --extract .clusterfuzzlite/wallfacer-source.zip "$wallfacer"
seeds=$wallfacer/corpus-seeds

# To try this script without the wait, set FUZZ_BINARIES to a folder of built targets, and WALLFACER_BINARY to wallfacer.
if [[ -z ${FUZZ_BINARIES:-} ]]; then
  cargo fuzz build --fuzz-dir "$project" --release
  FUZZ_BINARIES=$project/target/$(uname -m)-unknown-linux-gnu/release
fi

# The targets only start wallfacer. The engine's sanitizer would slow that down, and break a server's native modules.
unset RUSTFLAGS CFLAGS CXXFLAGS CUSTOM_LIBFUZZER_PATH CUSTOM_LIBFUZZER_STD_CXX
if [[ -z ${WALLFACER_BINARY:-} ]]; then
  (cd "$wallfacer" && cargo install --locked --path harness --root .)
  WALLFACER_BINARY=$wallfacer/bin/wallfacer
fi
# It has libFuzzer in it. In a folder and with an extension, no engine takes it for a target.
install -D "$WALLFACER_BINARY" "$OUT/wallfacer.d/wallfacer.bin"

# Build the server here, and install its dependencies inside the project. For Python:
#   pip3 install --target deps -r requirements.txt    (with PYTHONPATH = "deps" under [target.env])
if [[ -f package-lock.json ]]; then
  npm ci
  npm run build --if-present
fi

# A bundle is uploaded where others can fetch it, so credentials stay behind: files and folders by their name,
# at any depth, and private keys by their content.
private=(
  '.env*' '*.env' .dev.vars .npmrc .yarnrc .yarnrc.yml .bunfig.toml .pypirc pip.conf .netrc _netrc .pgpass .my.cnf
  .git .git-credentials .gitconfig .ssh .gnupg .aws .azure .config .docker .kube kubeconfig .vault-token .secrets
  '.cargo/credentials*' '*.tfvars' '*.tfstate*' '*.p12' '*.pfx' '*.jks' '*.keystore' '*.ppk' '.*_history'
  '*credentials*.json' 'client_secret*.json' 'gha-creds-*.json' auth.json token.json tokens.json
  secrets.json secrets.toml secrets.yaml secrets.yml
  mcp.json .mcp.json claude_desktop_config.json .claude .cursor .vscode .idea .wallfacer
)
key_start='^-----BEGIN [A-Z ]*PRIVATE KEY|"private_key": *"-----BEGIN'
keys=$(grep -rlIE "$key_start" --exclude-dir={.git,target} --exclude='*.'{py,js,mjs,cjs,ts,rb,go,rs} . || true)
# The engine would run these as targets of their own: a wallfacer among the project's dependencies, for one.
other_targets=$(grep -rlF LLVMFuzzerTestOneInput --exclude-dir=.git --exclude='*.*' . || true)

for target in "${targets[@]}"; do
  cp "$FUZZ_BINARIES/$target" "$OUT"
  mkdir -p "$OUT/$target.bundle"
  tar --create "${private[@]/#/--exclude=}" --exclude=./{"$project",.clusterfuzzlite,.github} \
    --no-wildcards --exclude-from=<(printf '%s\n' "$keys" "$other_targets") . |
    tar --extract --directory "$OUT/$target.bundle"
  cp "$seeds"/*.dict "$OUT/$target.dict"
  python3 -m zipfile --create "$OUT/${target}_seed_corpus.zip" "$seeds"/*.json
  # Programs are JSON text, and libFuzzer's default of 4096 bytes holds only short ones.
  printf '[libfuzzer]\nmax_len = 32768\n' >"$OUT/$target.options"
done
