#!/usr/bin/env bash
# The recipes of docs/campaigns.md and docs/continuous-fuzzing.md that need cargo-fuzz, which
# `cargo test` does not have. They run in a clone of a project that `init` set up, on the tests' own binary.
set -euo pipefail

repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$repository"
# This costs nothing after the tests, and says where their libraries are.
cargo test --workspace --locked --no-run --message-format json >"$work/built"
library() { grep -o "[^\"]*/lib$1-[0-9a-f]*\.rlib" "$work/built" | tail -n 1; }
CUSTOM_LIBFUZZER_PATH=$(grep -o '/[^"]*/libfuzzer-sys-[0-9a-f]*/out' "$work/built" | tail -n 1)/libfuzzer.a
export CUSTOM_LIBFUZZER_PATH
wallfacer=$work/wallfacer
cp target/debug/wallfacer "$wallfacer"

# Our own targets, on the tests' libraries. `cargo fuzz build` would compile each of those again.
compile=(clippy-driver --edition 2024 --deny warnings --out-dir "$work/own" -L "dependency=$(dirname "$(library wallfacer)")")
for name in jiff libfuzzer_sys memchr regex serde serde_json wallfacer wallfacer_engine; do
  compile+=(--extern "$name=$(library "$name")")
done
for target in fuzz/fuzz_targets/*.rs fuzz/parsers/targets/*.rs; do "${compile[@]}" --emit metadata "$target"; done
"${compile[@]}" -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table} \
  fuzz/fuzz_targets/tools.rs

# `expect STATUS PATTERN COMMAND...`, where STATUS is `passes` or `fails`. The output is in $log.
log=$work/log
expect() {
  local wanted=$1 pattern=$2 got=passes
  shift 2
  echo "$wanted: $*"
  "$@" >"$log" 2>&1 || got=fails
  if [[ $got != "$wanted" || ! $(<"$log") =~ $pattern ]]; then
    tail -n 60 "$log"
    echo "expected that it $wanted and prints /$pattern/" >&2
    exit 1
  fi
}

fuzz() {
  local command=$1
  shift
  cargo fuzz "$command" --fuzz-dir fuzz -s none "$@"
}

order() {
  printf '{"version":1,"steps":[{"call":"order","arguments":{"item":"%s"}}]}\n' "$1"
}

mkdir -p "$work"/{origin,out,corpus,artifacts}
cd "$work/origin"
cp "$repository"/{harness/tests/cli/campaigns/shop.py,examples/python_server/mcp_stdlib.py} .
"$wallfacer" init --clusterfuzzlite -- python3 shop.py >/dev/null
printf '[allow_destructive]\ntools = ["."]\n' >>wallfacer.toml
git init --quiet && git add . && git -c user.name=test -c user.email=test@example.invalid commit --quiet --message test
git clone --quiet . "$work/project"
cd "$work/project"
fuzz build
FUZZ_BINARIES=$PWD/fuzz/target/$(rustc --print host-tuple)/release
export FUZZ_BINARIES

# A target says how to give it wallfacer, and finds the one that ran `init`. Then it prefers the one on PATH.
PATH=/usr/bin:/bin expect fails 'init --cargo-fuzz' "$FUZZ_BINARIES/all" -help=1
"$wallfacer" init --cargo-fuzz >/dev/null
PATH=/usr/bin:/bin expect passes 'Flags:' "$FUZZ_BINARIES/all" -help=1
rm fuzz/wallfacer-path
PATH=$work:$PATH

artifacts=-artifact_prefix=$work/artifacts/

# A sound server passes every target, and cmin drops padding.
for target in tools sequences protocol; do
  FIXED=1 expect passes 'Done 100 runs' "$FUZZ_BINARIES/$target" -seed=1 -runs=100 "$artifacts" "$work/corpus"
done
before=$(find "$work/corpus" -type f | wc -l)
for ((number = 0; number < 2 * before; number++)); do order "tea $number" >"$work/corpus/padding-$number"; done
FIXED=1 expect passes 'MERGE-OUTER: [1-9]' fuzz cmin tools "$work/corpus"
expect passes '' test "$(find "$work/corpus" -type f | wc -l)" -le $((3 * before / 2))

# cmin leaves the corpus whole if the server does not start, or starts only once.
contents() { find "$work/corpus" -type f -exec sha256sum {} + | cut -c1-64 | sort -u | sha256sum; }
whole=$(contents)
printf '[target]\ncommand = "false"\n' >broken.toml
WALLFACER_CONFIG=$PWD/broken.toml fuzz cmin tools "$work/corpus" >"$log" 2>&1 || true
grep -q 'wallfacer: error' "$log"
expect passes '' test "$(contents)" = "$whole"
cat >dying.toml <<END
sandbox.level = "none"
allow_destructive.tools = ["."]
[target]
command = "sh"
args = ["-c", "mkdir \$STARTED && exec python3 $PWD/shop.py"]
END
# A path that the command names would be a copy, and be reset.
STARTED=$work/started WALLFACER_CONFIG=$PWD/dying.toml expect passes 'every input is kept' fuzz cmin tools "$work/corpus"
expect passes '' test "$(contents)" = "$whole"

# On a server whose reply never changes, the corpus stops growing.
printf '[target]\ncommand = "python3"\nargs = ["%s", "constant"]\nenv = { PYTHONPATH = "%s" }\n' \
  "$repository/harness/tests/cli/fuzzing/servers.py" "$PWD" >constant.toml
mkdir "$work/constant"
WALLFACER_CONFIG=$PWD/constant.toml expect passes 'Done 1000 runs' \
  "$work/own/tools" "$work/constant" -seed=1 -runs=1000 "$artifacts"
(($(find "$work/constant" -type f | wc -l) <= 5))
# A target's own counters stay out of its coverage, but for the few on the way back to libFuzzer.
coverage() { WALLFACER_CONFIG=$PWD/constant.toml "$1" "$work/constant" -runs=0 2>&1 | grep -oP 'DONE +cov: \K\d+'; }
with_counters=$(coverage "$work/own/tools")
without=$(coverage "$FUZZ_BINARIES/tools")
expect passes '' test $((with_counters - without)) -le 6

# A bug is a crash, and tmin keeps to it although dropping a space gives the other one.
order "a very loud thing to go bo om" >"$work/noise"
expect fails 'wallfacer: stdout-noise in order' fuzz run tools "$work/noise"
bug=$(grep -m1 DEDUP_TOKEN "$log")
fuzz tmin tools "$work/noise" -- -exact_artifact_path="$work/minimized" >"$log" 2>&1 || true
expect fails "$bug" "$FUZZ_BINARIES/tools" "$work/minimized"
expect passes '0\. order \{"item":"loud"\}' fuzz fmt tools "$work/minimized"
expect fails 'stdout-noise in order' "$wallfacer" corpus import "$work/minimized"

# Our hints, which come before those of cargo-fuzz, work as they are printed.
mkdir "$work/noisy" && cp "$work/noise" "$work/noisy"
expect fails 'ASSERTION FAILED: [0-9a-f]{16} stdout-noise' fuzz run tools "$work/noisy" -- -runs=10
mapfile -t hints < <(grep -oP '^\t\Kcargo fuzz .*' "$log")
expect fails "$bug" bash -c "${hints[0]}"
expect passes 'Minimized artifact.*"item":"loud"' bash -c "${hints[1]}"

printf 'raw bytes' >"$work/raw"
expect passes '0\. [a-z_]+ \{' fuzz fmt tools "$work/raw"

# A night names every bug, with an artifact for each. The next one starts from them.
mkdir "$work/night" "$work/night-artifacts"
order boom >"$work/night/boom"
order loud >"$work/night/loud"
night=(-seed=1 -runs=120 "-artifact_prefix=$work/night-artifacts/")
both='wallfacer: crash in order[^;]*; Test unit.*wallfacer: stdout-noise in order[^;]*; Test unit'
WALLFACER_KEEP_GOING=1 expect fails "$both" fuzz run --jobs 2 all "$work/night" -- "${night[@]}"
expect fails 'wallfacer: crash in order' "$FUZZ_BINARIES/all" "$(grep -l boom "$work"/night-artifacts/*)"
expect passes '"calls": [1-9]' "$wallfacer" report --format json --out -
WALLFACER_KEEP_GOING=1 expect fails "$both" "$FUZZ_BINARIES/all" "${night[@]}"
expect fails 'DEDUP_TOKEN' "$FUZZ_BINARIES/all" -fork=1 "${night[@]}"

# A program brings the mock API's replies along.
printf '[target]\ncommand = "python3"\nargs = ["%s"]\n' "$repository/examples/python_server/api_server.py" >api.toml
printf '{"version":2,"steps":[%s,%s]}' \
  '{"call":"cancel_parcel","arguments":{"id":"p7"},"api":[{"status":500}]}' \
  '{"call":"cancel_parcel","arguments":{"id":"p7"},"api":[{"json":{}}]}' >"$work/refused"
WALLFACER_CONFIG=$PWD/api.toml expect fails 'wallfacer: error-as-success in cancel_parcel' fuzz run tools "$work/refused"

# ClusterFuzzLite keeps only the output folder, and moves it.
WALLFACER_BINARY=$wallfacer OUT=$work/out .clusterfuzzlite/build.sh
mv "$work/out" "$work/moved"
cd "$work/artifacts"
rm -rf "$work/project" "$wallfacer"
for target in tools sequences protocol; do
  FIXED=1 expect passes 'Done 4 runs' "$work/moved/$target" -seed=1337 -runs=4
done
python3 -m zipfile --extract "$work/moved/tools_seed_corpus.zip" seeds
FIXED=1 expect passes 'Dictionary: [1-9]' "$work/moved/tools" -dict="$work/moved/tools.dict" -runs=50 -timeout=25 seeds
order boom >crash
expect fails 'wallfacer: crash in order' "$work/moved/tools" -timeout=25 crash
