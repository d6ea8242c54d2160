"""quote_parcel nests a model's schema, so its `#/$defs/Size` points nowhere: see tools/list."""

import sys
from typing import Literal

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, Field, ValidationError

MENDED = "--mended" in sys.argv
CENTS_PER_KG = {"domestic": 120, "europe": 340, "world": 780}


class Size(BaseModel):
    length_cm: float = Field(gt=0, le=200)
    width_cm: float = Field(gt=0, le=200)
    height_cm: float = Field(gt=0, le=200)


class Parcel(BaseModel):
    zone: Literal["domestic", "europe", "world"]
    weight_kg: float = Field(gt=0, le=30)
    size: Size


async def list_tools(ctx, params):
    parcel = Parcel.model_json_schema()
    schema = {"type": "object", "properties": {"parcel": parcel}, "required": ["parcel"]}
    if MENDED:
        schema["$defs"] = parcel.pop("$defs")
    tools = [
        types.Tool(name="list_zones", description="List zones.", input_schema={"type": "object"}),
        types.Tool(name="quote_parcel", description="Price a parcel.", input_schema=schema),
    ]
    return types.ListToolsResult(tools=tools)


def reply(text, is_error=False):
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)


async def call_tool(ctx, params):
    if params.name == "list_zones":
        return reply("\n".join(f"{zone}: {rate} cents/kg" for zone, rate in CENTS_PER_KG.items()))
    if params.name != "quote_parcel":
        raise MCPError(types.INVALID_PARAMS, "Unknown tool")
    try:
        parcel = Parcel.model_validate((params.arguments or {}).get("parcel"))
    except ValidationError as error:
        first = error.errors()[0]
        return reply(f"{'.'.join(['parcel', *first['loc']])}: {first['msg']}", is_error=True)
    size = parcel.size
    billed = max(parcel.weight_kg, size.length_cm * size.width_cm * size.height_cm / 5000)
    return reply(f"Postage is {400 + round(billed * CENTS_PER_KG[parcel.zone])} cents.")


async def main():
    server = Server("postage", version="1.0.0", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(main)
