"""An MCP server behind OAuth and its authorization server, on two ports that it prints.

A token lasts for 40 requests, and a refresh token for one use. Each grant is printed.
"""

import base64
import json
import secrets
import sys
import threading
from urllib.parse import parse_qsl

from mcp_http import Handler, Listener
from mcp_stdlib import Server, current_session, object_schema

MODE = sys.argv[1]
server, caller = Server("notes"), threading.local()
tokens, refresh_tokens, notes = {}, {"made-up-refresh-of-bob": "bob"}, []


def user():
    if MODE == "trusts-the-session":
        return current_session().state.setdefault("user", caller.name)
    return caller.name


@server.tool(object_schema(text={"type": "string"}))
def add_note(arguments):
    notes.append((user(), arguments["text"]))
    return "Saved"


@server.tool()
def list_notes(_):
    return [text for owner, text in notes if owner == user()][-20:]


class Issuer(Handler):
    def answer(self):
        if self.path == "/.well-known/oauth-authorization-server":
            return self.respond(200, {"issuer": ISSUER, "token_endpoint": ISSUER + "/token"})
        form = dict(parse_qsl(self.body.decode()))
        basic = "Basic " + base64.b64encode(b"ada:made-up-secret-of-ada").decode()
        name = refresh_tokens.pop(form.get("refresh_token"), None)
        if form.get("grant_type") == "client_credentials":
            name = "ada" if self.headers.get("Authorization") == basic else None
        print(form.get("grant_type"), flush=True)
        if name is None or form.get("resource") != RESOURCE + "/mcp":
            return self.respond(400, {"error": "invalid_grant"})
        access, refresh = ("issued-" + secrets.token_hex(8) for _ in range(2))
        tokens[access], refresh_tokens[refresh] = [name, 40], name
        return self.respond(200, {"access_token": access, "refresh_token": refresh})


class Protected(Handler):
    def answer(self):
        if self.path == "/metadata":
            named = RESOURCE if MODE == "names-itself" else ISSUER
            metadata = {"resource": RESOURCE + "/mcp", "authorization_servers": [named]}
            return self.respond(200, metadata)
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        grant = tokens.get(token, ["ada", 9 if token and MODE == "any-token" else 0])
        grant[1] -= 1
        if grant[1] >= 0:
            caller.name = grant[0]
            return super().answer()
        challenge = f"Bearer resource_metadata={json.dumps(RESOURCE + '/metadata')}"
        head = f"HTTP/1.1 401 No\r\nWWW-Authenticate: {challenge}\r\nContent-Length: 0\r\n\r\n"
        return self.wfile.write(head.encode())


issuer, protected = Listener(server, 0, Issuer), Listener(server, 0, Protected)
ISSUER, RESOURCE = (f"http://127.0.0.1:{it.server_port}" for it in (issuer, protected))
print(ISSUER, RESOURCE, flush=True)
threading.Thread(target=issuer.serve_forever, daemon=True).start()
protected.serve_forever()
