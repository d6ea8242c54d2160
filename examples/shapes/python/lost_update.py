"""cast_vote reads and rewrites the tally with no lock: two votes at once count as one."""

import json
import os
import sys
import uuid
from contextlib import nullcontext
from pathlib import Path
from typing import Literal

import anyio
from mcp.server import MCPServer

MENDED = "--mended" in sys.argv
TALLY = Path("tally.json")
if not TALLY.exists():
    TALLY.write_text(json.dumps({"ramen": 0, "tacos": 0, "falafel": 0}))
lock = anyio.Lock() if MENDED else nullcontext()
server = MCPServer("lunch-poll", version="1.0.0")


async def load():
    return json.loads(await anyio.Path(TALLY).read_text())


def store(tally):
    draft = Path(f"{uuid.uuid4()}.tmp")
    with draft.open("w") as file:
        json.dump(tally, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(TALLY)


@server.tool()
async def cast_vote(dish: Literal["ramen", "tacos", "falafel"]):
    """Add one vote for a dish."""
    async with lock:
        tally = await load()
        tally[dish] += 1
        await anyio.to_thread.run_sync(store, tally)
    return f"Votes for {dish}: {tally[dish]}"


@server.tool()
async def standings():
    """Show the votes for each dish."""
    rows = [f"| {dish} | {votes} |" for dish, votes in (await load()).items()]
    return "\n".join(["| Dish | Votes |", "|---|---|", *rows])


server.run()
