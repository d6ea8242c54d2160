// Bug: move_book clears the cached listing of the new shelf only; list the old shelf, move a book, and list it again.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const FILE = "books.json";
const shelf = z.enum(["to-read", "reading", "finished"]);
const listings = new Map();
const load = () => JSON.parse(readFileSync(FILE, "utf8"));
const text = (body) => ({ content: [{ type: "text", text: body }] });

function save(books) {
  writeFileSync(`${FILE}.new`, JSON.stringify(books));
  renameSync(`${FILE}.new`, FILE);
}
if (!existsSync(FILE)) {
  save([{ id: 1, title: "Middlemarch", shelf: "reading" }, { id: 2, title: "Kim", shelf: "to-read" }]);
}

const server = new McpServer({ name: "bookshelf", version: "1.0.0" });

server.registerTool("list_shelf", { description: "List the books on a shelf.", inputSchema: { shelf } }, (args) => {
  if (!listings.has(args.shelf)) {
    listings.set(args.shelf, JSON.stringify(load().filter((book) => book.shelf === args.shelf)));
  }
  return text(listings.get(args.shelf));
});

server.registerTool("add_book", {
  description: "Add a book to a shelf. The library holds up to 200.",
  inputSchema: { title: z.string().min(1).max(120), shelf },
}, ({ title, shelf }) => {
  const books = load();
  if (books.length >= 200) throw new Error("The library is full.");
  const book = { id: books.length + 1, title, shelf };
  save([...books, book]);
  listings.delete(shelf);
  return text(JSON.stringify(book));
});

server.registerTool("move_book", {
  description: "Move a book to another shelf.",
  inputSchema: { id: z.int().min(1), shelf },
}, ({ id, shelf }) => {
  const books = load();
  const book = books.find((candidate) => candidate.id === id);
  if (!book) throw new Error(`There is no book ${id}.`);
  if (mended) listings.delete(book.shelf);
  book.shelf = shelf;
  save(books);
  listings.delete(shelf);
  return text(JSON.stringify(book));
});

await server.connect(new StdioServerTransport());
