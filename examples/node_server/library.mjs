// What the demo and its correct twin share: a lending library's data, its tool declarations,
// and the handlers that have no bug in either.

import { Server, ToolError, objectSchema } from "./mcp_plain.mjs";

const MOST_BOOKS = 200;
const LOAN_MILLISECONDS = 21 * 24 * 60 * 60 * 1000;
export const MOST_RESULTS = 50;
export const FEE_PER_DAY = 25;
export const HIGHEST_FEE = 2000;

export const server = new Server("lending-library");
const books = new Map([
  ["book-1", { id: "book-1", title: "Middlemarch", pages: 880, shelf: 1 }],
  ["book-2", { id: "book-2", title: "Frankenstein", pages: 280, shelf: 2 }],
]);
let lastBookNumber = books.size;

const TEXT = { type: "string", maxLength: 200 };
const COUNT = { type: "integer", minimum: 0, maximum: 10_000 };
const SHELF = { type: "integer", minimum: 1, maximum: 12 };
const BOOK = objectSchema({ id: TEXT, title: TEXT, pages: COUNT, shelf: SHELF });
const READS = { readOnlyHint: true };

const TOOLS = {
  create_book: {
    description: "Add a book to the catalog.",
    inputSchema: objectSchema({ title: TEXT, pages: COUNT, shelf: SHELF }),
    outputSchema: BOOK,
  },
  get_book: {
    description: "Look up a book by its id.",
    inputSchema: objectSchema({ id: TEXT }),
    outputSchema: BOOK,
    annotations: READS,
  },
  delete_book: {
    description: "Remove a book from the catalog.",
    inputSchema: objectSchema({ id: TEXT }),
    annotations: { destructiveHint: true },
  },
  search_books: {
    description: "Find books by a part of their title.",
    inputSchema: objectSchema({ query: TEXT, limit: COUNT }, ["limit"]),
    annotations: READS,
  },
  move_books: {
    description: "Move every book on one shelf to another.",
    inputSchema: objectSchema({ from_shelf: SHELF, to_shelf: SHELF }),
  },
  get_shelf_summary: {
    description: "Count the books on a shelf and give their average length.",
    inputSchema: objectSchema({ shelf: SHELF }),
    outputSchema: objectSchema({ books: COUNT, average_pages: { type: "number" } }),
    annotations: READS,
  },
  get_due_date: {
    description: "Say when a loan of three weeks ends.",
    inputSchema: objectSchema({ borrowed_on: { ...TEXT, examples: ["2025-03-14"] } }),
    annotations: READS,
  },
  get_late_fee: {
    description: "Give the fee in cents for a late return.",
    inputSchema: objectSchema({ days_late: COUNT }),
    annotations: READS,
  },
  check_record: {
    description: "Check a catalog record from another library before it is imported.",
    inputSchema: objectSchema({ format: TEXT, record: TEXT, version: COUNT }),
    annotations: READS,
  },
  set_note: {
    description: "Keep a note. It is private to this session.",
    inputSchema: objectSchema({ text: TEXT }),
  },
  get_note: {
    description: "Read the note. It is private to this session.",
    annotations: READS,
  },
};

/** Offers `handler` under the declaration with this name. */
export function tool(name, handler) {
  server.tool(name, TOOLS[name], handler);
}

export function findBook(id) {
  if (!books.has(id)) throw new ToolError("There is no book with that id.");
  return books.get(id);
}

export function booksOn(shelf) {
  return [...books.values()].filter((book) => book.shelf === shelf);
}

export function booksTitled(query) {
  return [...books.values()].filter(({ title }) => title.toLowerCase().includes(query.toLowerCase()));
}

/** Throws a `RangeError` when `borrowedOn` is not a date. */
export function dueDate(borrowedOn) {
  return new Date(Date.parse(borrowedOn) + LOAN_MILLISECONDS).toISOString().split("T")[0];
}

tool("create_book", ({ title, pages, shelf }) => {
  if (books.size >= MOST_BOOKS) throw new ToolError("The library is full.");
  const book = { id: `book-${++lastBookNumber}`, title, pages, shelf };
  books.set(book.id, book);
  return book;
});

tool("delete_book", ({ id }) => {
  books.delete(findBook(id).id);
  return "Deleted.";
});

server.resource("opening_hours", "library://hours", () => "Monday to Saturday, 9:00 to 18:00");
server.resource("book_title", "library://books/{id}", ({ id }) => findBook(id).title);
server.prompt("recommend", ["topic"], ({ topic }) => `Recommend a book about ${topic}.`);
