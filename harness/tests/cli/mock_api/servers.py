"""Small API wrappers for the tests of the mock API. The first argument names one."""

import contextlib
import json
import socket
import ssl
import sys
import time
import urllib.parse
import urllib.request

from mcp_stdlib import Server, ToolError, object_schema

server = Server("wrapper")


def get(url, **options):
    with urllib.request.urlopen(url, **options) as response:
        return json.load(response)


def escaping():
    """Tries every way to a port of the machine's own loopback."""
    address = ("127.0.0.1", int(sys.argv[2]))

    @server.tool()
    def get_out(_):
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as datagrams:
            datagrams.sendto(b"out", address)
        with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as datagrams:
            datagrams.connect(address)
            datagrams.send(b"out")
        answer = get(f"http://localhost:{address[1]}/", timeout=5)
        with contextlib.suppress(OSError), socket.create_connection(address, 5) as stream:
            stream.sendall(b"\0\0\0\x08no HTTP")
            stream.recv(1)
        return answer


def demanding():
    """Starts only with a token and a team, and has a bundle of authorities of its own."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(sys.argv[2])
    options = {"context": context, "timeout": 5}
    token = get("https://login.invalid/token", data=b"grant_type=client_credentials", **options)
    team = get("https://api.invalid:8443/me", **options)["teams"][0]["slug"].upper()

    @server.tool()
    def get_team(_):
        return f"{token['access_token']} {team}"


def branching():
    """Only one value of an argument leads to the code that needs an item."""

    @server.tool(object_schema(metric={"enum": ["count", "share"]}))
    def get_report(arguments):
        scores = [item["score"] for item in get("https://api.invalid/reviews", timeout=5)["items"]]
        if arguments["metric"] == "share":
            return f"{100 * scores.count(5) // len(scores)}%"
        return f"{len(scores)} reviews"


def retrying():
    @server.tool()
    def get_motto(_):
        for _ in range(3):
            with contextlib.suppress(OSError):
                return get("https://api.invalid/motto", timeout=5)["text"].title()
            time.sleep(40)
        return "Error: the API is down"


def particular():
    """Wants a reply that no guess would find."""

    @server.tool(object_schema(id={"type": "integer"}))
    def get_pet(arguments):
        pet = get(f"https://api.invalid/v3/pets/{arguments['id']}", timeout=5)
        if sum(str(pet.get("chip")).encode()) != sum(b"KX-993"):
            raise ToolError("that is no pet of ours")
        return pet["owner"]["name"]


def patient():
    @server.tool()
    def get_news(_):
        return get("https://api.invalid/news")


def forms():
    """Pastes a template's variable into a path, and encodes a prompt's argument twice."""

    def escaped(text):
        return urllib.parse.quote(text, safe="").replace(".", "%2E")

    @server.resource("pets://{name}/card")
    def card(values):
        name = urllib.parse.unquote(values["name"])
        return str(get(f"https://api.invalid/pets/{name}/card", timeout=5))

    @server.resource("owners://{name}/card")
    def owner(values):
        name = escaped(urllib.parse.unquote(values["name"]))
        return str(get(f"https://api.invalid/owners/{name}/card", timeout=5))

    @server.prompt("topic")
    def brief(values):
        return str(
            get(f"https://api.invalid/news?q={escaped(escaped(values['topic']))}", timeout=5)
        )


globals()[sys.argv[1]]()
server.serve_stdio()
