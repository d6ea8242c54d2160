// Bug: assemble_contract joins each listed clause to its directory unchecked; ["../notes"] reads notes.md outside it.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const ROOT = path.resolve("clauses");
const text = (body) => ({ content: [{ type: "text", text: body }] });
const names = () => readdirSync(ROOT).filter((file) => file.endsWith(".md")).map((file) => file.slice(0, -3));

mkdirSync(ROOT, { recursive: true });
writeFileSync(path.join(ROOT, "payment.md"), "Invoices are due within 30 days.\n");
writeFileSync(path.join(ROOT, "notice.md"), "Either party may end this agreement with a month's notice.\n");
writeFileSync(path.join(ROOT, "warranty.md"), "Faults are repaired free of charge for a year.\n");

function readClause(name) {
  if (mended && !names().includes(name)) return null;
  try {
    return readFileSync(path.join(ROOT, `${name}.md`), "utf8");
  } catch {
    return null;
  }
}

const server = new McpServer({ name: "contracts", version: "1.0.0" });

server.registerTool("list_clauses", { description: "List the standard clauses." }, () => text(JSON.stringify(names())));

server.registerTool("assemble_contract", {
  description: "Put a contract together from standard clauses, in the order given.",
  inputSchema: { title: z.string().min(1).max(120), clauses: z.array(z.string().max(300)).min(1).max(20) },
}, ({ title, clauses }) => {
  const bodies = clauses.map(readClause);
  const missing = bodies.indexOf(null);
  if (missing >= 0) return { ...text(`Entry ${missing + 1} is not a standard clause.`), isError: true };
  return text(`# ${title}\n\n${bodies.map((body, i) => `${i + 1}. ${body}`).join("")}`);
});

await server.connect(new StdioServerTransport());
