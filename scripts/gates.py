#!/usr/bin/env python3
"""Counts the requests that wallfacer sends before it triggers the crash behind each gate.

The gates are in examples/gates/. A relay between wallfacer and the server does the counting, so
the figures do not rest on wallfacer's own. Prints a Markdown table of medians over the seeds.
"""

import argparse
import contextlib
import math
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
GATES = REPOSITORY / "examples/gates"
RUST_SERVER = REPOSITORY / "examples/rust_server"
SERVERS = {
    "python": [sys.executable, str(GATES / "gates.py")],
    "node": ["node", str(GATES / "gates.mjs")],
    "rust": [str(RUST_SERVER / "target/debug/gates")],
    "go": [str(GATES / "go/gates")],
}
# The exit statuses of an open gate. A panic in Go gives 2.
OPENED = (70, 2, -signal.SIGABRT)
REQUEST, CRASH = b".", b"!"


def relay(tally: str, command: list[str]) -> None:
    """Runs the server, and appends a byte to `tally` for each request and for the crash."""
    marks = os.open(tally, os.O_WRONLY | os.O_APPEND)
    server = subprocess.Popen(command, stdin=subprocess.PIPE)

    def forward() -> None:
        assert server.stdin
        with contextlib.suppress(BrokenPipeError), server.stdin:
            for line in sys.stdin.buffer:
                if b'"method"' in line and b'"id"' in line:
                    os.write(marks, REQUEST)
                server.stdin.write(line)
                server.stdin.flush()

    threading.Thread(target=forward, daemon=True).start()
    if server.wait() in OPENED:
        os.write(marks, CRASH)
    os._exit(abs(server.returncode))


def requests_to_crash(wallfacer: Path, options: list[str], server: list[str]) -> float:
    with tempfile.TemporaryDirectory() as directory:
        tally = Path(directory, "tally")
        tally.touch()
        # The relay must write the tally, and the gates touch nothing. `-S` keeps the probe off it.
        # A file that the command names would be a copy.
        environment = os.environ | {"GATES_TALLY": str(tally)}
        unconfined = ["--sandbox", "none", "--allow-tool", "*", "--time", "10m"]
        relayed = [sys.executable, "-S", str(Path(__file__).resolve()), "--relay"]
        command = [str(wallfacer), "fuzz", *unconfined, *options, "--", *relayed, *server]
        with Path(directory, "log").open("w+") as log:
            run = subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log)
            while run.poll() is None and CRASH not in tally.read_bytes():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    run.wait(0.1)
            run.send_signal(signal.SIGINT)
            run.wait()
            before, crash, _ = tally.read_bytes().partition(CRASH)
            if not crash and run.returncode not in (0, 1):
                log.seek(0)
                sys.exit(f"{' '.join(command)} failed:\n{log.read()}")
        return len(before) if crash else math.inf


def main() -> None:
    names = list(dict.fromkeys(re.findall(r'@gate\("(.+?)"', (GATES / "gates.py").read_text())))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wallfacer", type=lambda path: Path(path).resolve(strict=True))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--max-calls", type=int, default=5000)
    parser.add_argument("--languages", nargs="+", choices=SERVERS, default=list(SERVERS))
    parser.add_argument("--feedback", nargs="+", default=["auto", "none"])
    parser.add_argument("--gates", nargs="+", choices=names, default=names)
    parser.add_argument("--tactic", help="run only this one, such as raw-bytes")
    arguments = parser.parse_args()
    if "rust" in arguments.languages:
        build = [arguments.wallfacer, "instrument", "--", "cargo", "build", "--bin", "gates"]
        subprocess.run([*build, "--target-dir", "target"], cwd=RUST_SERVER, check=True)
    if "go" in arguments.languages:
        build = [arguments.wallfacer, "instrument", "--", "go", "build"]
        subprocess.run(build, cwd=GATES / "go", check=True)

    def median(gate: str, language: str, feedback: str) -> str:
        limits = ["--feedback", feedback, "--max-calls", str(arguments.max_calls)]
        limits += ["--tactic", arguments.tactic] if arguments.tactic else []
        middle = statistics.median(
            requests_to_crash(
                arguments.wallfacer, [*limits, "--seed", str(seed)], [*SERVERS[language], gate]
            )
            for seed in range(1, arguments.seeds + 1)
        )
        return f"{middle:,.0f}" if middle <= arguments.max_calls else f"> {arguments.max_calls:,}"

    columns = [(language, mode) for language in arguments.languages for mode in arguments.feedback]
    print("| Gate |", " | ".join(f"{language}, `{mode}`" for language, mode in columns), "|")
    print("|---|" + "--:|" * len(columns))
    for gate in arguments.gates:
        cells = (median(gate, language, mode) for language, mode in columns)
        print(f"| {gate} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--relay"]:
        relay(os.environ["GATES_TALLY"], sys.argv[2:])
    else:
        main()
