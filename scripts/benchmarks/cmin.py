#!/usr/bin/env python3
"""Grows a corpus on each server, and says what it reaches before and after `corpus cmin`.

Each figure comes from a process and a fresh server of its own. Prints a table.
"""

import argparse
import json
import re
import sys
import time
from dataclasses import dataclass

import rig

SERVERS = ["server-memory", "server-filesystem", "mcp-server-sqlite"]


@dataclass
class Reach:
    programs: int
    edges: int
    lines: set[tuple[str, int]]


def output_of(bench: rig.Bench, *words: str) -> str:
    run = bench.run(*words)
    if run.returncode:
        sys.exit(run.stderr)
    return run.stdout


def reach(bench: rig.Bench, cmin_flags: list[str]) -> Reach:
    """Of the corpus as it is before this `cmin`."""
    files = json.loads(output_of(bench, "coverage", "--code", "--format=json"))["files"]
    lines = {(file["path"], line) for file in files for line in file["reached"]}
    said = output_of(bench, "corpus", "cmin", *cmin_flags)
    print(said, end="", file=sys.stderr)
    programs, edges = re.findall(r"of (\d+) programs, which reach (\d+) edges", said)[0]
    return Reach(int(programs), int(edges), lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of current_servers.toml")
    parser.add_argument("--max-calls", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rig.heading("Server", "Programs", "Edges", "Lines", "Lines lost", "Seconds")
    for server in rig.load("current_servers.toml", args.names or SERVERS):
        with rig.bench(server) as bench:
            bench.run("fuzz", f"--max-calls={args.max_calls}", f"--seed={args.seed}")
            started = time.monotonic()
            before = reach(bench, [])
            seconds = time.monotonic() - started
            after = reach(bench, ["--dry-run"])
        rig.row(
            server.name,
            f"{before.programs} → {after.programs}",
            f"{before.edges} → {after.edges}",
            f"{len(before.lines)} → {len(after.lines)}",
            len(before.lines - after.lines),
            round(seconds),
        )


if __name__ == "__main__":
    main()
