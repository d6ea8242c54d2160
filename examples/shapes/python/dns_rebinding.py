"""The app is built for any host but served on loopback: a foreign Host and Origin get 200."""

import sys
from typing import Annotated, Literal

import uvicorn
from mcp.server import MCPServer
from pydantic import Field

MENDED = "--mended" in sys.argv
lamps = {"hall": 0, "kitchen": 80, "study": 35}
server = MCPServer("home-lights", version="1.0.0")


@server.tool()
async def list_lamps() -> dict[str, int]:
    """Give the brightness of each room's lamp, in percent."""
    return lamps


@server.tool()
async def dim_lamp(
    room: Literal["hall", "kitchen", "study"], percent: Annotated[int, Field(ge=0, le=100)]
):
    """Set the brightness of a room's lamp."""
    lamps[room] = percent
    return f"The {room} lamp is at {percent}%."


# The SDK checks Host and Origin only when it is told that the host is a loopback one.
app = server.streamable_http_app(host="127.0.0.1" if MENDED else "0.0.0.0")
uvicorn.run(app, host="127.0.0.1", port=38080, log_level="warning")
