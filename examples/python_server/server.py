"""A lending library with eight planted bugs. `correct_server.py` is the same without them.

It is harmless even unconfined: all it writes is one small file in the temp directory.
"""

import datetime
import functools
import os
import tempfile
import traceback
from pathlib import Path

import library
from library import tool
from mcp_stdlib import Json, Raw, ToolError

NOTE_FILE = Path(tempfile.gettempdir(), f"lending-library-note-{os.getuid()}")

# Bug (use-after-delete): deleting a book does not clear this cache.
find_book_cached = functools.cache(library.find_book)


@tool
def get_book(arguments: Json) -> Json:
    return find_book_cached(arguments["id"])


@tool
def search_books(arguments: Json) -> list[Json]:
    limit = arguments.get("limit", 10)
    if limit > library.MOST_RESULTS:
        # Bug (stdout-noise): stdout belongs to the protocol.
        print("warning: limit is too high, lowering it")
        limit = library.MOST_RESULTS
    return library.books_titled(arguments["query"])[:limit]


@tool
def move_books(arguments: Json) -> str:
    # Bug (hang): a move from a shelf to itself takes the same lock twice.
    return library.reshelve(arguments["from_shelf"], arguments["to_shelf"])


@tool
def get_shelf_summary(arguments: Json) -> Json:
    pages = [book["pages"] for book in library.books_on(arguments["shelf"])]
    # Bug (output-schema): the schema promises a number, also for an empty shelf.
    return {"books": len(pages), "average_pages": sum(pages) / len(pages) if pages else None}


@tool
def get_due_date(arguments: Json) -> str:
    try:
        return str(datetime.date.fromisoformat(arguments["borrowed_on"]) + datetime.timedelta(21))
    except (ValueError, OverflowError):
        # Bug (error-leak): the client gets our stack trace.
        raise ToolError(traceback.format_exc()) from None


@tool
def get_late_fee(arguments: Json) -> Raw:
    fee = arguments["days_late"] * library.FEE_PER_DAY
    # Bug (protocol): at the cap, `text` is a number.
    text = str(fee) if fee < library.HIGHEST_FEE else library.HIGHEST_FEE
    return Raw({"content": [{"type": "text", "text": text}]})


@tool
def check_record(arguments: Json) -> str:
    if arguments["format"] == "marc":
        if arguments["record"].startswith("=LDR"):
            if arguments["version"] == 1709:
                # Bug (crash): behind three conditions that blind fuzzing does not guess.
                os._exit(70)
    return "The record can be imported."


@tool
def set_note(arguments: Json) -> str:
    # Bug (session-leak): every session shares this file.
    descriptor = os.open(NOTE_FILE, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600)
    with open(descriptor, "wb") as file:
        file.write(arguments["text"].encode(errors="replace"))
    return "Saved."


@tool
def get_note(_: Json) -> str:
    return NOTE_FILE.read_bytes().decode() if NOTE_FILE.exists() else ""


if __name__ == "__main__":
    library.server.serve_stdio()
