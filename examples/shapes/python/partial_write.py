"""reserve_seats fails on a taken or unknown seat, yet seating_plan shows the earlier ones sold."""

import sqlite3
import sys
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
Guest = Annotated[str, Field(min_length=1, max_length=60)]
Seat = Annotated[str, Field(max_length=8, description="Such as B4")]
db = sqlite3.connect("theatre.db")
with db:
    db.execute("CREATE TABLE IF NOT EXISTS seats (seat TEXT PRIMARY KEY, guest TEXT)")
    db.executemany(
        "INSERT OR IGNORE INTO seats VALUES (?, NULL)",
        [(f"{row}{number}",) for row in "ABCD" for number in range(1, 9)],
    )
server = MCPServer("box-office", version="1.0.0")


@server.tool()
async def seating_plan():
    """Show each seat and who holds it."""
    rows = db.execute("SELECT seat, guest FROM seats ORDER BY seat")
    return {"seats": [{"seat": seat, "guest": guest} for seat, guest in rows]}


@server.tool()
async def reserve_seats(guest: Guest, seats: Annotated[list[Seat], Field(min_length=1)]):
    """Reserve seats for a guest's party."""
    with db:
        for seat in dict.fromkeys(seats):
            claim = "UPDATE seats SET guest = ? WHERE seat = ? AND guest IS NULL"
            if not db.execute(claim, (guest, seat)).rowcount:
                raise ToolError("The reservation failed: a seat is not available.")
            if not MENDED:
                db.commit()
    return f"Reserved {', '.join(dict.fromkeys(seats))} for {guest}."


@server.tool()
async def cancel_reservation(guest: Guest):
    """Free all of a guest's seats."""
    with db:
        freed = db.execute("UPDATE seats SET guest = NULL WHERE guest = ?", (guest,)).rowcount
    if not freed:
        raise ToolError("That guest holds no seats.")
    return f"Seats freed: {freed}."


server.run()
