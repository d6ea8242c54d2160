#!/usr/bin/env python3
"""Counts the lines of a server that each fuzzer reaches, all by the same probe. Prints a table."""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import peers
import rig

SERVERS = ["server-memory", "server-filesystem", "mcp-server-git", "mcp-server-sqlite"]
SERVERS += ["calc-mcp", "mcp-taskmanager"]
PROBES = rig.HERE.parents[1] / "harness/probes"
COUNT_LINES = "WALLFACER_PROBE_LINES=1"
MAP_BYTES = (1 << 16) + 2

Lines = set[tuple[str, int]]


def lines_in(journal: bytes, kind: str) -> Lines:
    found: Lines = set()
    for record in journal.splitlines():
        if record.startswith(b'{"%s"' % kind.encode()):
            with contextlib.suppress(ValueError):
                file, numbers = json.loads(record)[kind]
                found.update((file, number) for number in numbers)
    return found


def plant_probe(bench: rig.Bench) -> list[str]:
    """For a fuzzer that brings no probe. Returns the variables that make a server load it."""
    probe = bench.work / "probe"
    for language in ("python", "node"):
        shutil.copytree(PROBES / language, probe, dirs_exist_ok=True)
    (probe / "map").write_bytes(bytes(MAP_BYTES))
    return [COUNT_LINES, f"PYTHONPATH={probe}", f"NODE_OPTIONS=--require={probe}/preload.cjs"]


def guided(bench: rig.Bench, seconds: int, seed: int) -> bytes:
    """Follows the journal of wallfacer's own probe, which is emptied now and then."""
    command = bench.arguments("fuzz", f"--time={seconds}s", f"--seed={seed}", "--env", COUNT_LINES)
    read, quiet = bytearray(), subprocess.DEVNULL
    with tempfile.TemporaryDirectory() as scratch:
        env = bench.env | {"TMPDIR": scratch}
        run = subprocess.Popen(command, cwd=bench.work, env=env, stdout=quiet)
        while not (journals := list(Path(scratch).glob("*/journal"))):
            if run.poll() is not None:
                sys.exit("wallfacer ended before it had set up its probe")
            time.sleep(0.02)
        with journals[0].open("rb", buffering=0) as journal:
            while run.poll() is None:
                time.sleep(0.02)
                if journal.tell() > os.fstat(journal.fileno()).st_size:
                    journal.seek(0)
                read += journal.read()
    return bytes(read)


def blind(bench: rig.Bench, seconds: int, seed: int) -> bytes:
    """The sandbox takes back what the server writes to a file, so the journal is its stderr."""
    flags = [f"--env={variable}" for variable in plant_probe(bench)]
    (bench.work / "probe/journal").symlink_to("/dev/stderr")
    flags += [f"--time={seconds}s", f"--seed={seed}", "--feedback=none", "-v"]
    return bench.run("fuzz", *flags).stderr.encode()


def by_peer(bench: rig.Bench, name: str, seconds: int) -> bytes:
    variables = plant_probe(bench) + [f"{key}={value}" for key, value in bench.server_env.items()]
    journal = bench.work / "probe/journal"
    journal.touch()
    with journal.open("rb") as opened:
        peers.ALL[name](bench, ["env", *variables, *bench.command], seconds)
        return opened.read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=SERVERS, help="of current_servers.toml")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--parallel", type=int, default=1, help="fuzzers to run at once")
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    ours = {"wallfacer": guided, "`--feedback none`": blind}
    fuzzers = [*ours, *([] if args.no_peers else peers.ALL)]

    def journal_of(server: rig.Server, fuzzer: str) -> bytes:
        with rig.bench(server) as bench:
            if fuzzer in ours:
                return ours[fuzzer](bench, args.seconds, args.seed)
            return by_peer(bench, fuzzer, args.seconds)

    rig.heading("Server", "Lines", *fuzzers)
    with ThreadPoolExecutor(args.parallel) as pool:
        for server in rig.load("current_servers.toml", args.names):
            journals = list(pool.map(journal_of, [server] * len(fuzzers), fuzzers))
            every_line = lines_in(b"\n".join(journals), "lines")
            reached = (len(lines_in(journal, "reached") & every_line) for journal in journals)
            rig.row(server.name, len(every_line), *reached)


if __name__ == "__main__":
    main()
