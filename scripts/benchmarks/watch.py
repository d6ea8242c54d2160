"""Follows a running `wallfacer fuzz` from the outside."""

import contextlib
from pathlib import Path

import rig


def descendants(process: int) -> list[int]:
    children: list[int] = []
    # It may end at any moment.
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{process}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return [found for child in children for found in (child, *descendants(child))]


def own_memory_megabytes(process: int) -> float:
    """The proportional set size of wallfacer's own processes, without the server's."""
    kilobytes, binary = 0, Path(rig.BINARY).resolve()
    for member in (process, *descendants(process)):
        with contextlib.suppress(OSError, IndexError):
            if Path(f"/proc/{member}/exe").resolve() == binary:
                rollup = Path(f"/proc/{member}/smaps_rollup").read_text()
                kilobytes += int(rollup.split("Pss:")[1].split()[0])
    return kilobytes / 1024
