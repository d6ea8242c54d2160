"""Servers whose roots nobody names, and whose programs are not installed."""

import json
import os
import shutil
import subprocess
import sys


def read(path: str) -> str:
    if not os.path.isfile(path):
        raise ValueError("no such note")
    with open(path) as file:
        return file.read(200)


def write(path: str) -> str:
    with open(path, "x"):
        return "saved"


def search(name: str) -> str:
    subprocess.run([shutil.which("wf-absent-grep") or "true"])
    return "searched"


def count_pages(name: str) -> str:
    output = subprocess.run(["wf-absent-pages", "count", name], capture_output=True).stdout
    return f"{output.split()[0]!r} pages" if name == "test" else "counted"


GROUPS = {
    "folders": {
        "read_note_bad": ("name", lambda name: read(os.path.join("notes", name + ".note"))),
        "read_album_bad": ("name", lambda name: read(os.path.join("notes", name, "index.json"))),
        "read_note_checked": (
            "name",
            lambda name: read(os.path.join("notes", os.path.basename(name))),
        ),
        "read_any_file": ("path", read),
        "export": ("path", write),
    },
    "programs": {"search": ("name", search), "count_pages": ("name", count_pages)},
}
TOOLS = GROUPS[sys.argv[1]]
if sys.argv[1] == "programs" and not (
    shutil.which("wf-absent-first") or shutil.which("wf-absent-second")
):
    sys.exit("install wf-absent-first or wf-absent-second")


def answer(method: str, params: dict) -> dict:
    if method == "initialize":
        greeting = {
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "unnamed", "version": "1"},
        }
        return {"protocolVersion": "2025-06-18", **greeting}
    if method == "tools/list":
        schemas = {
            name: {"type": "object", "properties": {key: {"type": "string"}}, "required": [key]}
            for name, (key, _) in TOOLS.items()
        }
        return {
            "tools": [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]
        }
    if method != "tools/call":
        return {}
    try:
        key, tool = TOOLS[params["name"]]
        value = params["arguments"][key]
        if not isinstance(value, str):
            raise ValueError("text is wanted")
        return {"content": [{"type": "text", "text": tool(value)}]}
    except (IndexError, FileNotFoundError) as error:
        text = f"{type(error).__name__}: {error}" if sys.argv[1] == "programs" else "refused"
    except Exception:
        text = "refused"
    return {"isError": True, "content": [{"type": "text", "text": text}]}


for line in sys.stdin.buffer:
    try:
        request = json.loads(line)
        reply = {
            "jsonrpc": "2.0",
            "id": request["id"],
            "result": answer(request["method"], request.get("params")),
        }
    except Exception:
        continue
    print(json.dumps(reply), flush=True)
