#!/usr/bin/env bash
# Installs each package that package.py made, as a user would, and has it fuzz a copy of the demo
# outside the checkout.
set -euo pipefail

packages=$(realpath "${1:?usage: scripts/check-packages.sh DIRECTORY}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$(dirname "$0")/../examples/python_server" "$work/server"
cd "$work"

mkdir tarball
tar -xzf "$packages"/*.tar.gz -C tarball --strip-components 1
python3 -m venv wheel
wheel/bin/pip install --quiet --no-index "$packages"/*.whl
npm install --prefix npm --offline --no-audit --no-fund --silent "$packages"/*.tgz

cd server
for wallfacer in ../tarball/wallfacer ../wheel/bin/wallfacer ../npm/node_modules/.bin/wallfacer; do
  rm -rf .wallfacer
  status=0
  "$wallfacer" fuzz --seed 1 --max-calls 300 --include get_late_fee --format json >report.json || status=$?
  if [[ $status != 1 ]] || ! grep -q '"feedback": *"python"' report.json; then
    cat report.json
    echo "$wallfacer should have found the demo's bug with Python coverage (exit status $status)" >&2
    exit 1
  fi
  echo "$wallfacer found the demo's bug"
done
