// Bug: write_card joins the postscript to the design before it is evaluated; "${6*7}" comes out as 42.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const designs = {
  birthday: "Dear ${recipient},\n\nMany happy returns of the day!\n\n${sender}",
  thanks: "Dear ${recipient},\n\nThank you for everything.\n\n${sender}",
  farewell: "Dear ${recipient},\n\nWe will miss you.\n\n${sender}",
};
const text = (body) => ({ content: [{ type: "text", text: body }] });

function fill(design, fields) {
  return new Function(...Object.keys(fields), `return \`${design}\`;`)(...Object.values(fields));
}

const server = new McpServer({ name: "greeting-cards", version: "1.0.0" });

server.registerTool("list_occasions", { description: "List the occasions that have a card." }, () =>
  text(Object.keys(designs).join(", ")));

server.registerTool("write_card", {
  description: "Write the text of a greeting card.",
  inputSchema: {
    occasion: z.enum(Object.keys(designs)),
    recipient: z.string().min(1).max(80),
    sender: z.string().min(1).max(80),
    postscript: z.string().max(400).optional().describe("A personal line for the bottom of the card"),
  },
}, ({ occasion, postscript, ...names }) => {
  const ending = postscript ? `\n\nP.S. ${postscript}` : "";
  return text(mended ? fill(designs[occasion], names) + ending : fill(designs[occasion] + ending, names));
});

await server.connect(new StdioServerTransport());
