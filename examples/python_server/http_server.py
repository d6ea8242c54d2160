"""The lending library of `server.py` over HTTP, with the same planted bugs."""

import importlib

import library
from mcp_http import Listener, argument_parser

if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--correct", action="store_true", help="serve correct_server.py instead")
    options = parser.parse_args()
    importlib.import_module("correct_server" if options.correct else "server")
    Listener(library.server, options.port).serve_forever()
