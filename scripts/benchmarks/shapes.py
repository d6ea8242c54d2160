#!/usr/bin/env python3
"""Fuzzes three shapes of each kind of bug, and their mended twins. Prints a table."""

import argparse
import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig

SHAPES = rig.EXAMPLES.with_name("shapes")
LANGUAGES = ["python", "node", "go"]
# A shape that is not listed here is reported by the check of its own name.
CHECKS = {
    "announcement": {"protocol"},
    "dns-rebinding": {"protocol"},
    "task-result": {"output-schema", "protocol"},
    "template-variable": {"path-escape", "sql-injection", "command-injection"},
    "wrong-type": {"crash", "unhandled-exception"},
}
USERS = """
[users.alice]
login = { tool = "login", arguments = { username = "alice", password = "alice-made-up-1" } }

[users.bob]
login = { tool = "login", arguments = { username = "bob", password = "bob-made-up-2" } }
"""


def server_for(shape: str, language: str) -> rig.Server:
    stem = shape.replace("-", "_")
    server = rig.Server(f"{shape}.{language}", "", http=shape == "dns-rebinding")
    if language == "python":
        server.pypi = ["mcp==2.4.1"]
        server.setup = f"cp {SHAPES}/python/{stem}.py server.py"
        server.command = "{env}/bin/python server.py"
    elif language == "node":
        server.npm = ["@modelcontextprotocol/sdk@1.32.3", "zod@4.6.7", "pg@8.16.3"]
        server.setup = f"cp {SHAPES}/node/{stem}.mjs server.mjs && ln -s {{env}}/node_modules ."
        server.command = "node server.mjs"
        if "DATABASE_URL" in (SHAPES / f"node/{stem}.mjs").read_text():
            server.env = {"DATABASE_URL": "postgresql://app:made-up-0001@db.invalid/app"}
    else:
        server.build = f"cd {SHAPES}/go && go build -o $CARGO_TARGET_DIR/shapes ."
        server.command = f"{{env}}/shapes {shape}"
    return server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help="such as stale-read (default: all)")
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=LANGUAGES)
    parser.add_argument("--mended", action="store_true", help="run the twins without the bug")
    parser.add_argument("--max-calls", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--parallel", type=int, default=1, help="servers to fuzz at once")
    parser.add_argument("--keep", type=Path, help="a folder for each run's report")
    args = parser.parse_args()

    def cell(shape: str, language: str) -> str:
        server = server_for(shape, language)
        server.command += " --mended" * args.mended
        with rig.bench(server) as bench:
            if shape == "access-control":
                (bench.work / "wallfacer.toml").write_text(USERS)
            report = bench.fuzz(60, args.seed, f"--max-calls={args.max_calls}")
        rig.keep(args.keep, server.name + ".mended" * args.mended, report)
        wanted = CHECKS.get(shape, {shape})
        findings = [it for it in report["findings"] if not it.get("of_the_sdk")]
        own = {it["severity"] for it in findings if it["check"] in wanted}
        others = {it["check"] for it in findings if it["severity"] != "low"} - wanted
        remarks = [f"also `{check}`" for check in sorted(others)]
        remarks += filter(None, [report.get("error")])
        return ", ".join(["/".join(sorted(own)) or "absent", *remarks])

    every_shape = sorted(file.stem.replace("_", "-") for file in SHAPES.glob("python/*.py"))
    shapes = args.shapes or every_shape
    rig.heading("Shape", *args.languages)
    with ThreadPoolExecutor(args.parallel) as pool:
        cells = pool.map(lambda pair: cell(*pair), itertools.product(shapes, args.languages))
        for shape in shapes:
            rig.row(f"`{shape}`", *itertools.islice(cells, len(args.languages)))


if __name__ == "__main__":
    main()
