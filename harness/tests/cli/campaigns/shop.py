"""Two bugs in one tool, and a branch that only an earlier call opens. FIXED=1 mends the bugs."""

import os
import sqlite3
import threading
import traceback

from mcp_stdlib import Server, ToolError, object_schema

server = Server("shop")
BUGGY = not os.environ.get("FIXED")
stock = sqlite3.connect(os.environ.get("STOCK", ":memory:"))
state = {"sign": "closed"}


@server.tool(object_schema(["note"], item={"type": "string"}, note={"type": "string"}))
def order(arguments):
    if os.environ.get("DOWN"):
        raise ConnectionError("the database is down")
    if os.environ.get("LEAKY"):
        frames = "".join(traceback.format_stack())
        raise ToolError(f"Traceback (most recent call last):\n{frames}KeyError: 1")
    if os.environ.get("LATE"):
        threading.Timer(0.03, os._exit, [4]).start()
    if BUGGY and "boom" in arguments["item"]:
        os._exit(3)
    if BUGGY and "loud" in arguments["item"]:
        print("ordering")
    if ledger := os.environ.get("LEDGER"):
        with open(ledger, "a") as file:
            file.write("ordered\n")
    return "ordered"


@server.tool(object_schema(sign={"type": "string"}))
def hang_sign(arguments):
    state["sign"] = arguments["sign"]
    return "done"


@server.tool()
def knock(_):
    if state["sign"] == "open":
        return "come in"
    return "nobody answers"


server.serve_stdio()
