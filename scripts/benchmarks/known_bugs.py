#!/usr/bin/env python3
"""Fuzzes released servers that have a publicly reported bug, with no hints. Prints a table."""

import argparse
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig


def is_the_bug(finding: rig.Report, server: rig.Server) -> bool:
    return (
        finding["check"] == server.check
        and re.search(server.tool, finding["tool"]) is not None
        and re.search(server.evidence, json.dumps(finding)) is not None
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="entries of known_bugs.toml (default: all)")
    parser.add_argument("--fixed", action="store_true", help="run the releases without the bug")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--parallel", type=int, default=1, help="servers to fuzz at once")
    parser.add_argument("--keep", type=Path, help="a folder for each run's report")
    args = parser.parse_args()

    def reported(server: rig.Server) -> list[bool]:
        verdicts = []
        for seed in args.seeds:
            with rig.bench(server, args.fixed) as bench:
                report = bench.fuzz(args.seconds, seed)
            rig.keep(
                args.keep, f"{server.name}.{'fixed' if args.fixed else 'buggy'}.{seed}", report
            )
            if "error" in report:
                print(f"{server.name}: {report['error']}")
            verdicts.append(any(is_the_bug(finding, server) for finding in report["findings"]))
        return verdicts

    servers = rig.load("known_bugs.toml", args.names)
    servers = [server for server in servers if server.fixed or not args.fixed]
    rig.heading("Bug", "Report", "Check", *(f"Seed {seed}" for seed in args.seeds))
    totals = [0] * len(args.seeds)
    with ThreadPoolExecutor(args.parallel) as pool:
        for server, verdicts in zip(servers, pool.map(reported, servers), strict=True):
            totals = [total + verdict for total, verdict in zip(totals, verdicts, strict=True)]
            words = ("reported" if verdict else "absent" for verdict in verdicts)
            rig.row(server.name, server.report, f"`{server.check}`", *words)
    rig.row(f"Of {len(servers)}", "", "", *totals)


if __name__ == "__main__":
    main()
