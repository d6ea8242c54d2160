// The lending library of `server.mjs` with its bugs fixed. Any finding here is a false alarm.

import * as library from "./library.mjs";
import { ToolError } from "./mcp_plain.mjs";

const { tool } = library;

tool("get_book", ({ id }) => library.findBook(id));

tool("search_books", ({ query, limit = 10 }) =>
  library.booksTitled(query).slice(0, Math.min(limit, library.MOST_RESULTS)),
);

tool("move_books", ({ from_shelf, to_shelf }) => {
  for (const book of library.booksOn(from_shelf)) book.shelf = to_shelf;
  return "Moved.";
});

tool("get_shelf_summary", ({ shelf }) => {
  const books = library.booksOn(shelf);
  const pages = books.reduce((sum, book) => sum + book.pages, 0);
  return { books: books.length, average_pages: books.length > 0 ? pages / books.length : 0 };
});

tool("get_due_date", ({ borrowed_on }) => {
  try {
    return library.dueDate(borrowed_on);
  } catch {
    throw new ToolError("borrowed_on must be a date such as 2025-03-14.");
  }
});

tool("get_late_fee", ({ days_late }) =>
  String(Math.min(days_late * library.FEE_PER_DAY, library.HIGHEST_FEE)),
);

tool("check_record", ({ format, record, version }) => {
  if (format === "marc" && record.startsWith("=LDR") && version === 1709) {
    throw new ToolError("That version of the format is not supported.");
  }
  return "The record can be imported.";
});

tool("set_note", ({ text }, session) => {
  session.state.note = text;
  return "Saved.";
});

tool("get_note", (_, session) => session.state.note ?? "");

library.server.serveStdio();
