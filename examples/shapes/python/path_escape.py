"""draft_contract does not check the names in `clauses`: `../secret` reads secret.txt outside."""

import re
import sys
from pathlib import Path
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
LIBRARY = Path("clauses")
if not LIBRARY.exists():
    LIBRARY.mkdir()
    (LIBRARY / "payment.txt").write_text("Invoices are due within 30 days.")
    (LIBRARY / "notice.txt").write_text("Either party may end this with a month's notice.")
server = MCPServer("contracts", version="1.0.0")


def checked(name):
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9 _-]{0,59}", name):
        raise ToolError("A clause's name is up to 60 letters, digits, spaces, _ and -.")
    return name


@server.tool()
async def list_clauses() -> list[str]:
    """List the clauses in the library."""
    return sorted(path.stem for path in LIBRARY.glob("*.txt"))


@server.tool()
async def save_clause(name: str, wording: Annotated[str, Field(max_length=2000)]):
    """Store a clause, in place of any that has the same name."""
    (LIBRARY / f"{checked(name)}.txt").write_bytes(wording.encode())
    return f"Saved the clause {name}."


@server.tool()
async def draft_contract(clauses: Annotated[list[str], Field(min_length=1, max_length=20)]):
    """Put a contract together from the named clauses, in order."""
    sections = []
    for number, name in enumerate(clauses, 1):
        path = LIBRARY / f"{checked(name) if MENDED else name}.txt"
        try:
            sections.append(f"{number}. {path.read_bytes().decode()}")
        except (OSError, ValueError):
            raise ToolError(f"Clause {number} is not in the library.") from None
    return "\n\n".join(sections)


server.run()
