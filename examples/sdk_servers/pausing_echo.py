"""The least that shows a bug of the 1.x Python SDK itself: one tool that takes a while."""

import asyncio

from mcp.server.fastmcp import FastMCP

server = FastMCP("pausing-echo")


@server.tool(description="Waits half a second, then repeats the message.")
async def repeat(message: str) -> str:
    await asyncio.sleep(0.5)
    return message


server.run()
