// Bug: list_invoices resumes after the last date alone, so it skips invoices that share a date across a page break.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const customers = ["Alder Joinery", "Birch Dental", "Cedar Books", "Damson Catering"];
const invoices = Array.from({ length: 47 }, (_, i) => ({
  id: `INV-${1001 + i}`,
  issued: `2025-03-${String(1 + Math.floor(i / 3)).padStart(2, "0")}`,
  customer: customers[i % customers.length],
  totalCents: 4500 + i * 1275,
}));
const json = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
const position = (invoice) => (mended ? `${invoice.issued}/${invoice.id}` : invoice.issued);
const cursorAt = (invoice) => Buffer.from(position(invoice)).toString("base64url");

const server = new McpServer({ name: "invoices", version: "1.0.0" });

server.registerTool("list_invoices", {
  description: "List invoices, oldest first.",
  inputSchema: {
    pageSize: z.int().min(1).max(50).default(10),
    after: z.string().optional().describe("The endCursor of the previous page"),
  },
}, ({ pageSize, after }) => {
  const last = invoices.find((invoice) => cursorAt(invoice) === after);
  if (after && !last) throw new Error("That cursor is not valid.");
  const rest = last ? invoices.filter((invoice) => position(invoice) > position(last)) : invoices;
  const page = rest.slice(0, pageSize);
  const hasNextPage = rest.length > pageSize;
  return json({ invoices: page, pageInfo: { hasNextPage, endCursor: hasNextPage ? cursorAt(page.at(-1)) : null } });
});

server.registerTool("get_invoice", {
  description: "Fetch one invoice.",
  inputSchema: { id: z.string() },
}, ({ id }) => {
  const invoice = invoices.find((candidate) => candidate.id === id);
  if (!invoice) throw new Error("No invoice has that id.");
  return json(invoice);
});

await server.connect(new StdioServerTransport());
