"""A small MCP server library on Python's standard library alone.

It lets the examples and tests run with nothing installed. It speaks all five protocol
revisions and behaves as the SDKs do: arguments are validated, and an exception in a tool
becomes a result with `isError`. Validation covers only the common JSON Schema keywords.
"""

from __future__ import annotations

import contextvars
import json
import math
import re
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

Json = dict[str, Any]
Handler = Callable[[Json], Any]

MODERN = "2026-07-28"
REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", MODERN)
META = "io.modelcontextprotocol/"

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002
UNSUPPORTED_REVISION = -32022

# The revision that introduced each of a tool's optional fields.
TOOL_FIELD_SINCE = {"annotations": "2025-03-26", "outputSchema": "2025-06-18"}
LISTS = {
    "tools/list": "tools",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
    "prompts/list": "prompts",
}
CACHEABLE = {"server/discover", "resources/read", *LISTS}


class ToolError(Exception):
    """A deliberate refusal. From a resource's handler it means "not found"."""


class RpcError(Exception):
    """Answers the request with a JSON-RPC error, from any handler."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


@dataclass
class Raw:
    """A tool's result, sent as it is."""

    result: Json


@dataclass
class Session:
    """One client: the revision that it negotiated, and whatever handlers keep for it."""

    revision: str | None = None
    state: Json = field(default_factory=dict)


_session: contextvars.ContextVar[Session] = contextvars.ContextVar("session")


def current_session() -> Session:
    """The session whose request the calling handler serves."""
    return _session.get()


def object_schema(optional: Sequence[str] = (), **properties: Json) -> Json:
    """The schema of an object whose properties are required unless named in `optional`."""
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required}


def _types_of(value: Any) -> set[str]:
    if isinstance(value, float):
        if not math.isfinite(value):
            return set()
        return {"number", "integer"} if value.is_integer() else {"number"}
    names = {bool: "boolean", int: "integer number", str: "string", list: "array", dict: "object"}
    return set(names.get(type(value), "null").split())


def _validated(schema: Any, value: Any, path: str) -> Any:
    """Returns `value`, with `1.0` made `1` where an integer is wanted, or raises `ToolError`."""
    if not isinstance(schema, dict):
        return value

    def refuse(reason: str) -> NoReturn:
        raise ToolError(f"Input validation error: {path} {reason}")

    def bound(size: float, low: str, high: str) -> None:
        if not schema.get(low, size) <= size <= schema.get(high, size):
            refuse(f"is outside its {low} and {high}")

    types = _types_of(value)
    wanted = schema.get("type", [])
    wanted = [wanted] if isinstance(wanted, str) else wanted
    if wanted and not types.intersection(wanted):
        refuse(f"must be of type {' or '.join(wanted)}")
    if "enum" in schema and value not in schema["enum"]:
        refuse(f"must be one of {json.dumps(schema['enum'])}")
    if "number" in types:
        bound(value, "minimum", "maximum")
        return int(value) if wanted == ["integer"] else value
    if "string" in types:
        bound(len(value), "minLength", "maxLength")
        if "pattern" in schema and not re.search(schema["pattern"], value):
            refuse(f"must match {schema['pattern']}")
    if "array" in types:
        bound(len(value), "minItems", "maxItems")
        return [_validated(schema.get("items"), item, f"{path}[]") for item in value]
    if "object" in types:
        properties = schema.get("properties", {})
        for name in schema.get("required", []):
            if name not in value:
                refuse(f"lacks {name}")
        if schema.get("additionalProperties") is False and value.keys() - properties.keys():
            refuse("has an unknown property")
        return {
            name: _validated(properties.get(name), member, f"{path}.{name}")
            for name, member in value.items()
        }
    return value


def _member(params: Json, name: str, kind: type, default: Any = None) -> Any:
    value = params.get(name, default)
    if not isinstance(value, kind):
        raise RpcError(INVALID_PARAMS, f"Invalid params: {name} is missing or has the wrong type")
    return value


def _failure(request_id: Any, error: RpcError) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": error.error}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


class Server:
    """Handlers take one dictionary of arguments, and are described by their docstrings."""

    def __init__(
        self, name: str, revisions: Sequence[str] = REVISIONS, page_size: int = 100
    ) -> None:
        self.info = {"name": name, "version": "1.0.0"}
        self.revisions = revisions
        self.page_size = page_size
        self.session = Session()
        self.offers: dict[str, dict[str, tuple[Json, Handler]]] = {
            kind: {} for kind in LISTS.values()
        }

    def tool(
        self,
        schema: Json | None = None,
        *,
        annotations: Json | None = None,
        output_schema: Json | None = None,
        name: str | None = None,
        description: str | None = None,
    ) -> Callable[[Handler], Handler]:
        """Offers a tool, whose handler returns text, a JSON value or a `Raw` result."""
        return self._offer(
            "tools",
            "name",
            name=name,
            description=description,
            inputSchema=schema or {"type": "object"},
            annotations=annotations,
            outputSchema=output_schema,
        )

    def resource(self, uri: str) -> Callable[[Handler], Handler]:
        """Offers a text resource. With `{variables}` in it, the URI is a template."""
        if "{" in uri:
            return self._offer("resourceTemplates", "uriTemplate", uriTemplate=uri)
        return self._offer("resources", "uri", uri=uri)

    def prompt(self, *required: str) -> Callable[[Handler], Handler]:
        """Offers a prompt with these arguments, whose handler returns the user's message."""
        arguments = [{"name": name, "required": True} for name in required]
        return self._offer("prompts", "name", arguments=arguments)

    def _offer(self, kind: str, key: str, **fields: Any) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            listing = {"name": handler.__name__, "description": handler.__doc__ or ""}
            listing |= {name: value for name, value in fields.items() if value is not None}
            self.offers[kind][listing[key]] = (listing, handler)
            return handler

        return register

    def handle(self, message: Any, session: Session | None = None) -> Any:
        """The reply to a decoded message or batch, or `None` when none is due."""
        session = session or self.session
        if isinstance(message, list) and message and session.revision == "2025-03-26":
            replies = [self._handle_one(item, session) for item in message]
            return [reply for reply in replies if reply] or None
        return self._handle_one(message, session)

    def handle_bytes(self, data: bytes, session: Session | None = None) -> Any:
        """Like `handle`, for a message that is still encoded and may not be JSON."""
        try:
            message = json.loads(data)
        except (ValueError, RecursionError):
            # Valid JSON can be too deep to decode, and its sender still waits for an answer.
            found = re.search(rb'"id"\s*:\s*(0|-?[1-9]\d{0,99}|"[\w-]*")', data)
            request_id = json.loads(found[1]) if found else None
            return _failure(request_id, RpcError(PARSE_ERROR, "Parse error"))
        return self.handle(message, session)

    def serve_stdio(self, threaded: bool = False) -> None:
        """Serves until stdin closes: in order, or with a thread for each request."""
        writing = threading.Lock()

        def answer(line: bytes) -> None:
            if (reply := self.handle_bytes(line)) is not None:
                with writing:
                    sys.stdout.write(json.dumps(reply) + "\n")
                    sys.stdout.flush()

        for line in filter(bytes.strip, sys.stdin.buffer):
            if threaded:
                threading.Thread(target=answer, args=(line,), daemon=True).start()
            else:
                answer(line)

    def _handle_one(self, message: Any, session: Session) -> Json | None:
        invalid = RpcError(INVALID_REQUEST, "Invalid request")
        if not isinstance(message, dict):
            return _failure(None, invalid)
        if "method" not in message and ("result" in message or "error" in message):
            return None
        request_id = message.get("id")
        if not _types_of(request_id) & {"string", "number"}:
            request_id = None
        if message.get("jsonrpc") != "2.0" or not isinstance(message.get("method"), str):
            return _failure(request_id, invalid)
        if request_id is None:
            return _failure(None, invalid) if "id" in message else None
        _session.set(session)
        try:
            result = self._answer(message["method"], _member(message, "params", dict, {}), session)
        except RpcError as error:
            return _failure(request_id, error)
        except Exception:
            return _failure(request_id, RpcError(INTERNAL_ERROR, "Internal error"))
        return {"jsonrpc": "2.0", "id": request_id, "result": result}

    def _answer(self, method: str, params: Json, session: Session) -> Json:
        meta = _member(params, "_meta", dict, {})
        modern = method == "server/discover" or META + "protocolVersion" in meta
        if MODERN in self.revisions and modern:
            return self._answer_modern(method, params, meta)
        if method == "initialize":
            return self._initialize(params, session)
        if method == "ping":
            return {}
        if session.revision is None:
            raise RpcError(INVALID_PARAMS, "Send initialize first, or name a revision in _meta")
        return self._serve(method, params, session.revision)

    def _answer_modern(self, method: str, params: Json, meta: Json) -> Json:
        requested = _member(meta, META + "protocolVersion", str)
        if requested != MODERN:
            raise self._unsupported(requested)
        _member(meta, META + "clientCapabilities", dict)
        if method == "server/discover":
            result: Json = {"supportedVersions": [MODERN], "capabilities": self._capabilities()}
        else:
            result = self._serve(method, params, MODERN)
        if method in CACHEABLE:
            result |= {"ttlMs": 0, "cacheScope": "private"}
        return {"resultType": "complete", "_meta": {META + "serverInfo": self.info}} | result

    def _initialize(self, params: Json, session: Session) -> Json:
        requested = _member(params, "protocolVersion", str)
        legacy = [revision for revision in self.revisions if revision != MODERN]
        if not legacy:
            raise self._unsupported(requested)
        session.revision = requested if requested in legacy else max(legacy)
        return {
            "protocolVersion": session.revision,
            "capabilities": self._capabilities(),
            "serverInfo": self.info,
        }

    def _unsupported(self, requested: str) -> RpcError:
        data = {"supported": [MODERN], "requested": requested}
        return RpcError(UNSUPPORTED_REVISION, "Unsupported protocol version", data)

    def _capabilities(self) -> Json:
        offered = [kind for kind, offers in self.offers.items() if offers]
        return {kind.replace("resourceTemplates", "resources"): {} for kind in offered}

    def _serve(self, method: str, params: Json, revision: str) -> Json:
        if method.partition("/")[0] in self._capabilities():
            if method in LISTS:
                return self._list(LISTS[method], params, revision)
            if method == "tools/call":
                return self._call_tool(params, revision)
            if method == "resources/read":
                return self._read_resource(params, revision)
            if method == "prompts/get":
                return self._get_prompt(params)
        raise RpcError(METHOD_NOT_FOUND, "Method not found")

    def _list(self, kind: str, params: Json, revision: str) -> Json:
        listings = [
            {key: item[key] for key in item if TOOL_FIELD_SINCE.get(key, "") <= revision}
            for item, _ in self.offers[kind].values()
        ]
        cursor = _member(params, "cursor", str, "0")
        if cursor not in map(str, range(0, len(listings) + 1, self.page_size)):
            raise RpcError(INVALID_PARAMS, "Invalid cursor")
        end = int(cursor) + self.page_size
        more = {"nextCursor": str(end)} if end < len(listings) else {}
        return {kind: listings[int(cursor) : end], **more}

    def _named(self, kind: str, params: Json) -> tuple[Json, Handler, Json]:
        offer = self.offers[kind].get(_member(params, "name", str))
        if offer is None:
            raise RpcError(INVALID_PARAMS, f"Not among the server's {kind}")
        return *offer, _member(params, "arguments", dict, {})

    def _call_tool(self, params: Json, revision: str) -> Json:
        listing, handler, arguments = self._named("tools", params)
        try:
            value = handler(_validated(listing["inputSchema"], arguments, "arguments"))
        except RpcError:
            raise
        except Exception as error:
            return {"content": [_text(str(error))], "isError": True}
        if isinstance(value, Raw):
            return value.result
        result: Json = {"content": [_text(value if isinstance(value, str) else json.dumps(value))]}
        if "outputSchema" in listing and revision >= TOOL_FIELD_SINCE["outputSchema"]:
            result["structuredContent"] = value
        return result

    def _read_resource(self, params: Json, revision: str) -> Json:
        uri = _member(params, "uri", str)
        resources = self.offers["resources"] | self.offers["resourceTemplates"]
        for template, (_, handler) in resources.items():
            pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(template))
            if found := re.fullmatch(pattern, uri):
                try:
                    return {"contents": [{"uri": uri, "text": handler(found.groupdict())}]}
                except ToolError:
                    break
        code = INVALID_PARAMS if revision == MODERN else RESOURCE_NOT_FOUND
        raise RpcError(code, "Resource not found")

    def _get_prompt(self, params: Json) -> Json:
        listing, handler, arguments = self._named("prompts", params)
        for argument in listing["arguments"]:
            _member(arguments, argument["name"], str)
        return {"messages": [{"role": "user", "content": _text(handler(arguments))}]}
