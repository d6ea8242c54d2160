#!/usr/bin/env bash
# The main job on a FastMCP project and a pnpm project that were just installed and have never run.
# Each must get its probe, and the probe must see the server's mistake.
# Usage: check.sh WALLFACER
set -euo pipefail

UV_VERSION=0.13.15
PNPM_VERSION=10.34.10

wallfacer=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$(dirname "$0")"/{fastmcp,pnpm} "$work"

# `expect FEEDBACK COMMAND...`
expect() {
  local feedback=$1 status=0
  shift
  "$wallfacer" fuzz --seed 1 --max-calls 50 --format json -- "$@" >"$work/report.json" || status=$?
  python3 - "$work/report.json" "$feedback" "$status" <<'PYTHON'
import json, sys

path, feedback, status = sys.argv[1:]
report = json.load(open(path))
checks = {finding["check"] for finding in report["findings"]}
if (report["stats"]["feedback"], status) != (feedback, "1") or "unhandled-exception" not in checks:
    print(json.dumps(report, indent=2))
    sys.exit(f"expected {feedback} feedback, an unhandled-exception and status 1; the status is {status}")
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
