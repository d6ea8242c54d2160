"""cellar_totals puts `per` into its query as a column: `sqlite_version()` gives the version."""

import sqlite3
import sys
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
Name = Annotated[str, Field(min_length=1, max_length=60)]
db = sqlite3.connect("cellar.db", isolation_level=None)
db.executescript("""
    CREATE TABLE IF NOT EXISTS wines (id INTEGER PRIMARY KEY, grape, region, bottles);
    INSERT OR IGNORE INTO wines VALUES
        (1, 'Riesling', 'Mosel', 6), (2, 'Riesling', 'Alsace', 3), (3, 'Gamay', 'Loire', 12);
""")
server = MCPServer("wine-cellar", version="1.0.0")


@server.tool()
async def lay_down(grape: Name, region: Name, bottles: Annotated[int, Field(ge=1, le=600)]):
    """Record bottles that go into the cellar."""
    row = db.execute("INSERT INTO wines VALUES (NULL, ?, ?, ?)", (grape, region, bottles))
    return f"Recorded as lot {row.lastrowid}."


@server.tool()
async def cellar_totals(per: Annotated[str, Field(description="grape or region")] = "grape"):
    """Count the bottles in the cellar for each grape or region."""
    if MENDED and per not in ("grape", "region"):
        raise ToolError("Totals are per grape or per region.")
    try:
        rows = db.execute(f"SELECT {per}, SUM(bottles) FROM wines GROUP BY 1").fetchall()
    except (sqlite3.Error, ValueError) as error:
        raise ToolError(f"Could not count the bottles: {error}") from None
    return {"totals": [{"name": row[0], "bottles": row[-1]} for row in rows]}


server.run()
