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
keys=$(grep -rlIE "$key_start" --exclude-dir={.git,fuzz,target} --exclude='*.'{py,js,mjs,cjs,ts,rb,go,rs} . || true)

for target in "${targets[@]}"; do
  cp "$FUZZ_BINARIES/$target" "$OUT"
  mkdir -p "$OUT/$target.bundle"
  tar --create "${private[@]/#/--exclude=}" --exclude=./fuzz --exclude=./third_party/wallfacer \
    --no-wildcards --exclude-from=<(echo "$keys") . | tar --extract --directory "$OUT/$target.bundle"
  cp "$seeds"/*.dict "$OUT/$target.dict"
  python3 -m zipfile --create "$OUT/${target}_seed_corpus.zip" "$seeds"/*.json
  # Programs are JSON text, and libFuzzer's default of 4096 bytes holds only short ones.
  printf '[libfuzzer]\nmax_len = 32768\n' >"$OUT/$target.options"
done
