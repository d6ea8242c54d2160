"""The server declares prompts.listChanged, but retire_phrase drops a prompt without a notice."""

import sys

import anyio
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server

MENDED = "--mended" in sys.argv
NAME = {"name": {"type": "string", "minLength": 1, "maxLength": 60}}
TEXT = {"text": {"type": "string", "minLength": 1, "maxLength": 1000}}
TOOLS = {
    "save_phrase": ("Store a stock phrase and offer it as a prompt.", NAME | TEXT),
    "retire_phrase": ("Delete a stock phrase.", NAME),
}
phrases = {"apology": "Write a short apology for a late delivery."}


async def list_tools(ctx, params):
    tools = []
    for name, (description, fields) in TOOLS.items():
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        tools.append(types.Tool(name=name, description=description, input_schema=schema))
    return types.ListToolsResult(tools=tools)


async def call_tool(ctx, params):
    if params.name not in TOOLS:
        raise MCPError(types.INVALID_PARAMS, "Unknown tool")
    arguments = params.arguments or {}
    for field, schema in TOOLS[params.name][1].items():
        value, most = arguments.get(field), schema["maxLength"]
        if not isinstance(value, str) or not 1 <= len(value) <= most:
            raise MCPError(types.INVALID_PARAMS, f"{field} must be 1 to {most} characters of text")
    if params.name == "save_phrase":
        phrases[arguments["name"]] = arguments["text"]
    elif phrases.pop(arguments["name"], None) is None:
        raise MCPError(types.INVALID_PARAMS, "Unknown phrase")
    if MENDED or params.name == "save_phrase":
        await ctx.session.send_prompt_list_changed()
    return types.CallToolResult(content=[types.TextContent(text="Done.")])


async def list_prompts(ctx, params):
    return types.ListPromptsResult(prompts=[types.Prompt(name=name) for name in phrases])


async def get_prompt(ctx, params):
    if params.name not in phrases:
        raise MCPError(types.INVALID_PARAMS, "Unknown prompt")
    content = types.TextContent(text=phrases[params.name])
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])


async def main():
    server = Server("phrasebook", version="1.0.0", on_list_tools=list_tools, on_call_tool=call_tool)
    server.add_request_handler("prompts/list", types.PaginatedRequestParams, list_prompts)
    server.add_request_handler("prompts/get", types.GetPromptRequestParams, get_prompt)
    options = server.create_initialization_options(NotificationOptions(prompts_changed=True))
    async with stdio_server() as streams:
        await serve_loop(server, *streams, lifespan_state={}, init_options=options)


anyio.run(main)
