// One stateless transport for every client, which the TypeScript SDK allowed before 1.26.
import { createServer } from "node:http";
import { setTimeout as pause } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const shared = new StreamableHTTPServerTransport({});
const server = new McpServer({ name: "shared-transport", version: "1" });
server.registerTool("repeat", { inputSchema: { message: z.string() } }, ({ message }) =>
  pause(500, { content: [{ type: "text", text: message }] }),
);
await server.connect(shared);

createServer(async (request, response) => {
  try {
    await shared.handleRequest(request, response);
  } catch {
    response.writeHead(500).end();
  }
}).listen(Number(process.argv[2]), "127.0.0.1");
