// Bug: saving does not truncate packing.json, so after remove_item the tail of the old text follows the new JSON.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const FILE = "packing.json";
const text = (body) => ({ content: [{ type: "text", text: body }] });

if (!existsSync(FILE)) {
  const items = [{ id: 1, label: "Passport", count: 1 }, { id: 2, label: "Socks", count: 5 }];
  writeFileSync(FILE, JSON.stringify({ nextId: 3, items }, null, 2));
}
const list = JSON.parse(readFileSync(FILE, "utf8"));

function save() {
  const body = JSON.stringify(list, null, 2);
  if (mended) {
    writeFileSync(`${FILE}.new`, body);
    renameSync(`${FILE}.new`, FILE);
  } else {
    writeFileSync(FILE, body, { flag: "r+" });
  }
}

const server = new McpServer({ name: "packing-list", version: "1.0.0" });

server.registerTool("list_items", { description: "Show the packing list." }, () => text(JSON.stringify(list.items)));

server.registerTool("add_item", {
  description: "Put an item on the list, which holds up to 100.",
  inputSchema: { label: z.string().min(1).max(80), count: z.int().min(1).max(99).default(1) },
}, ({ label, count }) => {
  if (list.items.length >= 100) throw new Error("The list is full.");
  const item = { id: list.nextId++, label, count };
  list.items.push(item);
  save();
  return text(JSON.stringify(item));
});

server.registerTool("remove_item", {
  description: "Take an item off the list.",
  inputSchema: { id: z.int().min(1) },
}, ({ id }) => {
  const index = list.items.findIndex((item) => item.id === id);
  if (index < 0) throw new Error(`There is no item ${id}.`);
  list.items.splice(index, 1);
  save();
  return text(`Removed item ${id}.`);
});

await server.connect(new StdioServerTransport());
