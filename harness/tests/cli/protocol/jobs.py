"""A server whose one tool is a task that asks a question. Arguments: a revision, and flaws."""

import json
import sys

REVISION, *FLAWS = sys.argv[1:]
IS_MODERN = REVISION == "2026-07-28"
TOOL = {
    "name": "count",
    "inputSchema": {"type": "object"},
    "outputSchema": {"type": "object", "properties": {"total": {"type": "integer"}}},
    "execution": {"taskSupport": "required"},
}
QUESTION = {"method": "roots/list"}
tasks = {}


def state(task_id):
    times = {"createdAt": "", "lastUpdatedAt": "", "ttlMs" if IS_MODERN else "ttl": None}
    return {"taskId": task_id, "status": tasks[task_id], **times}


def result_of(task_id):
    return {
        "content": [{"type": "text", "text": "counted"}],
        "structuredContent": {"total": "three" if "output" in FLAWS else 3},
        "_meta": {"io.modelcontextprotocol/related-task": {"taskId": task_id}},
    }


def poll(task_id):
    """Each poll moves the task on, so that no test depends on the clock."""
    shown = state(task_id)
    if shown["status"] == "working":
        tasks[task_id] = "input_required"
    elif shown["status"] == "input_required" and IS_MODERN:
        shown["inputRequests"] = {"where": QUESTION}
    elif shown["status"] == "completed" and IS_MODERN:
        shown["result"] = result_of(task_id)
    return shown


def serve(method, params):
    hints = {"ttlMs": 0, "cacheScope": "public"}
    if method == "server/discover" and IS_MODERN:
        return {"supportedVersions": [REVISION], "capabilities": {"tools": {}}, **hints}
    if method == "initialize" and not IS_MODERN:
        if "strict" in FLAWS and params["capabilities"]["elicitation"]:
            raise KeyError("form")
        capabilities = {"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}}
        server = {"name": "jobs", "version": "1"}
        return {"protocolVersion": REVISION, "capabilities": capabilities, "serverInfo": server}
    if method == "ping":
        return {}
    if method == "tools/list":
        return {"tools": [TOOL], **hints}
    if method == "tools/call" and (IS_MODERN or "task" in params):
        task_id = f"task-{len(tasks)}"
        tasks[task_id] = "working"
        return {"resultType": "task", **state(task_id)} if IS_MODERN else {"task": state(task_id)}
    if method == "tasks/get":
        return poll(params["taskId"])
    if method == "tasks/update" and "roots" in params["inputResponses"]["where"]:
        tasks[params["taskId"]] = "completed"
        return {}
    if method == "tasks/result" and params["taskId"] in tasks:
        tasks[params["taskId"]] = "completed"
        return result_of(params["taskId"])
    raise KeyError(method)


for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    try:
        result = serve(message["method"], message.get("params", {}))
        reply = {"result": {"resultType": "complete", **result}}
    except KeyError:
        reply = {"error": {"code": -32602, "message": "Refused"}}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
