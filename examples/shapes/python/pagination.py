"""list_sightings resumes after the last day it showed, so pages skip the rest of that day."""

import sqlite3
import sys
from datetime import date
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
BIRDS = ["wren", "heron", "curlew", "swift", "dipper", "redwing", "goldcrest"]
db = sqlite3.connect(":memory:", isolation_level=None)
db.row_factory = sqlite3.Row
db.execute("CREATE TABLE sightings (id INTEGER PRIMARY KEY, species TEXT, day TEXT)")
db.executemany(
    "INSERT INTO sightings (species, day) VALUES (?, ?)",
    [(BIRDS[n % 7], f"2025-04-{1 + n // 3:02}") for n in range(26)],
)
server = MCPServer("bird-log", version="1.0.0")


@server.tool()
async def log_sighting(species: Annotated[str, Field(min_length=1, max_length=80)], day: date):
    """Record that a bird was seen."""
    row = db.execute("INSERT INTO sightings (species, day) VALUES (?, ?)", (species, str(day)))
    return {"id": row.lastrowid, "species": species, "day": day}


@server.tool()
async def list_sightings(
    after: Annotated[str | None, Field(description="The `next` of the page before")] = None,
    page_size: Annotated[int, Field(ge=1, le=50)] = 10,
):
    """List sightings, oldest first."""
    last = {"day": "", "id": 0}
    if after is not None:
        last = db.execute("SELECT * FROM sightings WHERE 's' || id = ?", (after,)).fetchone()
        if last is None:
            raise ToolError("That page marker is unknown.")
    later = "(day, id) > (:day, :id)" if MENDED else "day > :day"
    rows = db.execute(
        f"SELECT * FROM sightings WHERE {later} ORDER BY day, id LIMIT :count",
        {**last, "count": page_size + 1},
    ).fetchall()
    page = [dict(row) for row in rows[:page_size]]
    return {"sightings": page, "next": f"s{page[-1]['id']}" if len(rows) > page_size else None}


server.run()
