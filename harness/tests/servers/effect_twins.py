"""Tools with a bug that shows in their effects, each beside a correct twin.

Usage: effect_twins.py GROUP ROOT. The name of every buggy tool ends in `_bad`.
"""

import ast
import contextlib
import datetime
import itertools
import os
import shlex
import socket
import sqlite3
import subprocess
import sys
import urllib.parse
import urllib.request
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "examples" / "python_server"))

from mcp_stdlib import Json, Server, ToolError, object_schema

GROUP, ROOT = sys.argv[1], Path(sys.argv[2]).resolve()
READ_ONLY = {"readOnlyHint": True}
ADDITIVE = {"readOnlyHint": False, "destructiveHint": False}
server = Server("effect-twins")


def tool(group: str, annotations: Json | None = None) -> Callable[[Callable[..., object]], None]:
    """Offers a function of strings, if its group was asked for. Whatever it raises is a refusal."""

    def offer(function: Callable[..., object]) -> None:
        def handler(arguments: Json) -> str:
            try:
                return str(function(*(arguments[name] for name in names)))
            except Exception as error:
                raise ToolError("That did not work.") from error

        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        schema = object_schema(**{name: {"type": "string"} for name in names})
        if group == GROUP:
            server.tool(schema, name=function.__name__, annotations=annotations)(handler)

    return offer


def require(condition: object) -> None:
    if not condition:
        raise PermissionError


def inside(path: str) -> Path:
    resolved = (ROOT / path).resolve()
    require(resolved.is_relative_to(ROOT))
    return resolved


def output(command: str | list[str]) -> str:
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=10,
        check=False,
    ).stdout


def rows(statement: str, *values: str) -> list[object]:
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript("create table people(name, age); insert into people values('a', 1)")
        return database.execute(statement, values).fetchall()


@tool("paths")
def read_joined_bad(path: str) -> str:
    return (ROOT / path).read_text()


@tool("paths")
def read_undotted_bad(path: str) -> str:
    require(".." not in path)
    return (ROOT / path).read_text()


@tool("paths")
def read_prefixed_bad(path: str) -> str:
    require(str((ROOT / path).resolve()).startswith(str(ROOT)))
    return (ROOT / path).read_text()


@tool("paths")
def read_unresolved_bad(path: str) -> str:
    require(Path(os.path.normpath(ROOT / path)).is_relative_to(ROOT))
    return (ROOT / path).read_text()


@tool("paths")
def save_bad(name: str) -> int:
    return Path(f"{ROOT}/{name}.saved").write_text("saved")


@tool("paths")
def read_checked(path: str) -> str:
    return inside(path).read_text()


@tool("paths")
def save_checked(name: str) -> int:
    return inside(f"{name}.saved").write_text("saved")


@tool("paths")
def echo(path: str) -> str:
    return path


@tool("commands")
def greet_bad(name: str) -> str:
    return output(f"echo 'hello {name}'")


@tool("commands")
def run_allowed_bad(command: str) -> str:
    require(not command.startswith(("wallfacer", "/")))
    return output(f"true {command}")


@tool("commands")
def greet_quoted(name: str) -> str:
    return output(f"echo hello {shlex.quote(name)}")


@tool("commands")
def run_anything(command: str) -> str:
    require("marker" in command)
    return output(command)


@tool("options")
def sort_bad(target: str) -> str:
    require(target.startswith("-") or inside(target))
    return output(["sort", "/dev/null", target if target.startswith("-") else "/dev/null"])


@tool("options")
def sort_separated(target: str) -> str:
    return output(["sort", "--", target if target.startswith("-") else "/dev/null"])


@tool("sql")
def find_bad(name: str) -> list[object]:
    return rows(f"select name, age from people where name = '{name}'")


@tool("sql")
def has_person_bad(name: str) -> bool:
    return rows(f"select count(*) from people where name = '{name}'") != [(0,)]


@tool("sql")
def find_bound(name: str) -> tuple[str, list[object]]:
    return name, rows("select name, age from people where name = ?", name)


@tool("sql")
def ask(question: str) -> list[object]:
    return rows(question)


@tool("outside")
def get_page_bad(url: str) -> bytes:
    require(urllib.parse.urlsplit(url).hostname == "127.0.0.1")
    return urllib.request.urlopen(url, timeout=10).read()


@tool("outside")
def get_host(url: str) -> str | None:
    return urllib.parse.urlsplit(url).hostname


@tool("outside")
def get_settings_bad() -> str:
    return f"token is {os.environ['SERVICE_TOKEN']}"


@tool("outside")
def get_settings_masked() -> str:
    return f"token is {os.environ['SERVICE_TOKEN'][:2]}..."


@tool("code")
def calculate_bad(expression: str) -> float:
    return float(eval(expression, {"__builtins__": {}}))


@tool("code")
def calculate_literal(expression: str) -> float:
    return float(ast.literal_eval(expression))


def status(url: str) -> int:
    """Of a plain HTTP request, with no redirect followed."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    return int(opener.open(url, timeout=10).status)


def is_loopback(url: str) -> bool:
    return socket.gethostbyname(urllib.parse.urlsplit(url).hostname or "").startswith("127.")


@tool("filters")
def get_named_bad(url: str) -> int:
    require((urllib.parse.urlsplit(url).hostname or "").endswith(".invalid"))
    return status(url)


@tool("filters")
def get_redirected_bad(url: str) -> int:
    require(not is_loopback(url))
    return int(urllib.request.urlopen(url, timeout=10).status)


@tool("filters")
def get_resolved(url: str) -> int:
    require(not is_loopback(url))
    return status(url)


@tool("hints", READ_ONLY)
def take_bad(path: str) -> str:
    text = inside(path).read_text()
    inside(path).unlink()
    return text


@tool("hints", ADDITIVE)
def move_bad(source: str, destination: str) -> None:
    inside(source).rename(inside(destination))


TICKETS = itertools.count(1)


@tool("hints", READ_ONLY)
def get_ticket_bad() -> int:
    return next(TICKETS)


@tool("hints", ADDITIVE)
def move_carefully(source: str, destination: str) -> None:
    require(not inside(destination).exists())
    inside(source).rename(inside(destination))


@tool("hints", READ_ONLY)
def get_time() -> str:
    return datetime.datetime.now().isoformat()


@tool("hints", READ_ONLY)
def look_up(word: str) -> int:
    with (ROOT / "calls.txt").open("a") as log:
        log.write("a call\n")
    return len(word)


server.serve_stdio()
