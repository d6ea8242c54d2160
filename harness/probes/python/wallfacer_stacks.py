"""The frames of the server's own code: those of a thread, or of the call that awaits something."""

import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import wallfacer_runtime as runtime

# Innermost first.
Stack = list[FrameType]

_EVENT_LOOP = os.path.join(os.path.dirname(os.__file__), "asyncio", "")
# These call a handler. Code that calls them instead is the server's start.
_SDKS = frozenset(("mcp", "fastmcp", "uvicorn", "starlette"))
_THREAD_POOLS = frozenset(("anyio", "concurrent"))


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def of_thread(innermost: FrameType) -> Stack:
    """Without what lies outside an event loop, which is the same whatever the loop does."""
    stack = []
    for frame in _outwards(innermost):
        code = frame.f_code
        if code.co_filename.startswith(_EVENT_LOOP) and code.co_name in ("_run_once", "run"):
            break
        stack.append(frame)
    return stack


def own(stack: Stack) -> Stack:
    return [frame for frame in stack if runtime.is_own(frame.f_code)]


def _packages(stack: Stack) -> set[str]:
    return {str(frame.f_globals.get("__name__")).partition(".")[0] for frame in stack}


def _is_called_by(packages: frozenset[str], stack: Stack) -> bool:
    mine = own(stack)
    return bool(mine and packages & _packages(stack[stack.index(mine[0]) :]))


def _loops() -> set[Any]:
    loops = set()
    for innermost in sys._current_frames().values():
        for frame in _outwards(innermost):
            code = frame.f_code
            if code.co_filename.startswith(_EVENT_LOOP) and code.co_name in ("run", "run_forever"):
                # uvloop has no frame of its own, so the runner tells.
                holder = frame.f_locals.get("self") or frame.f_locals.get("loop")
                loops.add(getattr(holder, "_loop", holder))
    return loops - {None}


def _of_task(task: Any) -> Stack:
    stack: Stack = []
    awaited = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None) or getattr(awaited, "gi_frame", None):
        stack.insert(0, frame)
        awaited = getattr(awaited, "cr_await", None) or getattr(awaited, "gi_yieldfrom", None)
    waiter = getattr(task, "_fut_waiter", None)
    # It may wait for another task, or for several that it has gathered.
    for other in getattr(waiter, "_children", [waiter]):
        if hasattr(other, "get_coro") and not other.done():
            return _of_task(other) + stack
    return stack


def of_pending_call(main_thread: int) -> Stack:
    """Where a call waits, in a task or in another thread than the main one."""
    frames = sys._current_frames().items()
    threads = [of_thread(frame) for thread, frame in frames if thread != main_thread]
    tasks = [_of_task(task) for loop in _loops() for task in sys.modules["asyncio"].all_tasks(loop)]
    handlers = [stack for stack in tasks + threads if _is_called_by(_SDKS, stack)]
    workers = [stack for stack in threads if _is_called_by(_THREAD_POOLS, stack)]
    if workers and len(handlers) == 1 and handlers != workers[:1]:
        return own(workers[0] + handlers[0])
    # Without an SDK, nothing tells a handler from background work but that it tends to be deeper.
    others = [] if _SDKS & sys.modules.keys() else tasks + threads
    return max(map(own, workers or handlers or others), key=len, default=[])


def report(act: str, text: str, stack: Stack) -> None:
    if stack:
        runtime.report_site(act, text, [(frame.f_code, frame.f_lineno) for frame in stack])
