// Bug: release_notes splits its range and hands both ends to git; "v1.0..--output=marker" makes git write a file.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const identity = ["-c", "user.name=Release Bot", "-c", "user.email=bot@project.example"];
const options = { encoding: "utf8", stdio: ["ignore", "pipe", "ignore"], timeout: 5000 };
const git = (...args) => execFileSync("git", ["-C", "project", ...args], options);
const tags = () => git("tag", "--list").trim().split("\n");
const text = (body) => ({ content: [{ type: "text", text: body }] });
const failure = (message) => ({ ...text(message), isError: true });

if (!existsSync("project")) {
  execFileSync("git", ["init", "--quiet", "project"], options);
  for (const [tag, subject] of [["v1.0", "Start the app"], ["v1.1", "Add a dark theme"], ["v1.2", "Fix printing"]]) {
    git(...identity, "commit", "--allow-empty", "--message", subject);
    git("tag", tag);
  }
}

const server = new McpServer({ name: "releases", version: "1.0.0" });

server.registerTool("list_releases", { description: "List the tagged releases." }, () => text(tags().join("\n")));

server.registerTool("release_notes", {
  description: "List the changes between two releases.",
  inputSchema: { range: z.string().max(300).describe("Two releases, such as v1.0..v1.2") },
}, ({ range }) => {
  const [, from, to] = /^(.+?)\.\.(.+)$/.exec(range) ?? [];
  if (!to) return failure("Write the range as OLD..NEW.");
  if (mended && ![from, to].every((tag) => tags().includes(tag))) return failure("Unknown release.");
  try {
    return text(git("log", "--format=- %s", to, `^${from}`, "--") || "No changes.");
  } catch {
    return failure("Unknown release.");
  }
});

await server.connect(new StdioServerTransport());
