#!/usr/bin/env python3
"""Measures what wallfacer itself costs, on servers whose one tool gives a constant reply."""

import argparse
import json
import subprocess
import time

import rig
import watch

GREETING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "loop", "version": "0"},
}


def bare_rate(bench: rig.Bench, seconds: int) -> float:
    """Calls a second of a loop that only sends a request and reads a line, start-up included."""
    started, pipe = time.monotonic(), subprocess.PIPE
    with subprocess.Popen(
        [*rig.OFFLINE, *bench.command],
        cwd=bench.work,
        env=bench.env | bench.server_env,
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        bufsize=1 << 16,
    ) as server:
        assert server.stdin and server.stdout
        opening = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": GREETING}
        server.stdin.write(json.dumps(opening).encode() + b"\n")
        server.stdin.flush()
        server.stdout.readline()
        server.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        call = b'{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":'
        call += b'{"name":"tool_0","arguments":{"text":"a"}}}\n'
        calls = 0
        while time.monotonic() - started < seconds:
            calls += 1
            server.stdin.write(call % calls)
            server.stdin.flush()
            assert b'"ok"' in server.stdout.readline()
        server.kill()
    return calls / seconds


def fuzzing_rate(bench: rig.Bench, seconds: int, *flags: str) -> float:
    stats = bench.fuzz(seconds, 1, "--no-corpus", *flags)["stats"]
    return float(stats["calls"] / stats["elapsed_seconds"])


def against_a_bare_loop(seconds: int) -> None:
    rig.heading("Server", "Bare loop, calls/s", "wallfacer, calls/s", "Ratio")
    for server in rig.load("constant_servers.toml"):
        with rig.bench(server) as bench:
            bare, ours = bare_rate(bench, seconds), fuzzing_rate(bench, seconds)
        rig.row(server.name, round(bare), round(ours), f"{ours / bare:.2f}")


def two_jobs(seconds: int) -> None:
    rig.heading("Server", "One job, calls/s", "Two jobs, calls/s", "Ratio")
    (server,) = rig.load("constant_servers.toml", ["python"])
    with rig.bench(server) as bench:
        one, two = fuzzing_rate(bench, seconds), fuzzing_rate(bench, seconds, "--jobs=2")
    rig.row(server.name, round(one), round(two), f"{two / one:.2f}")


def large_catalog(seconds: int) -> None:
    rig.heading("Tools", "`doctor`, s", "Our peak memory, MB")
    for tools in (30, 300):
        (server,) = rig.load("constant_servers.toml", ["node"])
        server.env = {"TOOLS": str(tools)}
        with rig.bench(server) as bench:
            started = time.monotonic()
            bench.run("doctor").check_returncode()
            start_up, peak = time.monotonic() - started, 0.0
            command, quiet = bench.arguments("fuzz", f"--time={seconds}s"), subprocess.DEVNULL
            with subprocess.Popen(command, cwd=bench.work, env=bench.env, stdout=quiet) as run:
                while run.poll() is None:
                    peak = max(peak, watch.own_memory_megabytes(run.pid))
                    time.sleep(0.25)
        rig.row(tools, f"{start_up:.2f}", round(peak))


def main() -> None:
    parts = {"loop": against_a_bare_loop, "jobs": two_jobs, "catalog": large_catalog}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()
    for name, measure in parts.items():
        if args.only in (None, name):
            measure(args.seconds)
            print()


if __name__ == "__main__":
    main()
