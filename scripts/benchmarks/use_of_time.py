#!/usr/bin/env python3
"""Compares what two builds make of the same time, on the servers with known bugs."""

import argparse
import json
import math
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import rig
from known_bugs import is_the_bug

SHORT_REPRODUCER = 10


@dataclass
class Run:
    report: rig.Report
    seconds: float
    # Infinite if the known bug was not reported.
    seconds_to_bug: float

    @property
    def rate(self) -> float:
        return float(self.report["stats"]["successful_calls"] / self.seconds)

    @property
    def share_searching(self) -> float:
        split = self.report["stats"]["seconds"]
        return float(split["searching"] / sum(split.values()))


def fuzz(server: rig.Server, binary: str, seconds: int) -> Run:
    with rig.bench(server) as bench, tempfile.TemporaryFile() as report_file:
        bench.binary = binary
        # Neither build is to pay for reading the server's files from disk.
        bench.run("doctor")
        command = bench.arguments("fuzz", f"--time={seconds}s", "--seed=1", "--format=json")
        started, found_at = time.monotonic(), {}
        with subprocess.Popen(
            command, cwd=bench.work, env=bench.env, stdout=report_file, stderr=subprocess.PIPE
        ) as process:
            for line in process.stderr or ():
                if found := re.match(rb"found (\w+) ", line):
                    found_at[found[1].decode()] = time.monotonic() - started
        length = time.monotonic() - started
        report_file.seek(0)
        report = json.load(report_file)
    ids = [finding["id"] for finding in report["findings"] if is_the_bug(finding, server)]
    return Run(report, length, min((found_at.get(it, length) for it in ids), default=math.inf))


def summarize(pairs: list[tuple[Run, Run]]) -> None:
    rig.heading("Measure", "Reference", "This build")
    sides = [old for old, _ in pairs], [new for _, new in pairs]
    ratio = median(new.rate / old.rate if old.rate else math.inf for old, new in pairs)
    rig.row("Successful calls a second, median ratio", 1, f"{ratio:.2f}")
    searching = median(run.share_searching for run in sides[1])
    rig.row("Share spent searching, median", "", f"{searching:.0%}")
    rig.row("Longest run, s", *(round(max(run.seconds for run in side)) for side in sides))
    rig.row("Bugs found", *(sum(run.seconds_to_bug < math.inf for run in side) for side in sides))
    times = (median(run.seconds_to_bug for run in side) for side in sides)
    rig.row("Seconds to the bug, median", *(f"{seconds:.1f}" for seconds in times))
    rig.row(f"Reproducers of at most {SHORT_REPRODUCER} steps", *map(short_reproducers, sides))


def short_reproducers(runs: list[Run]) -> str:
    findings = [finding for run in runs for finding in run.report["findings"]]
    lengths = [len(finding["repro"]["program"]["steps"]) for finding in findings]
    return f"{sum(length <= SHORT_REPRODUCER for length in lengths)} of {len(lengths)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the wallfacer binary to compare with")
    parser.add_argument("names", nargs="*", help="entries of known_bugs.toml (default: all)")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--at-once", action="store_true", help="run both builds at the same time")
    parser.add_argument("--keep", type=Path, help="a folder for each run's report")
    args = parser.parse_args()

    rig.heading("Server", "Successful calls/s", "Run, s", "To the bug, s", "Searching")
    pairs = []
    for server in rig.load("known_bugs.toml", args.names):
        with ThreadPoolExecutor(2 if args.at_once else 1) as pool:
            binaries = str(args.reference.resolve()), rig.BINARY
            old, new = pool.map(fuzz, [server] * 2, binaries, [args.seconds] * 2)
        rig.keep(args.keep, f"{server.name}.reference", old.report)
        rig.keep(args.keep, server.name, new.report)
        rig.row(
            server.name,
            f"{old.rate:.0f} to {new.rate:.0f}",
            f"{old.seconds:.0f} to {new.seconds:.0f}",
            f"{old.seconds_to_bug:.1f} to {new.seconds_to_bug:.1f}",
            f"{new.share_searching:.0%}",
        )
        pairs.append((old, new))
    print()
    summarize(pairs)


if __name__ == "__main__":
    main()
