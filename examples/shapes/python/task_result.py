"""count_primes runs as a task, and tasks/result leaves out the structuredContent it declares."""

import json
import math
import sys
import uuid
from datetime import datetime, timezone

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.runner import serve_loop
from mcp.server.stdio import stdio_server

MENDED = "--mended" in sys.argv
NUMBER = {"type": "integer", "minimum": 2, "maximum": 10_000}
TAKES = {"type": "object", "properties": {"n": NUMBER}, "required": ["n"]}
GIVES = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
COUNT = {"name": "count_primes", "description": "Count the primes up to n.", "inputSchema": TAKES}
TOOLS = [
    {"name": "is_prime", "description": "Tell whether n is prime.", "inputSchema": TAKES},
    {**COUNT, "outputSchema": GIVES, "execution": {"taskSupport": "required"}},
]
tasks, answers = {}, {}


def is_prime(n):
    return all(n % divisor for divisor in range(2, math.isqrt(n) + 1))


def reply(text, **members):
    return {"content": [{"type": "text", "text": text}], **members}


def call_tool(call, has_tasks):
    name, arguments, as_task = call.name, call.arguments or {}, has_tasks and call.task is not None
    if name not in ("is_prime", "count_primes"):
        raise MCPError(types.INVALID_PARAMS, "Unknown tool")
    if has_tasks and as_task != (name == "count_primes"):
        raise MCPError(types.METHOD_NOT_FOUND, "count_primes, and no other tool, runs as a task")
    if arguments.get("n") not in range(2, 10_001):
        raise MCPError(types.INVALID_PARAMS, "n must be a whole number from 2 to 10000")
    n = int(arguments["n"])
    if name == "is_prime":
        return reply(f"{n} is {'prime' if is_prime(n) else 'not prime'}.")
    answer = {"count": sum(map(is_prime, range(2, n + 1)))}
    if not as_task:
        return reply(json.dumps(answer), structuredContent=answer)
    key, now = str(uuid.uuid4()), datetime.now(timezone.utc).isoformat()
    task = {"taskId": key, "createdAt": now, "lastUpdatedAt": now, "ttl": None}
    tasks[key], answers[key] = {**task, "status": "completed"}, answer
    return {"task": {**task, "status": "working"}}


# The SDK has the types of tasks but does not serve them, so a middleware does.
async def serve_tasks(ctx, call_next):
    if ctx.method == "tools/call":
        call = types.CallToolRequestParams.model_validate(ctx.params or {})
        return call_tool(call, has_tasks=ctx.protocol_version == "2025-11-25")
    if ctx.method not in ("tasks/get", "tasks/result"):
        return await call_next(ctx)
    key = types.GetTaskRequestParams.model_validate(ctx.params or {}).task_id
    if key not in tasks:
        raise MCPError(types.INVALID_PARAMS, "Unknown task")
    if ctx.method == "tasks/get":
        return tasks[key]
    related = {"io.modelcontextprotocol/related-task": {"taskId": key}}
    result = reply(json.dumps(answers[key]), _meta=related)
    return {**result, "structuredContent": answers[key]} if MENDED else result


async def list_tools(ctx, params):
    return {"tools": TOOLS}


async def main():
    server = Server("primes", version="1.0.0", on_list_tools=list_tools)
    server.middleware.append(serve_tasks)
    options = server.create_initialization_options()
    options.capabilities.tasks = types.ServerTasksCapability(requests={"tools": {"call": {}}})
    async with stdio_server() as streams:
        await serve_loop(server, *streams, lifespan_state={}, init_options=options)


anyio.run(main)
