#!/usr/bin/env python3
"""Measures a reset against a cold start: the time from one fresh server to the next.

Resets follow each other at once, which is the worst case for a spare: in a search, it starts while
the server before it is at work.
"""

import argparse
import json
import statistics
import time

import rig

SERVERS = {
    "constant_servers.toml": ["python", "node"],
    "known_bugs.toml": ["python-sdk-cancel", "git-diff-option", "memory-lost-write"],
}
# The fork server is paid for within these.
FIRST_RESETS = 3


def seconds_for(bench: rig.Bench, level: str, way: str, resets: int) -> float:
    rule = {"name": "a", "restart": True, "cases": resets, "steps": [{"request": "ping"}]}
    (bench.work / "rules.yaml").write_text(json.dumps({"version": 3, "sequences": [rule]}))
    config = f'version = 1\n[sandbox]\nlevel = "{level}"\nresets = "{way}"\n'
    (bench.work / "wallfacer.toml").write_text(config)
    started = time.monotonic()
    run = bench.run("property", "rules.yaml", "--max-tools=1", "--format=json")
    elapsed = time.monotonic() - started
    assert run.stdout and json.loads(run.stdout)["stats"]["restarts"] >= resets, run
    return elapsed


def milliseconds_each(bench: rig.Bench, level: str, way: str, resets: int) -> float:
    """The difference of two runs leaves the first starts out."""
    few, many = (seconds_for(bench, level, way, FIRST_RESETS + more) for more in (0, resets))
    return 1000 * (many - few) / resets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="some of the servers (default: all)")
    parser.add_argument("--levels", nargs="+", default=["namespaces", "landlock"])
    parser.add_argument("--resets", type=int, default=10, help="cold starts in a round")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    servers = [server for file, names in SERVERS.items() for server in rig.load(file, names)]
    rig.heading("Server", "Sandbox", "Cold start, ms", "Reset, ms", "Ratio")
    for server in (server for server in servers if server.name in args.names or not args.names):
        with rig.bench(server) as bench:
            for level in args.levels:
                rounds = [
                    (
                        milliseconds_each(bench, level, "plain", args.resets),
                        milliseconds_each(bench, level, "quick", 5 * args.resets),
                    )
                    for _ in range(args.rounds)
                ]
                cold, reset = map(statistics.median, zip(*rounds, strict=True))
                rig.row(server.name, level, round(cold), round(reset), f"{reset / cold:.2f}")


if __name__ == "__main__":
    main()
