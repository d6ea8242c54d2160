#!/usr/bin/env python3
"""Fuzzes current servers, and replays each stable finding in a new directory. Prints a table."""

import argparse
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="entries of the list (default: all)")
    parser.add_argument("--list", choices=["current", "trial"], default="current")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--parallel", type=int, default=1, help="servers to fuzz at once")
    parser.add_argument("--keep", type=Path, help="a folder for each run's report")
    args = parser.parse_args()

    def trial(server: rig.Server) -> list[object]:
        with rig.bench(server) as first, rig.bench(server) as second:
            report = first.fuzz(args.seconds, args.seed)
            rig.keep(args.keep, server.name, report)
            grave = [finding for finding in report["findings"] if finding["severity"] != "low"]
            stable = [finding["id"] for finding in grave if finding["stability"] == "stable"]
            if stable:
                shutil.copytree(first.work / ".wallfacer", second.work / ".wallfacer")
            failed = [name for name in stable if second.run("replay", name).returncode != 0]
        stats, checks = report["stats"], Counter(finding["check"] for finding in grave)
        reached = sum(tool["successes"] > 0 for tool in stats["tools"].values())
        found = ", ".join(f"{count} `{check}`" for check, count in checks.items())
        return [
            server.name,
            stats["calls"],
            f"{reached} of {len(stats['tools'])}",
            report.get("error") or found or "none",
            " ".join([f"{len(stable) - len(failed)} of {len(stable)}", *failed]),
        ]

    rig.heading("Server", "Calls", "Tools that succeeded", "At `medium` or above", "Replayed")
    with ThreadPoolExecutor(args.parallel) as pool:
        for cells in pool.map(trial, rig.load(f"{args.list}_servers.toml", args.names)):
            rig.row(*cells)


if __name__ == "__main__":
    main()
