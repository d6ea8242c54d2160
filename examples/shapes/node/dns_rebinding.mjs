// Bug: the server listens on loopback but never looks at Host or Origin; a POST to /mcp with foreign ones is served.
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const PORT = 38080;
const hosts = [`127.0.0.1:${PORT}`, `localhost:${PORT}`];
const lights = { kitchen: 80, hall: 0, study: 45 };
const text = (body) => ({ content: [{ type: "text", text: body }] });

function isLocal({ host, origin }) {
  return hosts.includes(host) && (origin === undefined || hosts.some((known) => origin === `http://${known}`));
}

function build() {
  const server = new McpServer({ name: "home-lights", version: "1.0.0" });
  server.registerTool("get_lights", { description: "Show each room's brightness." }, () =>
    text(JSON.stringify(lights)));
  server.registerTool("set_brightness", {
    description: "Set a room's brightness, in percent.",
    inputSchema: { room: z.enum(Object.keys(lights)), percent: z.int().min(0).max(100) },
  }, ({ room, percent }) => {
    lights[room] = percent;
    return text(`The ${room} is at ${percent}%.`);
  });
  return server;
}

createServer(async (request, response) => {
  if (mended && !isLocal(request.headers)) return response.writeHead(403).end();
  if (request.url.split("?")[0] !== "/mcp") return response.writeHead(404).end();
  if (request.method !== "POST") return response.writeHead(405, { Allow: "POST" }).end();
  const server = build();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined, enableJsonResponse: true });
  response.on("close", () => server.close());
  try {
    await server.connect(transport);
    await transport.handleRequest(request, response);
  } catch {
    if (!response.headersSent) response.writeHead(500);
    response.end();
  }
}).listen(PORT, "127.0.0.1");
