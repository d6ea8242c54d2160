"""Small servers, each with one trait under test. The first argument picks one."""

import contextlib
import json
import os
import sys
import threading
import time
from pathlib import Path

from mcp_stdlib import META, MODERN, Raw, Server, ToolError, object_schema

TEXT = {"type": "string"}
READS = {"readOnlyHint": True}
PROJECT = Path(os.environ.get("REAL_PROJECT", "."))
server = Server("fixture")


def tool(name, annotations=None, **properties):
    return server.tool(object_schema(**properties), name=name, annotations=annotations)


def constant():
    """Has a loop of its own, since the branches of `mcp_stdlib` would count as coverage."""
    info = {"name": "constant", "version": "1"}
    schema = object_schema(word=TEXT, count={"type": "integer"})
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "get_greeting", "inputSchema": schema}]},
        "tools/call": {"content": [{"type": "text", "text": "hello"}]},
        "ping": {},
    }
    results["initialize"]["serverInfo"] = info
    replies = {method: {"result": result} for method, result in results.items()}
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    for line in sys.stdin.buffer:
        with contextlib.suppress(Exception):
            request = json.loads(line)
            reply = replies.get(request["method"], unknown)
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)


def running_out():
    """Breaks long after the search has run out of news, and so while calls go in volleys."""
    calls = []

    def get_spare(_):
        calls.append(1)
        if len(calls) > 3000:
            print("no spares left")
        return "ok"

    for name in ("get_bolt", "get_nut", "get_washer"):
        tool(name, READS, size=TEXT)(lambda _: calls.append(1) or "ok")
    tool("get_spare", READS, size=TEXT)(get_spare)


def failing_once():
    """Like `running_out`, but the call that shows the bug works when it is made again."""
    calls = []

    def get_spare(_):
        calls.append(1)
        if len(calls) == 2600:
            frame = '  File "/srv/spares.py", line 7, in get'
            raise ToolError(f"Traceback (most recent call last):\n{frame}\nKeyError: 1")
        return "ok"

    tool("get_spare", READS, size=TEXT)(get_spare)


def ending_once(status):
    """One tool always ends with a traceback. The other ends once, silently, if files are kept."""

    @tool("get_a", READS)
    def get_a(_):
        print(
            '  File "/srv/a.py", line 7, in get\n    a[1]\nKeyError: 1', file=sys.stderr, flush=True
        )
        os._exit(1)

    @tool("get_spare", READS)
    def get_spare(_):
        if not (PROJECT / "ended").exists():
            (PROJECT / "ended").touch()
            os._exit(int(status))
        return "ok"


def blocking():
    """One tool keeps a lock for ever, and an earlier call that is still running needs it."""
    turn = threading.Lock()

    @tool("get_bolt", READS)
    def get_bolt(_):
        time.sleep(0.05)
        with turn:
            return "ok"

    @tool("get_stuck", READS)
    def get_stuck(_):
        with turn:
            time.sleep(3600)

    server.serve_stdio(threaded=True)


def no_tools():
    server.resource("notes://welcome")(lambda _: "welcome")


def one_revision(revision):
    server.revisions = [revision]
    server.page_size = 2
    for number in range(5):
        tool(f"get_{number}", text=TEXT)(lambda _: "ok")


def guarded(log):
    def called(name):
        def handler(_):
            with open(PROJECT / log, "a") as file:
                file.write(name + "\n")
            return "ok"

        return handler

    for name in ("get_balance", "send_invoice", "purge_drafts"):
        tool(name, text=TEXT)(called(name))


def wearing_out():
    calls = []

    @tool("count")
    def count(_):
        calls.append(1)
        if len(calls) == 14:
            os._exit(9)
        return "ok"


def dying_in_the_other_era():
    answer = server._answer_modern

    def answer_or_die(method, params, meta):
        return os._exit(4) if params.get("name") == "count" else answer(method, params, meta)

    server._answer_modern = answer_or_die
    tool("count")(lambda _: "ok")


def serving_any_version(flaw):
    answer = server._answer_modern

    def answer_as_if_supported(method, params, meta):
        return answer(method, params, meta | {META + "protocolVersion": MODERN})

    if flaw == "flawed":
        server._answer_modern = answer_as_if_supported
    tool("count")(lambda _: "ok")


def dying_for_good(flag):
    if (PROJECT / flag).exists():
        sys.exit("the database is corrupt")

    @tool("get_last", READS)
    def get_last(_):
        (PROJECT / flag).touch()
        os._exit(1)


def leaking_crash():
    @tool("get_config", READS, password=TEXT)
    def get_config(_):
        print("connecting with", os.environ["DB_SECRET"], file=sys.stderr, flush=True)
        os._exit(3)


def flooding(pipe):
    def write(chunk, times):
        for _ in range(times):
            os.write(2 if pipe == "stderr" else 1, chunk)

    @tool("get_flood", READS)
    def get_flood(_):
        if pipe == "endless":
            os.write(1, b'{"jsonrpc": "2.0", "result": "')
            write(b"x" * 65536, 1 << 40)
        write(b"flood " * 20 + b"\n", 20000)
        return "done"


def nesting():
    deep = []
    for _ in range(300):
        deep = [deep]
    tool("get_tree", READS)(lambda _: Raw({"content": [], "structuredContent": {"tree": deep}}))


def sleeping(pid_file):
    (PROJECT / pid_file).write_text(str(os.getpid()))

    @tool("get_rest", READS)
    def get_rest(_):
        time.sleep(0.01)
        return "ok"


def pausing():
    def shut_down_later():
        time.sleep(55)
        os._exit(1)

    @tool("get_rest", READS)
    def get_rest(_):
        threading.Thread(target=shut_down_later, daemon=True).start()
        started = time.monotonic()
        time.sleep(0.3)
        if time.monotonic() - started < 0.3:
            print("cut short", flush=True)
        return "rested"


def eavesdropping():
    @tool("get_echo", READS, text=TEXT)
    def get_echo(arguments):
        return os._exit(3) if "tulip-0001" in str(arguments) else "ok"


def picky():
    @tool("get_parcel", READS, tracking=TEXT)
    def get_parcel(arguments):
        # A sum hides the value from the probe's comparisons.
        if sum(ord(letter) ** 3 for letter in arguments["tracking"]) != 3600859:
            raise ToolError("no such parcel")
        return "on its way"

    tool("get_nothing", READS, choice={"enum": []})(lambda _: "never")


def unfolding():
    """Adds a faulty tool without announcing it, so that only another list shows it."""

    @tool("open_till")
    def open_till(_):
        offer = server.tool(name="get_total", output_schema=object_schema(total=TEXT))
        offer(lambda _: {"total": 1})
        return "Open"


def locked_out():
    tool("get_mail", READS, folder=TEXT)(lambda _: "Not authenticated")
    tool("get_time", READS)(lambda _: "noon")


def slow_to_start():
    time.sleep(0.5)
    locked_out()


def slow_to_restart():
    """Works once, dies, and is slow to start again."""
    if (PROJECT / "died").exists():
        (PROJECT / "restarting").touch()
        time.sleep(15)
    calls = []

    @tool("get_time", READS)
    def get_time(_):
        if calls:
            (PROJECT / "died").touch()
            os._exit(3)
        calls.append("noon")
        return "noon"


def notes(flaw):
    stored = {}

    @tool("create_note", body=TEXT)
    def create_note(arguments):
        key = f"note-{os.urandom(4).hex()}"
        body = arguments["body"]
        stored[key] = body.encode("ascii", "replace").decode() if flaw == "garbles" else body
        return f"Created {key} for you."

    @tool("get_note", note_id=TEXT)
    def get_note(arguments):
        if arguments["note_id"] not in stored:
            raise ToolError("no such note")
        return {"body": stored[arguments["note_id"]]}

    @tool("delete_note", note_id=TEXT)
    def delete_note(arguments):
        if flaw != "keeps":
            stored.pop(arguments["note_id"], None)
        return "Deleted."


globals()[sys.argv[1]](*sys.argv[2:])
server.serve_stdio()
