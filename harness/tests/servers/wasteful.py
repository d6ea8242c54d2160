"""Tools that leak, are slow or compile their argument, each beside a twin that does not."""

import os
import re

from mcp_stdlib import Server, object_schema

server = Server("wasteful", "1")
TEXT = object_schema(text={"type": "string"})


@server.tool()
def get_size(_):
    return str(os.fstat(os.open(__file__, os.O_RDONLY)).st_size)


@server.tool()
def get_size_tidily(_):
    with open(__file__) as file:
        return str(len(file.read()))


@server.tool(TEXT)
def check_code(arguments):
    return str(bool(re.match(r"code:(7+-?)+$", arguments["text"])))


@server.tool(TEXT)
def count_word(arguments):
    return str(re.subn(arguments["text"], "", "one two")[1])


@server.tool(TEXT)
def count_word_plainly(arguments):
    return str(re.subn(re.escape(arguments["text"]), "", "one two")[1])


server.serve_stdio()
