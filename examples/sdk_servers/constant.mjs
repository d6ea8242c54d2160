// A server on the 1.x TypeScript SDK whose tools always say "ok". TOOLS sets how many there are.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "constant", version: "1" });
for (let number = 0; number < Number(process.env.TOOLS ?? 1); number++) {
  server.registerTool(`tool_${number}`, { inputSchema: { text: z.string() } }, () => ({
    content: [{ type: "text", text: "ok" }],
  }));
}
await server.connect(new StdioServerTransport());
