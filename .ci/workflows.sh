#!/usr/bin/env bash
# Runs actionlint on our workflows, on the examples, and on all that `init` writes, beside the action that they use.
# Usage: workflows.sh WALLFACER
set -euo pipefail

wallfacer=$(realpath "$1")
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git init --quiet
"$wallfacer" init --ci --clusterfuzzlite -- server >/dev/null 2>&1
cp "$repository"/.github/workflows/*.yml "$repository/examples/shards/workflow.yml" .github/workflows
actionlint
