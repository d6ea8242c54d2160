"""register_part checks codes with a nested repeat: 28 letters and a `!` take many seconds."""

import re
import sys
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
PART_CODE = re.compile(r"[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*" if MENDED else r"(?:[A-Za-z0-9]+-?)+")
parts = {"BOLT-M6-40": "Hex bolt, M6 by 40 mm"}
server = MCPServer("parts", version="1.0.0")


@server.tool()
async def register_part(
    code: Annotated[str, Field(max_length=120, description="Such as BOLT-M6-40")],
    label: Annotated[str, Field(max_length=200)],
):
    """Add a part to the catalogue."""
    if not PART_CODE.fullmatch(code):
        raise ToolError("A part code is groups of letters and digits, joined by hyphens.")
    if code in parts:
        raise ToolError("That code is taken.")
    parts[code] = label
    return {"code": code, "label": label}


@server.tool()
async def get_part(code: str):
    """Look a part up by its code."""
    if code not in parts:
        raise ToolError("No part has that code.")
    return {"code": code, "label": parts[code]}


server.run()
