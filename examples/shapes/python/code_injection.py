"""convert_measure reads fractions with eval: the quantity `len("abc")` is taken as 3."""

import re
import sys
from typing import Annotated, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
MILLILITRES = {"tsp": 5, "tbsp": 15, "cup": 240, "ml": 1, "litre": 1000}
Unit = Literal["tsp", "tbsp", "cup", "ml", "litre"]
server = MCPServer("kitchen", version="1.0.0")


def read_quantity(text):
    if not MENDED:
        return float(eval(text))
    match = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,6})?)(?:/([1-9][0-9]{0,3}))?", text.strip())
    if not match:
        raise ValueError(text)
    return float(match[1]) / int(match[2] or 1)


@server.tool()
def list_units():
    """List the units of volume and their sizes."""
    rows = [f"| {unit} | {size} |" for unit, size in MILLILITRES.items()]
    return "\n".join(["| Unit | Millilitres |", "|---|---|", *rows])


@server.tool()
def convert_measure(
    quantity: Annotated[str, Field(max_length=200, description="As in a recipe: 2, 0.5 or 3/4")],
    unit: Unit,
    into: Unit,
):
    """Convert a recipe's measure to another unit."""
    try:
        amount = read_quantity(quantity)
    except Exception:
        raise ToolError("Write the quantity like 2, 0.5 or 3/4.") from None
    return f"That makes {amount * MILLILITRES[unit] / MILLILITRES[into]:.12g} {into}."


server.run()
