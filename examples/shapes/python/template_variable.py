"""The line in transit://lines/{line}/stops goes into SQL: `x' OR '1'='1` lists every stop."""

import json
import sqlite3
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ResourceError, ResourceNotFoundError, ToolError

MENDED = "--mended" in sys.argv
db = sqlite3.connect(":memory:")
db.executescript("""
    CREATE TABLE stops (line TEXT, position INTEGER, name TEXT);
    INSERT INTO stops VALUES
        ('red', 1, 'Docks'), ('red', 2, 'Market'), ('red', 3, 'Observatory'),
        ('green', 1, 'Zoo'), ('green', 2, 'Market'), ('night', 1, 'Depot');
""")
server = MCPServer("trams", version="1.0.0")


@server.tool()
async def list_lines():
    """List the tram lines, each with the resource that holds its stops."""
    rows = db.execute("SELECT DISTINCT line FROM stops ORDER BY line")
    return "\n".join(f"{line}: transit://lines/{line}/stops" for (line,) in rows)


@server.tool()
async def lines_at(stop: str):
    """Tell which lines call at a stop, such as Market."""
    lines = [line for (line,) in db.execute("SELECT line FROM stops WHERE name = ?", (stop,))]
    if not lines:
        raise ToolError("No tram calls there.")
    return f"Lines at {stop}: {', '.join(lines)}."


@server.resource("transit://lines/{line}/stops", mime_type="application/json")
async def line_stops(line: str):
    """The stops of a tram line, in order."""
    try:
        if MENDED:
            rows = db.execute("SELECT name FROM stops WHERE line = ? ORDER BY position", (line,))
        else:
            rows = db.execute(f"SELECT name FROM stops WHERE line = '{line}' ORDER BY position")
        stops = [name for (name,) in rows]
    except sqlite3.Error as error:
        raise ResourceError(f"Could not read the timetable: {error}") from None
    if not stops:
        raise ResourceNotFoundError("There is no such line.")
    return json.dumps(stops)


server.run()
