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


def bare_timeline(bench: rig.Bench, seconds: int) -> rig.Timeline:
    """Runs a loop that only sends a request and reads a line."""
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
        calls, timeline = 0, [(0.0, 0)]
        while (elapsed := time.monotonic() - started) < seconds:
            if calls % 100 == 0:
                timeline.append((elapsed, calls))
            calls += 1
            server.stdin.write(call % calls)
            server.stdin.flush()
            assert b'"ok"' in server.stdout.readline()
        server.kill()
    return [*timeline, (elapsed, calls)]


def fuzzing_timeline(bench: rig.Bench, seconds: int, *flags: str) -> rig.Timeline:
    return rig.timeline_of(bench.fuzz(seconds, 1, "--no-corpus", *flags))


def against_a_bare_loop(seconds: int) -> None:
    rig.heading("Server", "Bare loop, calls/s", "wallfacer", "Ratio", "In the second half")
    for server in rig.load("constant_servers.toml"):
        with rig.bench(server) as bench:
            timelines = bare_timeline(bench, seconds), fuzzing_timeline(bench, seconds)
        bare, ours = (rig.rate(timeline) for timeline in timelines)
        late_bare, late_ours = (rig.rate(timeline, start=0.5) for timeline in timelines)
        ratios = f"{ours / bare:.2f}", f"{late_ours / late_bare:.2f}"
        rig.row(server.name, round(bare), round(ours), *ratios)


def two_jobs(seconds: int) -> None:
    rig.heading("Server", "One job, calls/s", "Two jobs, calls/s", "Ratio")
    (server,) = rig.load("constant_servers.toml", ["python"])
    with rig.bench(server) as bench:
        one, two = (rig.rate(fuzzing_timeline(bench, seconds, f"--jobs={n}")) for n in (1, 2))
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
