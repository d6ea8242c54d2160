// Bug: preview_table stops reading early and never closes its stream; each call leaves one more descriptor open.
import { once } from "node:events";
import { createReadStream, existsSync, statSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const tables = ["rainfall", "sunshine"];
const text = (body) => ({ content: [{ type: "text", text: body }] });

for (const table of tables) {
  const rows = Array.from({ length: 30000 }, (_, i) => `${i + 1},station-${i % 40},${(i * table.length) % 97}\n`);
  if (!existsSync(`${table}.csv`)) writeFileSync(`${table}.csv`, `reading,station,value\n${rows.join("")}`);
}

const server = new McpServer({ name: "weather-tables", version: "1.0.0" });

server.registerTool("list_tables", { description: "List the tables and their sizes." }, () =>
  text(tables.map((table) => `${table}: ${statSync(`${table}.csv`).size} bytes`).join("\n")));

server.registerTool("preview_table", {
  description: "Show the header and the first rows of a table as CSV.",
  inputSchema: { table: z.enum(tables), rows: z.int().min(1).max(50).default(5) },
}, async ({ table, rows }) => {
  const input = createReadStream(`${table}.csv`);
  const reader = createInterface({ input });
  const lines = [];
  for await (const line of reader) {
    if (lines.push(line) > rows) break;
  }
  reader.close();
  if (mended && !input.closed) await once(input.destroy(), "close");
  return text(lines.join("\n"));
});

await server.connect(new StdioServerTransport());
