"""Stores that are racy, locked, shared or private, over stdio or, with --port, over HTTP."""

import argparse
import contextlib
import itertools
import threading
import time

from mcp_http import Handler, Listener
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


class Quirky(Handler):
    def answer(self):
        is_call = self.message.get("method") == "tools/call"
        shared["requests"] = shared.get("requests", 0) + 1
        is_expired = "expiring" in traits and shared["requests"] > 40
        is_known = (
            self.headers.get("Authorization", "").startswith("Bearer key-") and not is_expired
        )
        if "guarded" in traits and not is_known and not (is_call and "side-door" in traits):
            self.respond(401)
            return
        if self.command == "DELETE" and "leftover-timer" in traits:
            threading.Timer(0.3, self.server.shutdown).start()
        if is_call and "mortal" in traits:
            self.server.shutdown()
            threading.Event().wait()
        super().answer()

    def respond(self, status, reply=None, session_id=None):
        if "routed-by-id" in traits and self.message.get("method") == "tools/call" and reply:
            # The first reply under an id goes to the last client that used it.
            waiting = shared.setdefault(str(reply["id"]), [])
            waiting.append((self, reply))
            time.sleep(0.1)
            shared.pop(str(reply["id"]), None)
            if waiting[-1][0] is not self:
                self.close_connection = True
                return
            reply = waiting[0][1]
        super().respond(status, reply, session_id)


if options.port:
    Listener(server, options.port, Quirky).serve_forever()
else:
    server.serve_stdio(threaded=True)
