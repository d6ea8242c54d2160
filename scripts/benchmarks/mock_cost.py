#!/usr/bin/env python3
"""Measures a call that makes one request, to the mock API and to a plain local server."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rig

CALLS, ROUNDS = 2000, 5
REPLY = {"amount": 1}
PLAIN_SERVER = f"""require("http").createServer((_, reply) => reply.end('{json.dumps(REPLY)}'))
  .listen({rig.PORT}, "127.0.0.1", () => console.log("up"))"""
URL = f"http://127.0.0.1:{rig.PORT}"
WRAPPER = rig.EXAMPLES.parent / "python_server/correct_api_server.py"


def seconds_for(calls: int, flags: list[str]) -> float:
    step = {"call": "get_price", "arguments": {"grams": 1}, "api": [{"json": REPLY}]}
    with tempfile.TemporaryDirectory() as work:
        Path(work, "program").write_text(json.dumps({"version": 2, "steps": [step] * calls}))
        command = [rig.BINARY, "corpus", "import", "program", *flags]
        command += [f"--env=PARCELS_URL={URL}", "--", sys.executable, str(WRAPPER)]
        started = time.monotonic()
        subprocess.run(command, cwd=work, check=True, capture_output=True)
        return time.monotonic() - started


def milliseconds_per_call(*flags: str) -> float:
    """The difference of two runs leaves the start out."""
    return 1000 * (seconds_for(CALLS + 1, list(flags)) - seconds_for(1, list(flags))) / CALLS


def main() -> None:
    if sys.argv[1:] != ["offline"]:
        os.execvp(rig.OFFLINE[0], [*rig.OFFLINE, sys.executable, __file__, "offline"])
    rig.heading("Sandbox", "Plain server, ms", "Mock, ms", "Ratio")
    with subprocess.Popen(["node", "--eval", PLAIN_SERVER], stdout=subprocess.PIPE) as plain_server:
        assert plain_server.stdout and plain_server.stdout.readline()
        try:
            for level in ("namespaces", "landlock"):
                sandbox = f"--sandbox={level}"
                rounds = [
                    (
                        milliseconds_per_call(sandbox, "--allow-network"),
                        milliseconds_per_call(sandbox),
                    )
                    for _ in range(ROUNDS)
                ]
                plain, mock = map(statistics.median, zip(*rounds, strict=True))
                rig.row(level, f"{plain:.2f}", f"{mock:.2f}", f"{mock / plain:.2f}")
        finally:
            plain_server.kill()


if __name__ == "__main__":
    main()
