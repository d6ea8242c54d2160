"""Waits for a debugger, before the first of the server's own code runs."""

import functools
import importlib
import os
import socket
import sys

import wallfacer_runtime as runtime


@functools.cache
def await_debugger() -> None:
    try:
        debugpy = importlib.import_module("debugpy")
    except ImportError:
        message = f"debugpy is missing. Install it for the server's Python, {sys.executable}\n"
        os.write(2, message.encode(errors="replace"))
        os._exit(1)
    address = ("127.0.0.1", runtime.debugger_port())
    try:
        socket.create_server(address).close()
    except OSError:
        return  # Another process of the server has the port.
    debugpy.configure(subProcess=False)
    # An adapter in a process of its own would need further ports.
    debugpy.listen(address, in_process_debug_adapter=True)
    debugpy.wait_for_client()
