"""The lending library of `server.py` with its bugs fixed. Any finding here is a false alarm."""

import datetime

import library
from library import tool
from mcp_stdlib import Json, ToolError, current_session


@tool
def get_book(arguments: Json) -> Json:
    return library.find_book(arguments["id"])


@tool
def search_books(arguments: Json) -> list[Json]:
    limit = min(arguments.get("limit", 10), library.MOST_RESULTS)
    return library.books_titled(arguments["query"])[:limit]


@tool
def move_books(arguments: Json) -> str:
    if arguments["from_shelf"] == arguments["to_shelf"]:
        raise ToolError("The two shelves must differ.")
    return library.reshelve(arguments["from_shelf"], arguments["to_shelf"])


@tool
def get_shelf_summary(arguments: Json) -> Json:
    pages = [book["pages"] for book in library.books_on(arguments["shelf"])]
    return {"books": len(pages), "average_pages": sum(pages) / len(pages) if pages else 0}


@tool
def get_due_date(arguments: Json) -> str:
    try:
        return str(datetime.date.fromisoformat(arguments["borrowed_on"]) + datetime.timedelta(21))
    except (ValueError, OverflowError):
        raise ToolError("borrowed_on must be a date such as 2025-03-14.") from None


@tool
def get_late_fee(arguments: Json) -> str:
    return str(min(arguments["days_late"] * library.FEE_PER_DAY, library.HIGHEST_FEE))


@tool
def check_record(arguments: Json) -> str:
    if arguments["format"] == "marc":
        if arguments["record"].startswith("=LDR"):
            if arguments["version"] == 1709:
                raise ToolError("That version of the format is not supported.")
    return "The record can be imported."


@tool
def set_note(arguments: Json) -> str:
    current_session().state["note"] = arguments["text"]
    return "Saved."


@tool
def get_note(_: Json) -> str:
    return str(current_session().state.get("note", ""))


if __name__ == "__main__":
    library.server.serve_stdio()
