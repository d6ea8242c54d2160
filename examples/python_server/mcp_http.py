"""Streamable HTTP for a server of `mcp_stdlib`, on loopback, with Python's standard library alone.

Revisions with a handshake get sessions, and the later ones get their mirrored headers checked.
Every reply is JSON, and there is no GET stream.
"""

from __future__ import annotations

import argparse
import base64
import json
import re
import secrets
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from mcp_stdlib import (
    INVALID_PARAMS,
    META,
    METHOD_NOT_FOUND,
    MODERN,
    UNSUPPORTED_REVISION,
    Json,
    Server,
    Session,
)

HEADER_MISMATCH = -32020
LOOPBACK_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


class Handler(BaseHTTPRequestHandler):
    """One connection. Subclasses change behaviour by overriding `answer` or `respond`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener
    body: bytes
    message: Json

    def dispatch(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            self.message = _object(json.loads(self.body))
        except (ValueError, RecursionError):
            self.message = {}
        self.answer()

    do_GET = do_POST = do_DELETE = dispatch

    def answer(self) -> None:
        """Responds to the request that was read into `body` and `message`."""
        meta = _object(_object(self.message.get("params")).get("_meta"))
        version = self.headers.get("MCP-Protocol-Version")
        if not LOOPBACK_ORIGIN.fullmatch(self.headers.get("Origin", "http://localhost")):
            self.respond(403)
        elif self.command == "GET":
            self.respond(405)
        elif MODERN in self.server.mcp.revisions and (
            version == MODERN or META + "protocolVersion" in meta
        ):
            self.answer_without_session(meta.get(META + "protocolVersion"))
        elif version is not None and version not in self.server.mcp.revisions:
            self.respond(400)
        else:
            self.answer_in_session(self.headers.get("Mcp-Session-Id"))

    def answer_in_session(self, session_id: str | None) -> None:
        sessions = self.server.sessions
        if session_id is None and self.message.get("method") == "initialize":
            session_id = secrets.token_hex(16)
            sessions[session_id] = Session()
        if (session := sessions.get(session_id or "")) is None:
            self.respond(404 if session_id else 400)
        elif self.command == "DELETE":
            sessions.pop(session_id or "", None)
            self.respond(200)
        else:
            reply = self.server.mcp.handle_bytes(self.body, session)
            self.respond(202 if reply is None else 200, reply, session_id)

    def answer_without_session(self, version: Any) -> None:
        if self.command != "POST":
            self.respond(405)
            return
        method = self.message.get("method")
        name = _object(self.message.get("params")).get(NAMED_BY.get(str(method), ""))
        mirrored = {"MCP-Protocol-Version": version, "Mcp-Method": method, "Mcp-Name": name}
        if not all(self.mirrors(header, value) for header, value in mirrored.items()):
            error = {"code": HEADER_MISMATCH, "message": "A header differs from the body"}
            self.respond(400, {"jsonrpc": "2.0", "id": self.message.get("id"), "error": error})
        elif (reply := self.server.mcp.handle_bytes(self.body, Session())) is None:
            self.respond(202)
        else:
            statuses = {METHOD_NOT_FOUND: 404, UNSUPPORTED_REVISION: 400, INVALID_PARAMS: 400}
            self.respond(statuses.get(reply.get("error", {}).get("code"), 200), reply)

    def mirrors(self, header: str, value: Any) -> bool:
        if not isinstance(value, str):
            return True
        encoded = base64.b64encode(value.encode(errors="replace")).decode()
        return self.headers.get(header, "").strip() in (value, f"=?base64?{encoded}?=")

    def respond(self, status: int, reply: Any = None, session_id: str | None = None) -> None:
        self.wfile.write(self.encode(status, reply, session_id))

    def encode(self, status: int, reply: Any = None, session_id: str | None = None) -> bytes:
        """A whole response."""
        body = "" if reply is None else json.dumps(reply)
        lines = [f"HTTP/1.1 {status} {self.responses[status][0]}", f"Content-Length: {len(body)}"]
        lines += ["Content-Type: application/json"] if body else []
        lines += [f"Mcp-Session-Id: {session_id}"] if session_id else []
        return "\r\n".join([*lines, "", body]).encode()


class Listener(ThreadingHTTPServer):
    """Serves `mcp` at every path of a loopback port."""

    request_queue_size = 128

    def __init__(self, mcp: Server, port: int, handler: type[Handler] = Handler) -> None:
        super().__init__(("127.0.0.1", port), handler)
        self.mcp = mcp
        self.sessions: dict[str, Session] = {}

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client may hang up at any time, and that is not worth a traceback."""
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser that knows `--port`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--port", type=int, default=8000)
    return parser
