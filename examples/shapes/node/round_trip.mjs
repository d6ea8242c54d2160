// Bug: edit_draft lets String.replace expand the new text, so "$$" reads back as "$" and "$&" as the old text.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const MAX_LENGTH = 10000;
const drafts = ["Lunch is on Friday at noon."];
const draftId = z.int().min(1);
const prose = z.string().max(MAX_LENGTH).refine((value) => value.isWellFormed(), "Must be valid Unicode");
const text = (body) => ({ content: [{ type: "text", text: body }] });

function bodyOf(id) {
  if (id > drafts.length) throw new Error(`There is no draft ${id}.`);
  return drafts[id - 1];
}

const server = new McpServer({ name: "drafts", version: "1.0.0" });

server.registerTool("create_draft", {
  description: "Start a draft of a message.",
  inputSchema: { body: prose },
}, ({ body }) => text(JSON.stringify({ draftId: drafts.push(body) })));

server.registerTool("read_draft", {
  description: "Give the text of a draft.",
  inputSchema: { draftId },
}, ({ draftId }) => text(bodyOf(draftId)));

server.registerTool("edit_draft", {
  description: "Replace the first occurrence of some exact text in a draft.",
  inputSchema: { draftId, oldText: prose.min(1), newText: prose },
}, ({ draftId, oldText, newText }) => {
  const body = bodyOf(draftId);
  if (!body.includes(oldText)) throw new Error("The draft does not contain that text.");
  const edited = body.replace(oldText, mended ? () => newText : newText);
  if ([...edited].length > MAX_LENGTH) throw new Error("The draft would be too long.");
  drafts[draftId - 1] = edited;
  return text(`Edited draft ${draftId}.`);
});

await server.connect(new StdioServerTransport());
