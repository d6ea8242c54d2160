"""What instrumented code calls.

Hooks hand their argument back and leave the operation to the server's own frame, so errors and
tracebacks stay as they were. They look only into built-in types, and never run the server's code.
"""

import json
import mmap
import os
import re
import sys
from collections.abc import Callable, Iterable
from itertools import islice
from opcode import opname
from types import CodeType, TracebackType
from typing import Any, TypeVar

Value = TypeVar("Value")

EDGES = 1 << 16
ROUND, KIND, HURRY, WATCH, DEBUGGER_PORT = range(EDGES, EDGES + 5)
# The bits at `WATCH`.
EFFECTS, STALLS, DEBUGGER, UNCHANGED_CODE = 1, 2, 4, 8
MOST_REPORTS_OF_A_SITE = 32
MOST_OTHERS = 64
LONGEST_OPERAND = 256
LONGEST_SITE_TEXT = 500
DEEPEST_STACK = 40
SAMPLES_OF_JSON = ('{"name":"alpha"}', '["alpha"]', '[{"name":"alpha"}]')

COUNTS_LINES = "WALLFACER_PROBE_LINES" in os.environ

# Instrumented code holds this constant where it means this module. Being a constant, not a name,
# it shows in no namespace and cannot be shadowed.
PLACEHOLDER = "\0wallfacer"

_directory = os.path.dirname(__file__)
journal = os.open(os.path.join(_directory, "journal"), os.O_WRONLY | os.O_APPEND)
with open(os.path.join(_directory, "map"), "r+b") as _file:
    counters = mmap.mmap(_file.fileno(), DEBUGGER_PORT + 2)

# A counter's next value: it stops at 255.
successor = bytes([*range(1, 256), 255])

_own_files: set[str] = set()
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def link(code: CodeType, is_own: bool) -> CodeType:
    """Makes instrumented code ready to run."""
    if is_own:
        _own_files.add(code.co_filename)
    counters[KIND] = ord("p")

    def linked(constant: object) -> object:
        if isinstance(constant, CodeType):
            return constant.replace(co_consts=tuple(map(linked, constant.co_consts)))
        is_placeholder = isinstance(constant, str) and constant == PLACEHOLDER
        return sys.modules[__name__] if is_placeholder else constant

    return code.replace(co_consts=tuple(map(linked, code.co_consts)))


def is_own(code: CodeType) -> bool:
    return code.co_filename in _own_files


def report(kind: str, content: object) -> None:
    try:
        os.write(journal, f'{{"{kind}":{_encode(content)}}}\n'.encode())
    except (OSError, ValueError):
        pass  # A full disk, or a number that JSON cannot hold, only costs feedback.


def hit(edge: int) -> None:
    counters[edge] = successor[counters[edge]]


_reached: set[tuple[str, int]] = set()


def reach(path: str, line: int) -> None:
    if (path, line) not in _reached:
        _reached.add((path, line))
        report("reached", [path, [line]])


# Where things happen

statement_watchers: list[Callable[[object], None]] = []


def watches(bit: int) -> bool:
    return bool(counters[WATCH] & bit)


def debugger_port() -> int:
    return int.from_bytes(counters[DEBUGGER_PORT:], "little")


def statement(value: Value) -> Value:
    """The first argument of a call whose name suggests SQL. Most drivers are compiled code."""
    for watcher in statement_watchers:
        watcher(value)
    return value


def report_site(act: str, text: str, stack: list[tuple[CodeType, int]]) -> None:
    """`stack` has the innermost frame first."""
    frames = [
        [code.co_filename, line or 0, 0, code.co_name] for code, line in stack[:DEEPEST_STACK]
    ]
    report("site", [act, text[:LONGEST_SITE_TEXT].encode(errors="replace").decode(), frames])


# Compared values

_held: dict[int, object] = {}
_reports: dict[int, int] = {}
_round = 0

_TEXT = (str, bytes, bytearray)
_COLLECTIONS = (dict, list, tuple, set, frozenset)
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()))


def hold(site: int, left: Value) -> Value:
    """Keeps the first operand until `release` brings the second."""
    if counters[ROUND]:
        _held[site] = left
    return left


def release(site: int, operation: str, right: Value) -> Value:
    global _round
    if site in _held:
        try:
            left = _held.pop(site)
            if _round != counters[ROUND]:
                _round = counters[ROUND]
                _reports.clear()
            if _reports.get(site, 0) < MOST_REPORTS_OF_A_SITE:
                _describe(site, operation, left, right)
        except Exception:
            pass  # Such as another thread changing a table that we are reading.
    return right


def _describe(site: int, operation: str, left: Any, right: Any) -> None:
    if operation in ("in", "literal in"):
        if issubclass(type(right), _TEXT):
            _compared(site, "contains", right, [left])
            _compared(site, "equal", left, [right])
        elif type(right) is range:
            _compared(site, "order", left, [right.start, right.stop])
        elif issubclass(type(right), dict):
            _describe(site, "field" if operation == "literal in" else "key", right, left)
        else:
            _compared(site, "equal", left, _members(right))
    elif operation == "field":
        if issubclass(type(left), dict) and not dict.__contains__(left, right):
            _compared(site, "field", right, _members(left), even_alone=True)
    elif operation == "key":
        if issubclass(type(left), dict):
            _compared(site, "equal", right, _members(left))
    elif operation == "number":
        if type(left) is str and not left.isdigit():
            _compared(site, "matches", left, ["^[1-9]{2}$"])
    elif operation == "json":
        if type(left) is str and not left.startswith(("{", "[")):
            _compared(site, "equal", left, SAMPLES_OF_JSON)
    elif operation == "matches" or (operation == "contains" and type(left) is re.Pattern):
        if type(left) is re.Pattern:
            left = f"(?x){left.pattern}" if left.flags & re.VERBOSE else left.pattern
        _compared(site, "matches", right, [left])
    elif type(left) in (list, tuple) and type(right) is type(left):
        _compared(site, operation, len(left), [len(right)])
        for first, second in islice(zip(left, right, strict=False), MOST_OTHERS):
            _compared(site, operation, first, [second])
    else:
        _compared(site, operation, left, right if type(right) is tuple else [right])


def _members(collection: Any) -> Iterable[object]:
    if type(collection) in _VIEWS:
        return islice(collection, MOST_OTHERS)
    for base in _COLLECTIONS:
        if issubclass(type(collection), base):
            return base.__iter__(collection)
    return ()


def _operand(value: Any) -> str | float | None:
    kind = type(value)
    if issubclass(kind, str):
        return str.__getitem__(value, slice(LONGEST_OPERAND))
    if kind is bytes or kind is bytearray:
        return str(value[:LONGEST_OPERAND], errors="replace")
    if issubclass(kind, int) and kind is not bool:
        return int.__int__(value)
    return value if kind is float else None


def _compared(
    site: int, relation: str, subject: object, others: Iterable[object], even_alone: bool = False
) -> None:
    first = _operand(subject)
    if first is None:
        return
    rest = [other for other in map(_operand, islice(others, MOST_OTHERS)) if other is not None]
    if relation == "equal" and rest == [first]:
        return  # Nothing to learn, and a loop over characters must get to the one that differs.
    _reports[site] = _reports.get(site, 0) + 1
    if rest or even_alone:
        report("compared", [site, relation, first, rest])


# Programming errors

# Matched exactly: libraries derive their ordinary refusals from these.
SUSPECTS = (
    AttributeError,
    IndexError,
    KeyError,
    NameError,
    StopIteration,
    TypeError,
    UnboundLocalError,
    ValueError,
    ZeroDivisionError,
)

_escaped: set[int] = set()


def _name_of(error: BaseException) -> int:
    return id(error) ^ id(type(error))


def escaped() -> None:
    """One of `SUSPECTS` is leaving a function of the server's own."""
    try:
        _, error, traceback = sys.exc_info()
        caller = sys._getframe(1).f_back
        # A function of the server's own will catch it, or else come here in its turn.
        if caller and caller.f_code.co_filename in _own_files and caller.f_code.co_name[0] != "<":
            return
        if error and traceback and type(error) in SUSPECTS:
            _report_if_accidental(error, traceback)
    except Exception:
        pass  # The server's exception must go on as it is.


def _report_if_accidental(error: BaseException, traceback: TracebackType) -> None:
    last = traceback
    own = [traceback]
    while last.tb_next:
        last = last.tb_next
        if last.tb_frame.f_code.co_filename in _own_files:
            own.append(last)
    instruction = opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    # `int("x")` refuses its input; `a, b = parts` is a mistake.
    is_refusal = type(error) is ValueError and not instruction.startswith("UNPACK")
    # Compiled extensions make up frames, whose instruction cannot tell a `raise`.
    is_made_up = last.tb_frame.f_code.co_filename.endswith((".pyx", ".pxi", ".c"))
    if instruction == "RAISE_VARARGS" or is_refusal or is_made_up:
        return
    if len(_escaped) > MOST_OTHERS:
        _escaped.clear()
    _escaped.add(_name_of(error))
    code = own[-1].tb_frame.f_code
    message = str(error)[:LONGEST_OPERAND].encode(errors="replace").decode()
    place = [os.path.realpath(code.co_filename), own[-1].tb_lineno, code.co_name]
    report("escaped", [_name_of(error), [type(error).__name__, message, *place]])
    report_site("raised", "", [(each.tb_frame.f_code, each.tb_lineno) for each in reversed(own)])


def caught() -> None:
    """An `except` clause of the server's own has begun. A library may have wrapped the error."""
    errors = [sys.exc_info()[1]] if _escaped else []
    for error in islice(errors, MOST_OTHERS):
        if error is not None:
            if _name_of(error) in _escaped:
                _escaped.discard(_name_of(error))
                report("caught", _name_of(error))
            errors.append(error.__cause__ or error.__context__)
            if type(error).__name__.endswith("ExceptionGroup"):
                errors.extend(getattr(error, "exceptions", ()))
