"""What the server does with a web API: the members that it looks for in a reply, and its deadlines.

Only a reply that the mock API has marked is watched. It does so while it learns what is wanted.
"""

import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

import wallfacer_runtime as runtime

# White space after the first bracket: two tabs, the reply's index in blanks, and a tab.
_MARK = re.compile(r"[\[{]\t\t( *)\t")
# A shorter timer is no timeout, and a longer one comes too late. In seconds.
_SHORTEST_DEADLINE, _LONGEST_DEADLINE = 0.9, 60
_SHORT_PAUSE = 0.01


class _Watched(dict[Any, Any]):
    """An object of a marked reply."""

    _place: tuple[int, str] = (-1, "")

    def _read(self, access: str, name: str = "") -> None:
        reader = sys._getframe(2).f_code
        if self._place[0] >= 0 and reader.co_name != "iterencode":
            runtime.report("read", [*self._place, access, name, runtime.is_own(reader)])

    def _lacks(self, key: object) -> bool:
        return type(key) is str and not dict.__contains__(self, key)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int:
            self._read("items")
        elif type(key) is slice:
            self._read("method", "slice")
        elif self._lacks(key):
            self._read("member", key)
        return dict.__getitem__(self, key)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and (hasattr(str, name) or hasattr(list, name)):
            self._read("method", name)
        return getattr({}, name)

    def __bool__(self) -> bool:
        return dict.__len__(self) > 0


def _watch_lookup(method: str) -> None:
    def lookup(self: _Watched, key: Any, *default: Any) -> Any:
        if self._lacks(key):
            self._read("member", key)
        return getattr(dict, method)(self, key, *default)

    setattr(_Watched, method, lookup)


def _watch_use(method: str, access: str, name: str = "") -> None:
    def use(self: _Watched, *arguments: Any) -> Any:
        self._read(access, name)
        return getattr(dict, method, lambda *_: NotImplemented)(self, *arguments)

    setattr(_Watched, method, use)


for _method in ("get", "pop", "__contains__"):
    _watch_lookup(_method)
for _method in ("items", "keys", "values"):
    _watch_use(_method, "entries")
for _method in ("__format__", "__str__"):
    _watch_use(_method, "scalar")
for _method in "int float round lt le gt ge sub rsub mul rmul truediv rtruediv floordiv".split():
    _watch_use(f"__{_method}__", "method", "toFixed")
_watch_use("__iter__", "items")
_watch_use("__len__", "method", "length")
# Error messages name the type.
_Watched.__name__ = _Watched.__qualname__ = "dict"


def _watched(value: Any, reply: int, pointer: str) -> Any:
    if type(value) is list:
        return [_watched(item, reply, f"{pointer}/{index}") for index, item in enumerate(value)]
    if type(value) is not dict:
        return value
    members = _Watched(
        (key, _watched(member, reply, f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"))
        for key, member in value.items()
    )
    members._place = (reply, pointer)
    # The mock API asks for a plain one when it suspects a test of the exact type.
    return dict(dict.items(members)) if value.get("wallfacer") == 0 else members


def wrap(
    owner: Any,
    name: str,
    after: Callable[..., Any] = lambda result, *_: result,
    before: Callable[..., tuple[Any, ...]] = lambda *arguments: arguments,
) -> None:
    """Passes a method's arguments through `before`, and its result and them through `after`."""
    plain = getattr(owner, name)

    def wrapper(*arguments: Any, **options: Any) -> Any:
        try:
            result = plain(*before(*arguments), **options)
        except BaseException as error:
            # The server's traceback must not pass through the probe.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        return after(result, *arguments)

    setattr(owner, name, wrapper)


def _watch_replies(module: Any) -> None:
    def watch(value: Any, _decoder: object, text: str = "", *_: object) -> Any:
        mark = text[1:2] == "\t" and _MARK.match(text)
        return _watched(value, len(mark[1]), "") if mark else value

    wrap(module.JSONDecoder, "decode", watch)


def _note_deadline(seconds: float | None) -> None:
    if seconds is not None and _SHORTEST_DEADLINE <= seconds <= _LONGEST_DEADLINE:
        runtime.report("deadline", round(1000 * seconds))


def _watch_sockets(module: Any) -> None:
    for name in ("settimeout", "connect"):
        wrap(module.socket, name, lambda _, socket, *__: _note_deadline(socket.gettimeout()))


def _watch_timers(module: Any) -> None:
    def note(timer: Any, loop: Any, *_: object) -> Any:
        if timer._callback is not module.futures._set_result_unless_cancelled:
            _note_deadline(timer.when() - loop.time())
        return timer

    def hurry(loop: Any, *timer: Any) -> tuple[Any, ...]:
        is_sleep = len(timer) > 1 and timer[1] is module.futures._set_result_unless_cancelled
        return (loop, _hurried(timer[0]), *timer[1:]) if is_sleep else (loop, *timer)

    wrap(module.BaseEventLoop, "call_at", note)
    wrap(module.BaseEventLoop, "call_later", before=hurry)


def _hurried(pause: Any) -> Any:
    """Cuts a pause short when wallfacer says so, as for a back-off that the mock does not need."""
    longest = runtime.counters[runtime.HURRY] / 4
    is_cut = type(pause) in (int, float) and _SHORT_PAUSE < pause <= longest
    return _SHORT_PAUSE if is_cut else pause


class _Sleep:
    """Unlike a function, and like the built-in one, it does not bind as a method."""

    __name__ = __qualname__ = "sleep"
    __call__ = staticmethod(lambda pause, _sleep=time.sleep: _sleep(_hurried(pause)))


time.sleep = _Sleep()


def _trust_the_mock(module: Any) -> None:
    """Many clients load their own bundle of authorities, and pass over `SSL_CERT_FILE`."""
    certificate = os.environ.get("WALLFACER_MOCK_CERTIFICATE")
    load = module.SSLContext.load_verify_locations
    if certificate:
        wrap(module.SSLContext, load.__name__, lambda _, context, *__: load(context, certificate))


_PATCHES: dict[str, Callable[[Any], None]] = {
    "asyncio.base_events": _watch_timers,
    "json.decoder": _watch_replies,
    "simplejson.decoder": _watch_replies,
    "socket": _watch_sockets,
    "ssl": _trust_the_mock,
}


class _PatchOnImport:
    """Importing these modules ourselves would slow the start of a server that needs none."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _PATCHES else None
        if spec and spec.loader:
            wrap(spec.loader, "exec_module", lambda _, module: _patch(name, module))
        return spec


def _patch(name: str, module: Any) -> None:
    try:
        _PATCHES.pop(name)(module)
    except Exception:
        pass  # A module of the server's own may have the same name.


def patch_on_import(name: str, patch: Callable[[Any], None]) -> None:
    _PATCHES[name] = patch
    if name in sys.modules:
        _patch(name, sys.modules[name])


for _name, _function in list(_PATCHES.items()):
    patch_on_import(_name, _function)
sys.meta_path.insert(0, _PatchOnImport)
