#!/usr/bin/env bash
# The main job on a FastMCP project and a pnpm project that were just installed and have never run.
# Each must get its probe, and the probe must see the server's mistake. Then the runtimes that
# `cargo test` does not have, and an API wrapper on the official SDK.
# Usage: check.sh WALLFACER
set -euo pipefail

UV_VERSION=0.13.15
PNPM_VERSION=10.34.10
NODE_VERSION=22.22.3
DENO_VERSION=2.8.3

wallfacer=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$(dirname "$0")"/{fastmcp,pnpm} "$work"
cp "$(dirname "$0")/../../examples/sdk_servers/careful_api.mts" "$work/pnpm"

# `expect FEEDBACK COMMAND...`
expect() {
  local feedback=$1 status=0
  shift
  rm -rf .wallfacer
  "$wallfacer" fuzz --seed 1 --max-calls 50 --format json -- "$@" >"$work/report.json" || status=$?
  python3 - "$work/report.json" "$feedback" "$status" <<'PYTHON'
import json, sys

path, feedback, status = sys.argv[1:]
report = json.load(open(path))
if feedback == "response":
    # The first start must have worked, with the probe's variables set.
    is_right = status == "0" and any("no probe applies" in each for each in report["warnings"])
else:
    is_right = status == "1" and any(each["check"] == "unhandled-exception" for each in report["findings"])
if not is_right or report["stats"]["feedback"] != feedback:
    print(json.dumps(report, indent=2))
    sys.exit(f"this report, with status {status}, is not that of a run with {feedback} feedback")
print(f"{feedback} feedback, {report['stats']['edges']} edges")
PYTHON
}

cd "$work/fastmcp"
# uv compiles nothing, so every dependency goes through the probe's loader.
python3 -m pip install --quiet --target "$work/uv" "uv==$UV_VERSION"
"$work/uv/bin/uv" venv --quiet --python python3
"$work/uv/bin/uv" pip install --quiet --python .venv --requirement requirements.txt
expect python .venv/bin/python server.py

cd "$work/pnpm"
npx --yes "pnpm@$PNPM_VERSION" install --frozen-lockfile --silent
expect node node server.mjs

node=node
if [[ $(node --print process.features.typescript) != strip ]]; then
  micromamba create --yes --quiet --prefix "$work/node" --channel conda-forge "nodejs=$NODE_VERSION"
  node=$work/node/bin/node
fi
sed 's/const text/&: string/' server.mjs >server.mts
expect node "$node" --throw-deprecation server.mts
# Every tool of a careful API wrapper must come to work, with no finding.
"$wallfacer" fuzz --seed 1 --max-calls 1500 --no-corpus --min-tools 100% --severity-threshold medium \
  --env TICKETS_TOKEN=made-up-token-0001 -- "$node" careful_api.mts

npm install --silent --prefix "$work/deno" "deno@$DENO_VERSION"
expect response "$work/deno/node_modules/deno/deno" run --allow-all server.mjs
