"""find_lines compiles its word as a pattern: `s.a` finds "sea", and `(` makes the call fail."""

import re
import sys
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
POEMS = {
    "Harbour": ["The boats come in at dusk", "and the sea forgets them", "one by one"],
    "Orchard": ["Late apples hold the light", "the ladder leans on nothing", "wasps at dusk"],
    "Platform": ["A train is only weather", "with a timetable", "and one light burning"],
}
server = MCPServer("anthology", version="1.0.0")


@server.tool()
def list_poems():
    """List the titles in the anthology."""
    return "\n".join(POEMS)


@server.tool()
def read_poem(title: str):
    """Give the text of a poem."""
    if title not in POEMS:
        raise ToolError("The anthology has no poem of that title.")
    return "\n".join(POEMS[title])


@server.tool()
def find_lines(word: Annotated[str, Field(min_length=1, max_length=80)]):
    """Find the lines that hold a whole word or phrase, in upper or lower case."""
    whole_word = re.compile(rf"(?<!\w){re.escape(word) if MENDED else word}(?!\w)", re.IGNORECASE)
    found = [
        f"{title}, line {number}: {line}"
        for title, lines in POEMS.items()
        for number, line in enumerate(lines, 1)
        if whole_word.search(line)
    ]
    return "\n".join(found) or "No lines found."


server.run()
