#!/usr/bin/env python3
"""Runs a long campaign, or kills short ones at random moments, and checks what is left."""

import argparse
import contextlib
import json
import random
import subprocess
import time
from pathlib import Path

import rig
import watch

SAMPLE_SECONDS = 5
SERVER = rig.Server(
    "orders",
    command="node orders.mjs",
    npm=["@modelcontextprotocol/sdk@1.32.3", "zod@4.6.7", "pg@8.16.3"],
    setup="cp {examples}/orders.mjs . && ln -s {env}/node_modules .",
    env={"DATABASE_URL": "postgresql://app:made-up-0001@db.invalid/shop"},
)


def leftovers(bench: rig.Bench) -> str:
    time.sleep(2)
    processes = 0
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            processes += link.readlink().is_relative_to(bench.work.parent)
    mounts = Path("/proc/self/mountinfo").read_text().count(str(bench.work.parent))
    files = len(list(bench.scratch.iterdir()))
    return f"{processes} processes, {mounts} mounts and {files} temporary files left"


def soak(bench: rig.Bench, minutes: int, jobs: int) -> None:
    command = bench.arguments("fuzz", f"--time={minutes}m", f"--jobs={jobs}", "--format=json")
    memory = []
    with (bench.work / "report.json").open("w") as report_file:
        run = subprocess.Popen(command, cwd=bench.work, env=bench.env, stdout=report_file)
        while run.poll() is None:
            memory.append(watch.own_memory_megabytes(run.pid))
            time.sleep(SAMPLE_SECONDS)
    report = json.loads((bench.work / "report.json").read_text())
    timeline, span = rig.timeline_of(report), report["stats"]["elapsed_seconds"] / 10
    rig.heading("Until minute", "Calls/s", "Our peak memory, MB")
    for tenth in range(10):
        rate = rig.rate(timeline, tenth / 10, (tenth + 1) / 10)
        peak = max(memory[len(memory) * tenth // 10 : len(memory) * (tenth + 1) // 10], default=0)
        rig.row(round((tenth + 1) * span / 60), round(rate), round(peak))
    corpus = list((bench.work / ".wallfacer/fuzz_corpus").iterdir())
    kilobytes = sum(file.stat().st_size for file in corpus) // 1024
    print(f"{report['stats']['calls']} calls and {report['stats']['api_requests']} API requests")
    print(f"a corpus of {len(corpus)} programs in {kilobytes} KB")
    print([finding["check"] for finding in report["findings"]], leftovers(bench))


def kill_at_random(bench: rig.Bench, times: int) -> None:
    moments, quiet = random.Random(1), subprocess.DEVNULL
    for _ in range(times):
        command = bench.arguments("fuzz", "--time=1m", "--jobs=2")
        run = subprocess.Popen(command, cwd=bench.work, env=bench.env, stdout=quiet, stderr=quiet)
        time.sleep(moments.uniform(0.2, 4))
        workers = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
        subprocess.run(["kill", "-9", str(run.pid), *workers], check=False)
        run.wait()
    print(f"killed {times} times; {leftovers(bench)}")
    resumed = bench.fuzz(5, 1)
    stored = [file for file in (bench.work / ".wallfacer").rglob("[!.]*") if file.is_file()]
    for file in stored:
        json.loads(file.read_text())
    print(
        f"all {len(stored)} stored files open; the next run made {resumed['stats']['calls']} calls"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--kill", type=int, metavar="TIMES", help="kill short runs instead")
    args = parser.parse_args()
    with rig.bench(SERVER) as bench:
        if args.kill:
            kill_at_random(bench, args.kill)
        else:
            soak(bench, args.minutes, args.jobs)


if __name__ == "__main__":
    main()
