// Bug: reserve_handle checks with a pattern that backtracks exponentially; try 30 letters followed by "!".
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const HANDLE = mended ? /^[a-z0-9]+(?:[._-][a-z0-9]+)*$/ : /^(?:[a-z0-9]+[._-]?)*[a-z0-9]$/;
const reserved = new Set(["admin", "help.desk"]);
const json = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
const handle = z.string().min(1).max(64).describe("Lower-case letters and digits, joined by '.', '_' or '-'");

const server = new McpServer({ name: "handles", version: "1.0.0" });

server.registerTool("reserve_handle", {
  description: "Reserve a forum handle.",
  inputSchema: { handle },
}, ({ handle }) => {
  if (!HANDLE.test(handle)) throw new Error("A handle is lower-case letters and digits, joined by '.', '_' or '-'.");
  if (reserved.has(handle)) throw new Error("That handle is taken.");
  reserved.add(handle);
  return json({ handle, reserved: true });
});

server.registerTool("check_handle", {
  description: "Say whether a handle is reserved.",
  inputSchema: { handle },
}, ({ handle }) => json({ handle, reserved: reserved.has(handle) }));

server.registerTool("release_handle", {
  description: "Give up a reserved handle.",
  inputSchema: { handle },
}, ({ handle }) => {
  if (!reserved.delete(handle)) throw new Error("That handle is not reserved.");
  return json({ handle, reserved: false });
});

await server.connect(new StdioServerTransport());
