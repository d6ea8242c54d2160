"""Stores that are racy, locked, shared or private, over stdio or, with --port, over HTTP."""

import argparse
import contextlib
import itertools
import threading
import time

from mcp_stdlib import Server, current_session, object_schema

parser = argparse.ArgumentParser()
parser.add_argument("traits", nargs="*")
parser.add_argument("--port", type=int)
options = parser.parse_args()
traits = set(options.traits)

server = Server("stores")
lock = threading.Lock() if "locked" in traits else contextlib.nullcontext()
shared = {}
TEXT = object_schema(text={"type": "string", "maxLength": 100})
READS = {"readOnlyHint": True}


def update(name, change):
    with lock:
        changed = change(shared.get(name))
        time.sleep(0.02)
        shared[name] = changed


if "counter" in traits:

    @server.tool()
    def counter_inc(_):
        update("count", lambda count: (count or 0) + 1)
        return "ok"

    @server.tool(annotations=READS)
    def counter_get(_):
        return {"counter": shared.get("count", 0)}


if "ticket" in traits:
    tickets = itertools.count()

    @server.tool()
    def ticket(_):
        return next(tickets)


if "list" in traits:

    @server.tool(TEXT)
    def add_item(arguments):
        update("items", lambda items: [*(items or []), arguments["text"]])
        return "ok"

    @server.tool(annotations=READS)
    def list_items(_):
        return shared.get("items", [])


if "note" in traits:
    SCOPE = "Private to this session." if "promised" in traits else "All clients share it."

    def notes():
        return current_session().state if "apart" in traits else shared

    @server.tool(TEXT, description=SCOPE)
    def set_note(arguments):
        notes()["note"] = arguments["text"]
        return "ok"

    @server.tool(annotations=READS, description=SCOPE)
    def get_note(_):
        return notes().get("note", "")


if "echo" in traits:

    @server.tool(TEXT, annotations=READS)
    def echo(arguments):
        return arguments["text"]


if options.port:
    # Only here, since these imports would double the time of each start over stdio.
    from mcp_http import Listener
    from quirks import Quirky

    Quirky.traits = traits
    Listener(server, options.port, Quirky).serve_forever()
else:
    server.serve_stdio(threaded=True)
