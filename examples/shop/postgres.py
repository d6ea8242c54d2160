"""Just enough of a PostgreSQL client to spare the demo a package. It cannot send a password."""

import socket
import struct
from urllib.parse import urlsplit

Row = dict[str, str | None]

PROTOCOL_VERSION = 3 << 16


class DatabaseError(Exception):
    """PostgreSQL refused a statement."""


def _text(text: str) -> bytes:
    if "\0" in text:
        raise DatabaseError("text cannot hold a NUL character")
    return text.encode(errors="replace") + b"\0"


def _message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def _column_names(body: bytes) -> list[str]:
    names, rest = [], body[2:]
    while rest:
        name, _, rest = rest.partition(b"\0")
        names.append(name.decode())
        rest = rest[18:]
    return names


def _values(body: bytes) -> list[str | None]:
    values: list[str | None] = []
    rest = body[2:]
    while rest:
        (length,) = struct.unpack_from("!i", rest)
        values.append(None if length < 0 else rest[4 : 4 + length].decode())
        rest = rest[4 + max(length, 0) :]
    return values


class Connection:
    def __init__(self, url: str, stream: socket.socket | None = None) -> None:
        """Connects to the URL's host, unless it is given a stream."""
        parts = urlsplit(url)
        self._socket = stream or socket.create_connection((parts.hostname, parts.port or 5432))
        self._reader = self._socket.makefile("rb")
        words = ["user", parts.username or "", "database", parts.path[1:], ""]
        self._exchange(
            _message(b"", struct.pack("!I", PROTOCOL_VERSION) + b"".join(map(_text, words)))
        )

    def run_script(self, sql: str) -> list[Row]:
        """Runs any number of statements."""
        return self._exchange(_message(b"Q", _text(sql)))

    def run(self, sql: str, *parameters: object) -> list[Row]:
        """Runs one prepared statement."""
        values = [_text(str(parameter))[:-1] for parameter in parameters]
        bound = b"".join(struct.pack("!I", len(value)) + value for value in values)
        return self._exchange(
            _message(b"P", b"\0" + _text(sql) + b"\0\0")
            + _message(b"B", b"\0\0\0\0" + struct.pack("!H", len(values)) + bound + b"\0\0")
            + _message(b"D", b"P\0")
            + _message(b"E", b"\0\0\0\0\0")
            + _message(b"S", b"")
        )

    def _exchange(self, request: bytes) -> list[Row]:
        self._socket.sendall(request)
        rows: list[Row] = []
        names: list[str] = []
        error, kind = None, b""
        while kind != b"Z":
            header = self._reader.read(5)
            if not header:
                raise DatabaseError(error or "the database closed the connection")
            kind, length = struct.unpack("!cI", header)
            body = self._reader.read(length - 4)
            if kind == b"T":
                names = _column_names(body)
            elif kind == b"D":
                rows.append(dict(zip(names, _values(body), strict=True)))
            elif kind == b"E":
                error = next(field[1:].decode() for field in body.split(b"\0") if field[:1] == b"M")
            elif kind == b"R" and body != bytes(4):
                raise DatabaseError("the database wants a password")
        if error:
            raise DatabaseError(error)
        return rows
