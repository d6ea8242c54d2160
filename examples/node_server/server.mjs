// A lending library with eight planted bugs. `correct_server.mjs` is the same without them.
//
// It is harmless even unconfined: all it writes is one small file in the temp directory.

import { constants, existsSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import * as library from "./library.mjs";
import { Raw, ToolError } from "./mcp_plain.mjs";

const { tool } = library;
const NOTE_FILE = join(tmpdir(), `lending-library-note-${process.getuid()}`);

// Bug (use-after-delete): deleting a book does not clear this cache.
const bookCache = new Map();

tool("get_book", ({ id }) => {
  if (!bookCache.has(id)) bookCache.set(id, library.findBook(id));
  return bookCache.get(id);
});

tool("search_books", ({ query, limit = 10 }) => {
  // Bug (stdout-noise): stdout belongs to the protocol.
  if (limit > library.MOST_RESULTS) console.log("warning: limit is too high, lowering it");
  return library.booksTitled(query).slice(0, Math.min(limit, library.MOST_RESULTS));
});

tool("move_books", ({ from_shelf, to_shelf }) => {
  return new Promise((resolve) => {
    // Bug (hang): this early return leaves the promise pending for ever.
    if (from_shelf === to_shelf) return;
    for (const book of library.booksOn(from_shelf)) book.shelf = to_shelf;
    resolve("Moved.");
  });
});

tool("get_shelf_summary", ({ shelf }) => {
  const books = library.booksOn(shelf);
  const pages = books.reduce((sum, book) => sum + book.pages, 0);
  // Bug (output-schema): an empty shelf gives NaN, which JSON writes as null.
  return { books: books.length, average_pages: pages / books.length };
});

tool("get_due_date", ({ borrowed_on }) => {
  try {
    return library.dueDate(borrowed_on);
  } catch (error) {
    // Bug (error-leak): the client gets our stack trace.
    throw new ToolError(error.stack);
  }
});

tool("get_late_fee", ({ days_late }) => {
  const fee = days_late * library.FEE_PER_DAY;
  // Bug (protocol): at the cap, `text` is a number.
  const text = fee < library.HIGHEST_FEE ? String(fee) : library.HIGHEST_FEE;
  return new Raw({ content: [{ type: "text", text }] });
});

tool("check_record", ({ format, record, version }) => {
  if (format === "marc") {
    if (record.startsWith("=LDR")) {
      // Bug (crash): behind three conditions that blind fuzzing does not guess.
      if (version === 1709) process.exit(70);
    }
  }
  return "The record can be imported.";
});

tool("set_note", ({ text }) => {
  const flag = constants.O_WRONLY | constants.O_CREAT | constants.O_TRUNC | constants.O_NOFOLLOW;
  // Bug (session-leak): every session shares this file.
  writeFileSync(NOTE_FILE, text, { flag, mode: 0o600 });
  return "Saved.";
});

tool("get_note", () => (existsSync(NOTE_FILE) ? readFileSync(NOTE_FILE, "utf8") : ""));

library.server.serveStdio();
