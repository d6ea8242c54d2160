"""packed_size never closes the descriptor from mkstemp: each call adds one to /proc/PID/fd."""

import bz2
import gzip
import os
import sys
import tempfile
from typing import Annotated, Literal

from mcp.server import MCPServer
from pydantic import Field

MENDED = "--mended" in sys.argv
CODECS = {"gzip": gzip.open, "bzip2": bz2.open}
server = MCPServer("packer", version="1.0.0")


@server.tool()
def list_codecs() -> list[str]:
    """List the compression formats on offer."""
    return list(CODECS)


@server.tool()
def packed_size(
    text: Annotated[str, Field(max_length=100_000)], codec: Literal["gzip", "bzip2"] = "gzip"
):
    """Tell how many bytes a text takes on disk once it is compressed."""
    data = text.encode()
    descriptor, path = tempfile.mkstemp(dir=".")
    if MENDED:
        os.close(descriptor)
    try:
        with CODECS[codec](path, "wb") as file:
            file.write(data)
        return {"codec": codec, "plain_bytes": len(data), "packed_bytes": os.path.getsize(path)}
    finally:
        os.unlink(path)


server.run()
