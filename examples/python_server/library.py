"""What the demo and its correct twin share: a lending library's data, its tool
declarations, and the handlers that have no bug in either."""

import itertools
import threading

from mcp_stdlib import Handler, Json, Server, ToolError, object_schema

SHELVES = range(1, 13)
MOST_BOOKS = 200
MOST_RESULTS = 50
FEE_PER_DAY = 25
HIGHEST_FEE = 2000

server = Server("lending-library")
books: dict[str, Json] = {
    "book-1": {"id": "book-1", "title": "Middlemarch", "pages": 880, "shelf": 1},
    "book-2": {"id": "book-2", "title": "Frankenstein", "pages": 280, "shelf": 2},
}
book_numbers = itertools.count(len(books) + 1)
shelf_locks = {shelf: threading.Lock() for shelf in SHELVES}

TEXT = {"type": "string", "maxLength": 200}
COUNT = {"type": "integer", "minimum": 0, "maximum": 10_000}
SHELF = {"type": "integer", "minimum": SHELVES[0], "maximum": SHELVES[-1]}
BOOK = object_schema(id=TEXT, title=TEXT, pages=COUNT, shelf=SHELF)
READS = {"readOnlyHint": True}

TOOLS: dict[str, Json] = {
    "create_book": {
        "description": "Add a book to the catalog.",
        "schema": object_schema(title=TEXT, pages=COUNT, shelf=SHELF),
        "output_schema": BOOK,
    },
    "get_book": {
        "description": "Look up a book by its id.",
        "schema": object_schema(id=TEXT),
        "output_schema": BOOK,
        "annotations": READS,
    },
    "delete_book": {
        "description": "Remove a book from the catalog.",
        "schema": object_schema(id=TEXT),
        "annotations": {"destructiveHint": True},
    },
    "search_books": {
        "description": "Find books by a part of their title.",
        "schema": object_schema(["limit"], query=TEXT, limit=COUNT),
        "annotations": READS,
    },
    "move_books": {
        "description": "Move every book on one shelf to another.",
        "schema": object_schema(from_shelf=SHELF, to_shelf=SHELF),
    },
    "get_shelf_summary": {
        "description": "Count the books on a shelf and give their average length.",
        "schema": object_schema(shelf=SHELF),
        "output_schema": object_schema(books=COUNT, average_pages={"type": "number"}),
        "annotations": READS,
    },
    "get_due_date": {
        "description": "Say when a loan of three weeks ends.",
        "schema": object_schema(borrowed_on=TEXT | {"examples": ["2025-03-14"]}),
        "annotations": READS,
    },
    "get_late_fee": {
        "description": "Give the fee in cents for a late return.",
        "schema": object_schema(days_late=COUNT),
        "annotations": READS,
    },
    "check_record": {
        "description": "Check a catalog record from another library before it is imported.",
        "schema": object_schema(format=TEXT, record=TEXT, version=COUNT),
        "annotations": READS,
    },
    "set_note": {
        "description": "Keep a note. It is private to this session.",
        "schema": object_schema(text=TEXT),
    },
    "get_note": {
        "description": "Read the note. It is private to this session.",
        "annotations": READS,
    },
}


def tool(handler: Handler) -> Handler:
    """Offers `handler` under the declaration that has its name."""
    return server.tool(**TOOLS[handler.__name__])(handler)


def find_book(book_id: str) -> Json:
    if book_id not in books:
        raise ToolError("There is no book with that id.")
    return books[book_id]


def books_on(shelf: int) -> list[Json]:
    return [book for book in books.values() if book["shelf"] == shelf]


def books_titled(query: str) -> list[Json]:
    return [book for book in books.values() if query.lower() in book["title"].lower()]


def reshelve(source: int, destination: int) -> str:
    with shelf_locks[source], shelf_locks[destination]:
        for book in books_on(source):
            book["shelf"] = destination
    return "Moved."


@tool
def create_book(arguments: Json) -> Json:
    if len(books) >= MOST_BOOKS:
        raise ToolError("The library is full.")
    book = {"id": f"book-{next(book_numbers)}"}
    book |= {key: arguments[key] for key in ("title", "pages", "shelf")}
    books[book["id"]] = book
    return book


@tool
def delete_book(arguments: Json) -> str:
    del books[find_book(arguments["id"])["id"]]
    return "Deleted."


@server.resource("library://hours")
def opening_hours(_: Json) -> str:
    """When the library is open."""
    return "Monday to Saturday, 9:00 to 18:00"


@server.resource("library://books/{id}")
def book_title(variables: Json) -> str:
    """The title of a book."""
    return str(find_book(variables["id"])["title"])


@server.prompt("topic")
def recommend(arguments: Json) -> str:
    """Ask for a book on a topic."""
    return f"Recommend a book from the catalog about {arguments['topic']}."
