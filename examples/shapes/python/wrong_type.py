"""make_slug never checks the type of `separator`: with 5, an AttributeError escapes the tool."""

import re
import sys

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

MENDED = "--mended" in sys.argv
TEXT = {"type": "string", "maxLength": 2000}
SEPARATOR = {"type": "string", "maxLength": 3, "default": "-"}


def tool(name, description, **properties):
    schema = {"type": "object", "properties": properties, "required": ["text"]}
    return types.Tool(name=name, description=description, input_schema=schema)


TOOLS = [
    tool("count_words", "Count the words of a text.", text=TEXT),
    tool("make_slug", "Turn a headline into a slug.", text=TEXT, separator=SEPARATOR),
]


def reply(text, is_error=False):
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


async def list_tools(ctx, params):
    return types.ListToolsResult(tools=TOOLS)


async def call_tool(ctx, params):
    if params.name not in ("count_words", "make_slug"):
        raise MCPError(types.INVALID_PARAMS, "Unknown tool")
    arguments = params.arguments or {}
    text = arguments.get("text")
    if not isinstance(text, str) or len(text) > 2000:
        return reply("text must be a string of up to 2000 characters.", is_error=True)
    if params.name == "count_words":
        return reply(f"Words: {len(text.split())}")
    separator = arguments.get("separator", "-")
    if MENDED and not (isinstance(separator, str) and len(separator) <= 3):
        return reply("separator must be a string of up to 3 characters.", is_error=True)
    try:
        return reply(separator.join(re.findall(r"\w+", text.lower())))
    except Exception as error:
        return reply(f"Error: {error}", is_error=True)


async def main():
    server = Server("copy-desk", version="1.0.0", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(main)
