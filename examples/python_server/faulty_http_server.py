"""A correct server behind a bad network: every tool call meets the chosen fault."""

import time
from typing import Any

from mcp_http import Handler, Listener, argument_parser
from mcp_stdlib import Json, Server, object_schema

FAULTS = ("502", "504", "empty-close", "mid-body-close", "slow")

server = Server("faulty")


@server.tool(object_schema(text={"type": "string"}), annotations={"readOnlyHint": True})
def echo(arguments: Json) -> str:
    """Returns the text."""
    return str(arguments["text"])


class FaultyHandler(Handler):
    fault: str

    def respond(self, status: int, reply: Any = None, session_id: str | None = None) -> None:
        if self.message.get("method") != "tools/call" or reply is None:
            super().respond(status, reply, session_id)
        elif self.fault.isdigit():
            super().respond(int(self.fault))
        else:
            self.close_connection = True
            head, blank_line, body = self.encode(status, reply, session_id).partition(b"\r\n\r\n")
            if self.fault == "mid-body-close":
                self.wfile.write(head + blank_line + body[: len(body) // 2])
            elif self.fault == "slow":
                self.wfile.write(head + blank_line)
                self.drip(body)

    def drip(self, body: bytes) -> None:
        """A byte a second, which defeats a client whose timeout starts again with each read."""
        try:
            for byte in body:
                self.wfile.write(bytes([byte]))
                time.sleep(1)
        except ConnectionError:
            pass


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--fault", choices=FAULTS, required=True)
    options = parser.parse_args()
    FaultyHandler.fault = options.fault
    Listener(server, options.port, FaultyHandler).serve_forever()
