#!/usr/bin/env python3
"""Counts the lines of a server that each fuzzer reaches, all by the same probe. Prints a table."""

import argparse
import contextlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from io import FileIO
from pathlib import Path

import peers
import rig

SERVERS = ["server-memory", "server-filesystem", "mcp-server-git", "mcp-server-sqlite"]
SERVERS += ["calc-mcp", "mcp-taskmanager"]
PROBES = rig.HERE.parents[1] / "harness/probes"
COUNT_LINES = "WALLFACER_PROBE_LINES=1"
MAP_BYTES, HURRY = (1 << 16) + 6, (1 << 16) + 2
# As the map counts it, in quarters of a second.
A_MINUTE = 240

Lines = set[tuple[str, int]]


def lines_in(journal: bytes, kind: str) -> Lines:
    found: Lines = set()
    # On stderr, a record may follow half a line of the server's log.
    for record in re.findall(rb'{"%s":.*' % kind.encode(), journal):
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


def guided(bench: rig.Bench, flags: list[str]) -> bytes:
    """Follows the journals of wallfacer's own probes, which are emptied now and then."""
    command = bench.arguments("fuzz", *flags, "--env", COUNT_LINES)
    followed: dict[int, tuple[FileIO, bytearray]] = {}
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as files:
        env = bench.env | {"TMPDIR": scratch}
        run = subprocess.Popen(command, cwd=bench.work, env=env, stdout=subprocess.DEVNULL)
        while run.poll() is None:
            time.sleep(0.05)
            with contextlib.suppress(FileNotFoundError):
                # A server that is started ahead brings a new file, which takes the old one's name.
                for path in Path(scratch).glob("*/*journal*"):
                    if path.stat().st_ino not in followed:
                        journal = files.enter_context(path.open("rb", buffering=0))
                        followed[os.fstat(journal.fileno()).st_ino] = journal, bytearray()
            for journal, read in followed.values():
                if journal.tell() > os.fstat(journal.fileno()).st_size:
                    journal.seek(0)
                read += journal.read()
    if not followed:
        sys.exit("wallfacer ended before it had set up its probe")
    return b"\n".join(read for _, read in followed.values())


def blind(bench: rig.Bench, flags: list[str]) -> bytes:
    """The sandbox takes back what the server writes to a file, so the journal is its stderr."""
    variables = [f"--env={variable}" for variable in plant_probe(bench)]
    # This has the server's back-off cut short, as it is in the other run.
    hurried = bytes(A_MINUTE * (place == HURRY) for place in range(MAP_BYTES))
    (bench.work / "probe/map").write_bytes(hurried)
    (bench.work / "probe/journal").symlink_to("/dev/stderr")
    return bench.run("fuzz", *flags, *variables, "--feedback=none", "-v").stderr.encode()


def by_peer(bench: rig.Bench, name: str, seconds: int) -> bytes:
    variables = plant_probe(bench) + [f"{key}={value}" for key, value in bench.server_env.items()]
    journal = bench.work / "probe/journal"
    journal.touch()
    with journal.open("rb") as opened:
        peers.ALL[name](bench, ["env", *variables, *bench.command], seconds)
        return opened.read()


def listing(every_line: Lines, with_feedback: Lines, without: Lines) -> Iterator[str]:
    """The missed lines. `+` only feedback reached, `-` only the blind run, `!` neither."""
    missed = sorted(every_line - (with_feedback & without))
    for file, lines in itertools.groupby(missed, key=lambda line: line[0]):
        source = Path(file).read_text(errors="replace").split("\n")
        yield f"\n{file}\n"
        for line in lines:
            mark = "+" if line in with_feedback else "-" if line in without else "!"
            yield f"{mark} {line[1]:5} {source[line[1] - 1][:160]}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of the list's servers")
    parser.add_argument("--api", action="store_true", help="the servers of api_servers.toml")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--max-calls", type=int, help="bound by calls, not by time; without peers")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tactic", help="run only this one, such as raw-bytes")
    parser.add_argument("--parallel", type=int, default=1, help="fuzzers to run at once")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--missed", type=Path, metavar="DIR", help="list the missed lines there")
    args = parser.parse_args()
    ours = {"wallfacer": guided, "`--feedback none`": blind}
    fuzzers = [*ours, *([] if args.no_peers or args.max_calls or args.api else peers.ALL)]
    limit = f"--max-calls={args.max_calls}" if args.max_calls else f"--time={args.seconds}s"
    flags = [limit, f"--seed={args.seed}", *([f"--tactic={args.tactic}"] if args.tactic else [])]
    if args.api:
        servers = rig.load("api_servers.toml", args.names)
    else:
        servers = rig.load("current_servers.toml", args.names or SERVERS)

    def journal_of(server: rig.Server, fuzzer: str) -> bytes:
        with rig.bench(server) as bench:
            if fuzzer in ours:
                return ours[fuzzer](bench, flags)
            return by_peer(bench, fuzzer, args.seconds)

    rig.heading("Server", "Lines", *fuzzers)
    with ThreadPoolExecutor(args.parallel) as pool:
        for server in servers:
            journals = list(pool.map(journal_of, [server] * len(fuzzers), fuzzers))
            every_line = lines_in(b"\n".join(journals), "lines")
            reached = [lines_in(journal, "reached") & every_line for journal in journals]
            rig.row(server.name, len(every_line), *map(len, reached))
            if args.missed:
                args.missed.mkdir(parents=True, exist_ok=True)
                text = "".join(listing(every_line, reached[0], reached[1]))
                (args.missed / f"{server.name}.txt").write_text(text)


if __name__ == "__main__":
    main()
