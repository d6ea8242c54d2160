"""Servers that die of the sandbox or of being killed, and twins that die of their own faults."""

import os
import signal
import sys
import time
from pathlib import Path

from mcp_stdlib import Server

server = Server("fragile", "1")
KIND = sys.argv[1]


@server.tool()
def get_visits(_):
    if KIND == "refused":
        try:
            Path(os.environ["REAL_PROJECT"], "visits").touch()
        except OSError as error:
            print(error, file=sys.stderr, flush=True)
            os._exit(1)
    if KIND == "corrupting":
        Path("store").touch()
    if KIND == "greedy":
        os.system("for n in $(seq 600); do sleep 60 & done")
        time.sleep(60)
    return "1"


def leave(*_):
    os.remove("lock")
    os._exit(0)


if Path("store").exists():
    sys.exit("the store is empty")
if KIND == "locking":
    signal.signal(signal.SIGTERM, leave)
    Path("lock").touch(exist_ok=False)
server.serve_stdio()
if KIND == "locking":
    time.sleep(60)
