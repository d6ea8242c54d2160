"""Stands in for an SDK: runs the function that a line names, and replies even if it raises."""

import sys


def call(function, argument):
    return function(argument)


def serve(functions):
    for line in sys.stdin:
        name, argument = line.split()
        try:
            reply = functions[name](argument)
        except Exception as error:
            reply = error
        print(repr(reply), flush=True)
