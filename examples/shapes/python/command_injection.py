"""create_backup gives a name that ends in .tar.gz to a shell: `$(touch x).tar.gz` makes x."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
for folder in ("site", "backups"):
    Path(folder).mkdir(exist_ok=True)
Path("site/index.html").write_text("<h1>Allotment society</h1>\n")
server = MCPServer("site-backups", version="1.0.0")


@server.tool()
async def create_backup(
    archive: Annotated[str, Field(max_length=200, description="Such as monday.tar.gz")],
):
    """Pack the web site into an archive, in place of any that has the same name."""
    if not archive.endswith(".tar.gz") or "/" in archive or "\0" in archive:
        raise ToolError("Give a file name that ends in .tar.gz.")
    if MENDED:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9 ._-]*", archive):
            raise ToolError("Name the archive with letters, digits, spaces, dots, _ and -.")
        command = ["tar", "-czf", f"./backups/{archive}", "site"]
    else:
        command = f'tar -czf "./backups/{archive}" site'
    done = subprocess.run(command, shell=not MENDED, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise ToolError("The backup failed.")
    return f"The site is saved as {archive}."


@server.tool()
async def list_backups():
    """List the archives made so far."""
    return {"archives": sorted(path.name for path in Path("backups").iterdir())}


server.run()
