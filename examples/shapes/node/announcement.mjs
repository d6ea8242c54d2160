// Bug: save_snippet adds to the resource list without notifications/resources/list_changed, which is declared.
import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { McpError } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const RESOURCE_NOT_FOUND = -32002;
const snippets = new Map([["1", { title: "Sign-off", body: "Kind regards" }]]);
let nextId = 2;
const text = (body) => ({ content: [{ type: "text", text: body }] });
const list = () => ({ resources: [...snippets].map(([id, { title }]) => ({ uri: `snippet://${id}`, name: title })) });

const server = new McpServer({ name: "snippets", version: "1.0.0" }, {
  capabilities: { resources: { listChanged: true } },
});

server.registerResource("snippet", new ResourceTemplate("snippet://{id}", { list }), {
  description: "A saved piece of text.",
  mimeType: "text/plain",
}, (uri, { id }) => {
  if (!snippets.has(id)) throw new McpError(RESOURCE_NOT_FOUND, "There is no such snippet");
  return { contents: [{ uri: uri.href, mimeType: "text/plain", text: snippets.get(id).body }] };
});

server.registerTool("save_snippet", {
  description: "Save a piece of text for reuse. Up to 100 are kept.",
  inputSchema: { title: z.string().min(1).max(80), body: z.string().max(5000) },
}, async ({ title, body }) => {
  if (snippets.size >= 100) throw new Error("There is no room for more snippets.");
  const id = String(nextId++);
  snippets.set(id, { title, body });
  if (mended) await server.server.sendResourceListChanged();
  return text(JSON.stringify({ id, uri: `snippet://${id}` }));
});

server.registerTool("delete_snippet", {
  description: "Delete a snippet.",
  inputSchema: { id: z.string() },
}, async ({ id }) => {
  if (!snippets.delete(id)) throw new Error("There is no such snippet.");
  await server.server.sendResourceListChanged();
  return text(`Deleted snippet ${id}.`);
});

await server.connect(new StdioServerTransport());
