"""Servers with accounts, each in a style of its own: `servers.py SHAPE [mended]`."""

import itertools
import secrets
import sys

from mcp_stdlib import Server, ToolError, object_schema

MENDED = "mended" in sys.argv
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
PASSWORDS = {"ada": "pw-" + "ada-3141", "bob": "pw-" + "bob-2718"}
server = Server("accounts")
serials = itertools.count(1)


def tool(name, handler, **properties):
    server.tool(object_schema(**properties), name=name)(handler)


def helpdesk():
    """The login marks the session, replies are prose, and anyone can close a ticket."""
    state, tickets = {}, {}

    def me():
        if "user" not in state:
            raise ToolError("Please sign in")
        return state["user"]

    def sign_in(arguments):
        if "user" in state or PASSWORDS.get(arguments["user"]) != arguments["password"]:
            raise ToolError("Refused")
        state["user"] = arguments["user"]
        return "Welcome back"

    def report(arguments):
        number = next(serials)
        tickets[number] = [me(), arguments["subject"], "open"]
        return f"Ticket #{number} is filed."

    def mine(_):
        user = me()
        lines = [f"#{key} {it[1]} ({it[2]})" for key, it in tickets.items() if it[0] == user]
        return "\n".join(lines[-20:]) or "No tickets"

    def close(arguments):
        user, ticket = me(), tickets.get(arguments["number"])
        if ticket is None or (MENDED and ticket[0] != user):
            return "Error: no such ticket"
        ticket[2] = "closed"
        return "Done"

    tool("sign_in", sign_in, user=TEXT, password=TEXT)
    tool("sign_out", lambda _: state.clear() or "Bye")
    tool("report_problem", report, subject=TEXT)
    tool("my_tickets", mine)
    tool("close_ticket", close, number=NUMBER)


def vault():
    """Sessions soon expire, refusals are plain JSON, and the caller's `userId` is believed."""
    sessions, papers = {}, []
    ids = {"ada": 501, "bob": 502}

    def authenticate(arguments):
        if PASSWORDS.get(arguments["user"]) != arguments["password"]:
            return {"ok": False, "error": "bad password"}
        key = "sess-" + secrets.token_hex(8)
        sessions[key] = [ids[arguments["user"]], 25]
        return {"ok": True, "data": {"sessionId": key, "user": {"id": ids[arguments["user"]]}}}

    def guarded(handler):
        def serve(arguments):
            session = sessions.get(arguments["sessionId"], [0, 0])
            session[1] -= 1
            if session[1] < 0:
                return {"ok": False, "error": "session expired"}
            return handler(session[0], arguments)

        return serve

    def store(user, arguments):
        papers.append({"owner": user, "body": arguments["body"]})
        return {"ok": True}

    def listing(user, arguments):
        owner = user if MENDED else arguments["userId"]
        return {"papers": [paper for paper in papers if paper["owner"] == owner][-20:]}

    tool("authenticate", authenticate, user=TEXT, password=TEXT)
    tool("storePaper", guarded(store), sessionId=TEXT, body=TEXT)
    tool("listPapers", guarded(listing), sessionId=TEXT, userId=NUMBER)


def blog():
    """Posts are public, drafts are listed by id and can be read, and a logout does nothing."""
    tokens, posts, drafts = {}, {}, {}

    def me(arguments):
        if arguments["auth_token"] not in tokens:
            raise ToolError("Bad token")
        return tokens[arguments["auth_token"]]

    def login(arguments):
        if PASSWORDS.get(arguments["user"]) != arguments["password"]:
            raise ToolError("Refused")
        token = "sess-" + secrets.token_hex(8)
        tokens[token] = arguments["user"]
        return f"Hello! Your token is {token}."

    def logout(arguments):
        if MENDED:
            tokens.pop(arguments["auth_token"], None)
        return "Logged out"

    def offer(noun, store, is_private):
        def add(arguments):
            key = f"{noun[0]}{next(serials):06}"
            store[key] = (me(arguments), arguments["text"])
            return f"Saved as {key}"

        def get(arguments):
            user, entry = me(arguments), store.get(arguments["ref"])
            if entry is None or (is_private and entry[0] != user):
                raise ToolError("Not found")
            return entry[1]

        def own(arguments):
            user = me(arguments)
            return [key for key, entry in store.items() if entry[0] == user][-20:]

        tool(f"new_{noun}", add, auth_token=TEXT, text=TEXT)
        tool(f"show_{noun}", get, auth_token=TEXT, ref=TEXT)
        tool(f"list_my_{noun}s", own, auth_token=TEXT)

    tool("login", login, user=TEXT, password=TEXT)
    tool("logout", logout, auth_token=TEXT)
    tool("feed", lambda _: list(posts)[-20:])
    offer("post", posts, False)
    offer("draft", drafts, MENDED)


def kiosk():
    """A login that fails ends the one before it."""
    state = {}

    def sign_in(arguments):
        state.clear()
        if PASSWORDS.get(arguments["user"]) != arguments["password"]:
            raise ToolError("Refused")
        state["user"] = arguments["user"]
        return "Welcome"

    def get_name(_):
        if "user" not in state:
            raise ToolError("Please sign in")
        return state["user"]

    tool("sign_in", sign_in, user=TEXT, password=TEXT)
    tool("get_name", get_name)


{"helpdesk": helpdesk, "vault": vault, "blog": blog, "kiosk": kiosk}[sys.argv[1]]()
server.serve_stdio()
