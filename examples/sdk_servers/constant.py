"""A server on the 2.x Python SDK whose tool always says "ok"."""

from mcp.server import MCPServer

server = MCPServer("constant")


@server.tool(structured_output=False)
async def tool_0(text: str) -> str:
    return "ok"


server.run()
