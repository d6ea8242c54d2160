// Bug: close_incident stores closedAt as an HTTP date, though the output schema declares the format date-time.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const timestamp = z.string().meta({ format: "date-time" });
const Incident = z.object({ id: z.int(), summary: z.string(), openedAt: timestamp, closedAt: timestamp.optional() });
const incidents = [{ id: 1, summary: "Lift 2 is stuck", openedAt: "2025-02-03T08:15:00Z" }];
const reply = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: value });

function find(id) {
  if (!incidents[id - 1]) throw new Error(`There is no incident ${id}.`);
  return incidents[id - 1];
}

const server = new McpServer({ name: "facilities", version: "1.0.0" });

server.registerTool("open_incident", {
  description: "Report a fault in the building.",
  inputSchema: { summary: z.string().min(1).max(300) },
  outputSchema: Incident,
}, ({ summary }) => {
  const incident = { id: incidents.length + 1, summary, openedAt: new Date().toISOString() };
  incidents.push(incident);
  return reply({ ...incident });
});

server.registerTool("get_incident", {
  description: "Fetch an incident.",
  inputSchema: { id: z.int().min(1) },
  outputSchema: Incident,
}, ({ id }) => reply({ ...find(id) }));

server.registerTool("close_incident", {
  description: "Mark an incident as dealt with.",
  inputSchema: { id: z.int().min(1) },
  outputSchema: Incident,
}, ({ id }) => {
  const incident = find(id);
  incident.closedAt ??= mended ? new Date().toISOString() : new Date().toUTCString();
  return reply({ ...incident });
});

await server.connect(new StdioServerTransport());
