"""The fork server: imports a server's libraries once, and forks before any of its own code has run.

Its stdin is a socket to the harness. It answers one line: `ready`, `never`, or `cut N` if only the
first N notes are safe to follow. Each request then brings a lifeline and three standard streams.
"""

import contextlib
import fcntl
import gc
import marshal
import os
import signal
import socket
import sys
from collections.abc import Callable
from typing import NoReturn

import wallfacer_loader
import wallfacer_ownership as ownership
from wallfacer_imports import CLAIM, DIRECTORY, VARIABLE, Note

PR_SET_CHILD_SUBREAPER = 36


def serve() -> None:
    """Returns in each fork, and at once in a process that is not the server."""
    inode, limit = map(int, os.environ[VARIABLE].split())
    if os.fstat(0).st_ino != inode:
        _refuse_own_code(lambda: os._exit(1))
        return
    command, notes = _read_notes()
    if command != sys.orig_argv:
        _refuse_own_code(lambda: _give_up(0, "never"))
        return
    harness = socket.socket(fileno=os.dup(0))
    try:
        import ctypes

        prctl = ctypes.CDLL(None).prctl
        del os.environ[VARIABLE]
        # A library that reads its stdin must not get our requests.
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        # As on a plain start, its patches come before the libraries.
        wallfacer_loader._import_ours("wallfacer_network")
        if (unsafe := _import_libraries(notes, limit)) is not None:
            # A spare does better than a fork that has most of its imports still to do.
            _give_up(harness.fileno(), f"cut {unsafe}" if unsafe > len(notes) / 2 else "never")
        lifeline, streams = _await_fork(harness)
        harness.close()
        prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        _fork_server(lifeline, streams)
    except BaseException:
        os._exit(1)


def _give_up(harness: int, answer: str) -> NoReturn:
    os.write(harness, f"{answer}\n".encode())
    os._exit(1)


def _refuse_own_code(refuse: Callable[[], object]) -> None:
    """A launcher may go on. Any code of the server's own would run once in place of every time."""
    ownership.claim_process = refuse  # type: ignore[assignment]


def _read_notes() -> tuple[object, list[Note]]:
    values = []
    with contextlib.suppress(Exception), open(os.path.join(DIRECTORY, "imports"), "rb") as file:
        while True:
            values.append(marshal.load(file))
    return (values[0], values[1:]) if values else (None, [])


class _OwnCodeGuard:
    """Stops a library that imports a part of the server, as it might a plug-in."""

    def __init__(self, notes: list[Note]) -> None:
        self.names = {name for name, is_own, _ in notes if is_own}
        self.has_stopped = False

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name in self.names:
            self.has_stopped = True
            raise ImportError(name)


def _import_libraries(notes: list[Note], limit: int) -> int | None:
    """The index of the first note whose import leaves something that a fork cannot take along."""
    guard, surroundings, traces = _OwnCodeGuard(notes), _Surroundings(), _traces()
    sys.meta_path.insert(0, guard)
    for index, (name, is_own, setting) in enumerate(notes[:limit]):
        if setting:
            surroundings.adopt(*setting)
        if not is_own and name not in sys.modules and name.partition(".")[0] not in guard.names:
            # The server will meet the same error, which it has been seen to survive.
            with contextlib.suppress(Exception):
                __import__(name)
            if guard.has_stopped or _traces() != traces:
                return index
    sys.meta_path.remove(guard)
    surroundings.restore()
    return None


class _Surroundings:
    """Gives each library the variables and the search path that the server had set for it."""

    def __init__(self) -> None:
        self.replaced: dict[str, str | None] = {}
        self.added: set[str] = set()

    def adopt(self, variables: dict[str, str | None], path: list[str]) -> None:
        for name, value in (self.replaced | variables).items():
            if os.environ.get(name) != value:
                self.replaced.setdefault(name, os.environ.get(name))
                _set_variable(name, value)
        self.added |= set(path) - set(sys.path)
        sys.path[:] = path

    def restore(self) -> None:
        """What the libraries themselves have set stays."""
        for name, value in self.replaced.items():
            _set_variable(name, value)
        sys.path[:] = [entry for entry in sys.path if entry not in self.added]
        for entry in self.added:
            sys.path_importer_cache.pop(entry, None)


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _traces() -> tuple[object, ...]:
    """Threads and timers are lost in a fork, and descriptors and children shared or lost.

    A log handler is in the way of the server's, since `basicConfig` heeds only its first call.
    """
    return (
        len(os.listdir("/proc/self/task")),
        _open_files(),
        _children(),
        signal.getitimer(signal.ITIMER_REAL),
        bool(getattr(getattr(sys.modules.get("logging"), "root", None), "handlers", None)),
    )


def _open_files() -> set[str]:
    files = set()
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            files.add(f"{descriptor} {os.readlink(f'/proc/self/fd/{descriptor}')}")
    return files


def _children() -> list[int]:
    with open("/proc/thread-self/children") as file:
        return [int(child) for child in file.read().split()]


def _await_fork(harness: socket.socket) -> tuple[socket.socket, list[int]]:
    """Returns in a fork, with what the harness has sent for it."""
    # A reset makes the files anew, and a call can replace those of the probe.
    cwd = os.getcwd()
    needed = [path for path in (sys.executable, *sys.path) if os.path.exists(path)]
    channels = [os.path.join(DIRECTORY, name) for name in ("map", "journal")]
    inodes = [os.stat(path).st_ino for path in channels]
    # The collector would write to every page, and so have each fork copy them all.
    gc.freeze()
    harness.sendall(b"ready\n")
    while True:
        lifeline, *streams = (socket.recv_fds(harness, 4, 1)[1][0] for _ in range(4))
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        os.chdir(cwd)
        is_probe_whole = inodes == [os.stat(path).st_ino for path in channels]
        if not is_probe_whole or not all(map(os.path.exists, needed)):
            os._exit(1)
        if os.fork() == 0:
            return socket.socket(fileno=lifeline), streams
        for descriptor in (lifeline, *streams):
            os.close(descriptor)


def _fork_server(lifeline: socket.socket, streams: list[int]) -> None:
    """Returns in the server. The parent stays as its reaper, and does what `reaper.rs` does."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    lifeline.sendall(b"\0")
    if server := os.fork():
        try:
            for stream in streams:
                os.close(stream)
            _watch(server, lifeline)
        finally:
            _kill_descendants(server)
            lifeline.close()
            os._exit(0)
    lifeline.close()
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    ownership.OUTPUT = ownership._output()
    if CLAIM in os.environ:
        ownership.claim_process()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _watch(server: int, lifeline: socket.socket) -> None:
    """Reaps children until the lifeline closes, or with an error until none is left."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    while True:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == server:
                lifeline.sendall(ended[1].to_bytes(4, sys.byteorder))
        try:
            if not lifeline.recv(1):
                return
            os.killpg(server, signal.SIGTERM)
        except BlockingIOError:
            signal.sigwait({signal.SIGCHLD, signal.SIGIO})
        except ProcessLookupError:
            pass  # The group has ended, and what left it has not.


def _kill_descendants(server: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(server, signal.SIGKILL)
    # Orphans become our children, so each round uncovers the next generation.
    with contextlib.suppress(OSError):
        while children := _children():
            for child in children:
                os.kill(child, signal.SIGKILL)
            for child in children:
                os.waitpid(child, 0)
