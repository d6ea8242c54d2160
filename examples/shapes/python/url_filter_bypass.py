"""check_link judges a host by its spelling: 127.0.0.1 is refused, but 2130706433 is reached."""

import http.client
import ipaddress
import socket
import ssl
import sys
from contextlib import closing
from typing import Annotated
from urllib.parse import quote, urlsplit, urlunsplit

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

MENDED = "--mended" in sys.argv
PORTS = {"http": 80, "https": 443}
server = MCPServer("link-checker", version="1.0.0")


def is_internal(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return not address.is_global or address.is_multicast


def head(url):
    if url.scheme not in PORTS or not url.hostname:
        raise ToolError("Give an http or https URL.")
    host, port = url.hostname, url.port or PORTS[url.scheme]
    addresses = [entry[4][0] for entry in socket.getaddrinfo(host, port, socket.AF_INET)]
    if any(map(is_internal, addresses if MENDED else [host])):
        raise ToolError("Internal addresses are not allowed.")
    target = quote(urlunsplit(("", "", url.path or "/", url.query, "")), "%/?:@!$&'()*+,;=")
    with closing(http.client.HTTPConnection(host, port)) as link:
        link.sock = socket.create_connection((addresses[0], port), timeout=5)
        if url.scheme == "https":
            link.sock = ssl.create_default_context().wrap_socket(link.sock, server_hostname=host)
        link.request("HEAD", target)
        return link.getresponse().status


@server.tool()
def check_link(url: Annotated[str, Field(max_length=2000)]):
    """Check that a public web page answers. Redirects are reported, not followed."""
    try:
        status = head(urlsplit(url))
    except (OSError, ValueError, http.client.HTTPException):
        raise ToolError("The link could not be reached.") from None
    if status >= 400:
        raise ToolError(f"The link is broken: HTTP {status}.")
    return f"The link answers with HTTP {status}."


@server.tool()
def explain_status(status: Annotated[int, Field(ge=100, le=599)]):
    """Give the meaning of an HTTP status."""
    return http.client.responses.get(status, "Not a standard status")


server.run()
