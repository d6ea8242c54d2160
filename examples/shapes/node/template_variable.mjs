// Bug: the page variable is decoded and joined to the directory; handbook://pages/..%2Fnotes.txt reads outside it.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { McpError } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const RESOURCE_NOT_FOUND = -32002;
const ROOT = path.resolve("handbook");
const pages = () => readdirSync(ROOT).map((name) => ({ name, uri: `handbook://pages/${encodeURIComponent(name)}` }));
const read = (name) => readFileSync(path.join(ROOT, name), "utf8");
const links = (found) => ({ content: [{ type: "text", text: JSON.stringify(found) }] });

mkdirSync(ROOT, { recursive: true });
writeFileSync(path.join(ROOT, "holidays.md"), "# Holidays\n\nEveryone has 28 days a year.\n");
writeFileSync(path.join(ROOT, "travel costs.md"), "# Travel costs\n\nKeep your receipts.\n");

const server = new McpServer({ name: "staff-handbook", version: "1.0.0" });

const template = new ResourceTemplate("handbook://pages/{page}", { list: () => ({ resources: pages() }) });
server.registerResource("page", template, {
  description: "A page of the staff handbook.",
  mimeType: "text/markdown",
}, (uri, { page }) => {
  const notFound = new McpError(RESOURCE_NOT_FOUND, "The handbook has no such page");
  if (mended && !pages().some((known) => known.uri === uri.href)) throw notFound;
  try {
    return { contents: [{ uri: uri.href, mimeType: "text/markdown", text: read(decodeURIComponent(page)) }] };
  } catch {
    throw notFound;
  }
});

server.registerTool("list_pages", { description: "List the handbook's pages." }, () => links(pages()));

server.registerTool("search_pages", {
  description: "Find the pages that mention a word.",
  inputSchema: { word: z.string().min(1).max(100) },
}, ({ word }) => links(pages().filter(({ name }) => read(name).toLowerCase().includes(word.toLowerCase()))));

await server.connect(new StdioServerTransport());
