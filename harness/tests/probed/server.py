"""One function for each thing that the probe should see, or pass over."""

import json
import re

import mcp

TABLE = {"key": "value"}


def equal(text):
    if text == "magic":
        return "opened"
    return "closed"


def choose(text):
    match text:
        case "left" | "right":
            return 1
    return 0


def look_up(text):
    return TABLE[text]  # the accident


def rethrow(text):
    try:
        look_up(text)
    except KeyError as error:
        raise error


def deliberate(text):
    raise KeyError(text)


def handled(text):
    try:
        return look_up(text)
    except KeyError:
        return None


def handled_beyond_library(text):
    try:
        return mcp.call(look_up, text)
    except KeyError:
        return None


def translated(text):
    try:
        return look_up(text)
    except KeyError as error:
        raise TypeError("no such key") from error


def refused(text):
    return int(text) + json.loads(text)


mcp.serve(
    {
        "order": lambda text: len(text) > 40,
        "prefix": lambda text: text.startswith(("head", "top")),
        "suffix": lambda text: text.endswith("tail"),
        "contains": lambda text: "part" in text,
        "member": lambda text: text in {"one", "two"},
        "regex": lambda text: re.search("^a+$", text),
        "parse": lambda text: int(text),
        "field": lambda text: {text: 1}.get("debug"),
        **globals(),
    }
)
