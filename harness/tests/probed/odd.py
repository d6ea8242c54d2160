"""Prints whatever instrumentation could disturb."""

from __future__ import annotations

import inspect
import sys
import traceback
import typing

print(__doc__, __name__, __file__, __spec__ and __spec__.name, __package__)
print(sorted(globals()), sys.argv, sys.path)


class Noisy(dict):
    """Tells when it is touched."""

    def __eq__(self, other):
        print("compared")
        return False

    def __iter__(self):
        print("iterated")
        return super().__iter__()

    def __bool__(self):
        print("tested")
        return True

    def __del__(self):
        if self is not None:
            print("finalized")


def noted(value):
    print("evaluated", value)
    return value


def documented(key: typing.Literal["a"] = "a") -> dict[str, int]:
    """A docstring."""
    found = {"a": 1}[key]
    return locals()


def counting():
    try:
        yield 1 < noted(2) < noted(0) < noted(9)
    finally:
        print("closed")


def failing(value):
    return (
        value,
        value < "text",
    )


survivor = Noisy(a=1)
print(survivor == 1, "a" in survivor, survivor["a"], bool(survivor and noted(0)) or noted(1))
print(documented(), documented.__doc__, documented.__annotations__, inspect.getsource(documented))
print(next(counting()), [number for number in range(5) if number % 2 if number > 1])
try:
    failing(1)
except TypeError as error:
    print("".join(traceback.format_exception(error)))
