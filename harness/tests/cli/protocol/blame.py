"""Servers that test whom a fault is laid on. The first argument picks one."""

import json
import os
import sys
import threading
import time

TRAIT = sys.argv[1]
TEXT = {"type": "string"}
TOOLS = {
    "get_time": {},
    "get_note": {"title": TEXT, "timeout_ms": {"type": "integer", "default": 30000}},
}
writing = threading.Lock()


def die_soon():
    threading.Timer(0.25, os._exit, [7]).start()


def ask(key, **state):
    question = {"method": "roots/list"}
    return {"resultType": "input_required", "inputRequests": {key: question}, **state}


def call(params):
    arguments = params.get("arguments")
    if TRAIT == "traces":
        file = __file__ if params["name"] == "get_time" else "/srv/billing/worker.py"
        trace = f'Traceback (most recent call last):\n  File "{file}", line 3, in run\nKeyError: 0'
        return {"content": [{"type": "text", "text": trace}]}
    if params["name"] != "get_note":
        time.sleep(0.02)
    elif TRAIT == "timer":
        die_soon()
    elif TRAIT == "stuck" and arguments["title"]:
        threading.Event().wait()
    elif TRAIT == "fragile":
        os._exit(8)
    elif TRAIT == "long":
        return {"content": [{"type": "text", "text": "x" * (33 << 20)}]}
    elif TRAIT == "rounds":
        given = (list(params.get("inputResponses", {})), params.get("requestState"))
        if given == ([], None):
            return ask("first", requestState="one")
        if given == (["first"], "one"):
            return ask("second")
        if given == (["second"], None):
            return {"resultType": "input_required", "requestState": "three"}
        if given != ([], "three"):
            os._exit(6)
    return {"content": []}


def result_of(method, params):
    if method == "initialize":
        if TRAIT == "short-lived":
            die_soon()
        info = {"name": "blame", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        tools = []
        for name, properties in TOOLS.items():
            required = [key for key in properties if key == "title"]
            schema = {"type": "object", "properties": properties, "required": required}
            tools.append({"name": name, "inputSchema": schema})
        return {"tools": tools}
    return call(params) if method == "tools/call" else {}


def answer(request):
    result = result_of(request["method"], request.get("params"))
    with writing:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        threading.Thread(target=answer, args=(message,), daemon=True).start()
