// Bug: search_subtitles compiles its phrase as a pattern; "(" fails with a syntax error and ".*" matches every line.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const cues = [
  { at: "00:00:04", speaker: "Mara", line: "The ferry leaves at six." },
  { at: "00:00:09", speaker: "Tom", line: "Six? You said seven!" },
  { at: "00:00:15", speaker: "Mara", line: "(sighs) Get your coat." },
  { at: "00:00:22", speaker: "Clerk", line: "Two tickets, that is $14.50." },
];
const text = (body) => ({ content: [{ type: "text", text: body }] });
const format = (found) => found.map((cue) => `[${cue.at}] ${cue.speaker}: ${cue.line}`).join("\n");

function matcher(phrase, matchCase) {
  if (mended) phrase = phrase.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(phrase, matchCase ? "" : "i");
}

const server = new McpServer({ name: "subtitles", version: "1.0.0" });

server.registerTool("get_transcript", { description: "Show the whole scene." }, () => text(format(cues)));

server.registerTool("search_subtitles", {
  description: "Find the lines that contain a word or phrase.",
  inputSchema: {
    phrase: z.string().min(1).max(200).describe("The words to look for"),
    matchCase: z.boolean().default(false),
  },
}, ({ phrase, matchCase }) => {
  const wanted = matcher(phrase, matchCase);
  return text(format(cues.filter((cue) => wanted.test(cue.line))) || "No line contains that phrase.");
});

await server.connect(new StdioServerTransport());
