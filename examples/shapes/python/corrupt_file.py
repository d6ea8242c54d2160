"""Saving does not truncate: after unwatch_film, watchlist.json keeps its old tail (bad JSON)."""

import json
import sys
from pathlib import Path
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
STORE = Path("watchlist.json")
if not STORE.exists():
    STORE.write_text(json.dumps([{"title": "Metropolis", "year": 1927}], indent=2))
films = json.loads(STORE.read_text())
server = MCPServer("watchlist", version="1.0.0")


def save():
    if MENDED:
        draft = STORE.with_suffix(".tmp")
        draft.write_text(json.dumps(films, indent=2))
        draft.replace(STORE)
    else:
        with STORE.open("r+") as file:
            json.dump(films, file, indent=2)


@server.tool()
async def watch_film(
    title: Annotated[str, Field(min_length=1, max_length=120)],
    year: Annotated[int, Field(ge=1888, le=2100)],
):
    """Put a film on the watchlist."""
    if any(film["title"] == title for film in films):
        raise ToolError("That film is on the list already.")
    films.append({"title": title, "year": year})
    save()
    return f"Added {title} ({year})."


@server.tool()
async def unwatch_film(title: str):
    """Take a film off the watchlist."""
    film = next((film for film in films if film["title"] == title), None)
    if film is None:
        raise ToolError("That film is not on the list.")
    films.remove(film)
    save()
    return f"Removed {title}."


@server.tool()
async def show_watchlist():
    """Show the films on the watchlist."""
    return {"films": films}


server.run()
