"""release_notes splits `versions` into git's arguments: `v1.1 --output=x` writes the file x."""

import os
import subprocess
import sys
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
HISTORY = {"v1.0": "Add the invoice page", "v1.1": "Round totals", "v2.0": "Support currencies"}
AUTHOR = ["-c", "user.name=Release bot", "-c", "user.email=bot@billing.example"]
server = MCPServer("releases", version="1.0.0")


def git(*arguments):
    command = ["git", "-C", "product", *AUTHOR, *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    if done.returncode:
        raise ToolError(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")


if not os.path.exists("product"):
    os.mkdir("product")
    git("init")
    for tag, subject in HISTORY.items():
        git("commit", "--allow-empty", "-m", subject)
        git("tag", tag)


@server.tool()
def list_versions():
    """List the released versions."""
    return git("tag", "--list")


@server.tool()
def release_notes(
    versions: Annotated[str, Field(max_length=200, description="Such as: v1.0 v1.1")],
):
    """Give the notes of one or more versions."""
    tags = versions.split()
    if not tags or "\0" in versions:
        raise ToolError("Name at least one version.")
    if MENDED and not set(tags) <= set(git("tag", "--list").split()):
        raise ToolError("Name released versions only.")
    return git("log", "--no-walk", "--format=- %s", *tags, "--")


server.run()
