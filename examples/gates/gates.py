"""Crashes behind conditions, for `scripts/gates.py`. `gates.py NAME` serves one gate.

The wanted values are computed, so the constants in this file do not give them away.
"""

import os
import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "python_server"))

from mcp_stdlib import Json, Server, ToolError, object_schema

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
SEED = 7919

server = Server("gates")


def word(number: int, length: int) -> str:
    return "".join(chr(97 + (number * SEED + 11 * index * index) % 26) for index in range(length))


def gate(name: str, **properties: Json):
    """Offers a tool that ends the process when its function returns `True`."""

    def offer(function):
        def handler(arguments: Json):
            outcome = function(**{key: arguments[key] for key in properties})
            if outcome is True:
                os._exit(70)
            return outcome or "closed"

        if sys.argv[1] == name:
            server.tool(object_schema(**properties), name=function.__name__)(handler)

    return offer


@gate("magic-string", text=TEXT)
def check_word(text):
    return text == word(1, 12)


@gate("two-integers", first=INTEGER, second=INTEGER)
def check_pair(first, second):
    return first == SEED * 131 and second == -SEED * 17


@gate("regex", text=TEXT)
def check_reference(text):
    return re.fullmatch(r"INV-[0-9]{4}/[A-F]{3}", text) is not None


TABLE = {word(number, 9): number for number in range(20)}


@gate("table-key", text=TEXT)
def check_entry(text):
    return text in TABLE and TABLE[text] == 13


@gate("nested", kind=TEXT, text=TEXT, level=INTEGER)
def check_record(kind, text, level):
    return kind == word(2, 6) and text.startswith(word(3, 5)) and level == SEED * 3


@gate("slice", text=TEXT)
def check_middle(text):
    return text[4:10] == word(4, 6)


@gate("case-folded", text=TEXT)
def check_folded(text):
    return text.upper() == word(5, 10).upper()


@gate("split-and-parse", text=TEXT)
def check_parts(text):
    parts = text.split(":")
    if len(parts) != 3 or parts[0] != word(6, 5):
        return False
    return int(parts[2]) == SEED * 7


@gate("character-loop", text=TEXT)
def check_letters(text):
    wanted = word(7, 10)
    return len(text) == len(wanted) and all(a == b for a, b in zip(text, wanted, strict=True))


@gate("arithmetic", amount=INTEGER)
def check_total(amount):
    return amount * 37 + 11 == SEED * 37 * 5 + 11


@gate("length-and-range", items={"type": "array", "items": INTEGER})
def check_list(items):
    return len(items) == 9 and SEED * 9 < items[7] < SEED * 9 + 4


jobs: dict[str, str] = {}


@gate("three-calls")
def create_job():
    job_id = f"job-{os.urandom(6).hex()}"
    jobs[job_id] = "new"
    return {"job_id": job_id}


def state_of(job_id: str) -> str:
    if job_id not in jobs:
        raise ToolError("no such job")
    return jobs[job_id]


@gate("three-calls", job_id=TEXT)
def pause_job(job_id):
    state_of(job_id)
    jobs[job_id] = "paused"
    return "paused"


@gate("three-calls", job_id=TEXT)
def archive_job(job_id):
    return state_of(job_id) == "paused"


server.serve_stdio()
