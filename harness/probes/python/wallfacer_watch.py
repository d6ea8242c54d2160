"""What the harness asks of a server that it has started to confirm or replay a finding.

That is the line of each effect, or where it is stuck. A server of the search never imports this.
"""

import _thread
import atexit
import faulthandler
import os
import re
import sys
import time
from collections.abc import Callable
from typing import Any

import wallfacer_network as network
import wallfacer_runtime as runtime
import wallfacer_stacks as stacks

# In seconds.
_PERIOD = 0.04
# It keeps a loop in the server from being slowed by much.
_MOST_IN_A_SECOND = 1000

_STATEMENT = re.compile(
    r"[\s(]*(select|insert|update|delete|with|create|drop|alter|replace|pragma|explain|begin|call"
    r"|copy|show|set|describe|truncate|merge)\b",
    re.IGNORECASE,
)

# For an audit event: the act, and how many of its arguments say what is acted on.
_EVENTS = {
    event: (act, count)
    for act, count, events in [
        ("opened", 1, "open os.listdir os.scandir sqlite3.connect"),
        ("changed", 1, "os.remove os.rmdir os.mkdir os.truncate shutil.rmtree"),
        ("changed", 2, "os.rename os.link os.symlink shutil.copyfile shutil.copytree shutil.move"),
        ("ran", 2, "subprocess.Popen os.system os.exec os.posix_spawn"),
        ("evaluated", 2, "compile pickle.find_class"),
        ("requested", 2, "http.client.send"),
        ("connected", 2, "socket.connect"),
        ("threaded", 0, "_thread.start_new_thread _thread.start_joinable_thread"),
        ("exited", 0, "os.kill"),
    ]
    for event in events.split()
}

_main_thread = _thread.get_ident()
_threads_in_here: set[int] = set()
_second = _noted = 0


def _text_of(value: object) -> str:
    if type(value) in (list, tuple):
        return " ".join(map(_text_of, value))  # type: ignore[call-overload]
    if isinstance(value, bytes):
        return value[: runtime.LONGEST_SITE_TEXT].decode(errors="replace")
    return str(value) if isinstance(value, str | int | os.PathLike) else ""


def _note(act: str, *parts: object) -> None:
    global _second, _noted
    thread = _thread.get_ident()
    if not runtime.watches(runtime.EFFECTS) or thread in _threads_in_here:
        return
    _threads_in_here.add(thread)
    try:
        now = int(time.monotonic())
        _second, _noted = now, _noted if now == _second else 0
        if _noted < _MOST_IN_A_SECOND:
            stack = stacks.of_thread(sys._getframe())
            own = stacks.own(stack)
            inner = stack[: stack.index(own[0])] if own else stack
            # What an import opens or compiles is no work of a call's.
            if not any("importlib" in frame.f_code.co_filename for frame in inner):
                _noted += 1
                stacks.report(act, _text_of(parts), own or stacks.of_pending_call(_main_thread))
    except Exception:
        pass  # The server's call must go on.
    finally:
        _threads_in_here.discard(thread)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        act, count = _EVENTS[event]
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        _note("changed" if writes else act, *arguments[:count])


def _note_calls(owner: Any, name: str, act: str, text: Callable[..., object]) -> None:
    def before(*arguments: Any) -> tuple[Any, ...]:
        _note(act, text(*arguments))
        return arguments

    network.wrap(owner, name, before=before)


def _note_requests(class_name: str) -> Callable[[Any], None]:
    def note(_: None, request: Any, *__: object) -> None:
        _note("requested", request.method, str(request.url))

    return lambda module: network.wrap(getattr(module, class_name), "__init__", note)


def _note_statement(value: object) -> None:
    if isinstance(value, str) and _STATEMENT.match(value):
        _note("queried", value)


def _watch_effects() -> None:
    runtime.statement_watchers.append(_note_statement)
    for owner, name in [(os, "_exit"), (os, "abort"), (sys, "exit")]:
        _note_calls(owner, name, "exited", lambda *_: "")
    _note_calls(sys.stdout, "write", "printed", lambda *arguments: arguments)
    _note_calls(re, "_compile", "compiled", lambda *arguments: arguments[:1])
    for module in ("httpx._models", "httpx2._models"):
        network.patch_on_import(module, _note_requests("Request"))
    network.patch_on_import("aiohttp.client_reqrep", _note_requests("ClientRequest"))
    sys.addaudithook(_audit)


def _put_off_dump() -> None:
    """A regular expression keeps the interpreter's lock, and with it `_sample` from running."""
    faulthandler.dump_traceback_later(3 * _PERIOD, repeat=True, file=runtime.journal)


def _sample(is_over: _thread.LockType) -> None:
    while runtime.watches(runtime.STALLS) and not is_over.acquire(timeout=_PERIOD):
        _put_off_dump()
        try:
            main = stacks.of_thread(sys._current_frames()[_main_thread])
            stacks.report("blocking", "", stacks.own(main))
            stacks.report("pending", "", stacks.of_pending_call(_main_thread))
        except Exception:
            continue  # Another thread has changed what we were reading.
    faulthandler.cancel_dump_traceback_later()


def _watch_stalls() -> None:
    is_over = _thread.allocate_lock()
    is_over.acquire()
    atexit.register(is_over.release)
    _put_off_dump()
    _thread.start_new_thread(_sample, (is_over,))


if runtime.watches(runtime.STALLS):
    _watch_stalls()
if runtime.watches(runtime.EFFECTS):
    _watch_effects()
