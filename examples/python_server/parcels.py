"""What the two API wrappers share: a client for a made-up parcel service, and their schemas."""

import json
import os
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from typing import Any

from mcp_stdlib import Handler, Json, Server, ToolError, object_schema

BASE_URL = os.environ.get("PARCELS_URL", "https://api.parcels.invalid/v1")
API_KEY = os.environ.get("PARCELS_API_KEY", "")

TEXT = {"type": "string", "maxLength": 200}
READS = {"readOnlyHint": True}
DECLARATIONS: dict[str, Json] = {
    "get_parcel": {"schema": object_schema(id=TEXT), "annotations": READS},
    "find_parcels": {"schema": object_schema(["city"], name=TEXT, city=TEXT), "annotations": READS},
    "get_last_scan": {"schema": object_schema(id=TEXT), "annotations": READS},
    "get_price": {"schema": object_schema(grams={"type": "integer"}), "annotations": READS},
    "cancel_parcel": {"schema": object_schema(id=TEXT)},
}

server = Server("parcels")


def tool(handler: Handler) -> Handler:
    declare: Callable[[Handler], Handler] = server.tool(**DECLARATIONS[handler.__name__])
    return declare(handler)


def segment(value: str) -> str:
    """A value as one segment of a path. Escaping leaves dots as they are."""
    if not value.strip("."):
        raise ToolError("that is no id")
    return urllib.parse.quote(value, safe="", errors="replace")


def query(**parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return urllib.parse.urlencode(given, errors="replace")


def request(method: str, path: str, timeout: float | None = 5) -> Any:
    """The parsed reply. Any failure is a `ToolError` that quotes nothing of the request."""
    prepared = urllib.request.Request(BASE_URL + path, None, {"X-Api-Key": API_KEY}, method=method)
    try:
        with urllib.request.urlopen(prepared, timeout=timeout) as response:
            return json.loads(response.read() or "{}")
    except urllib.error.HTTPError as error:
        raise ToolError(f"the parcel service answered {error.code}") from None
    except Exception:
        raise ToolError("the parcel service gave no answer that can be used") from None


def member(data: object, name: str, kind: type) -> Any:
    value = data.get(name) if isinstance(data, dict) else None
    if not isinstance(value, kind):
        raise ToolError(f"the parcel service's answer has no {name}")
    return value
