// Bug: inspect_backup gives any name that ends in .tar.gz to a shell; try "x; touch marker; .tar.gz".
import { exec, execFile, execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const options = { cwd: "backups", timeout: 5000 };
const text = (body) => ({ content: [{ type: "text", text: body }] });
const failure = (message) => ({ ...text(message), isError: true });

if (!existsSync("backups/monday.tar.gz")) {
  mkdirSync("backups", { recursive: true });
  mkdirSync("site", { recursive: true });
  writeFileSync("site/index.html", "<h1>Welcome</h1>\n");
  execFileSync("tar", ["-czf", "backups/monday.tar.gz", "site"]);
}

const server = new McpServer({ name: "site-backups", version: "1.0.0" });

server.registerTool("list_backups", { description: "List the site's backups." }, () =>
  text(readdirSync("backups").join("\n")));

server.registerTool("inspect_backup", {
  description: "List the files in a backup.",
  inputSchema: { archive: z.string().max(255).describe("The backup's name, ending in .tar.gz") },
}, async ({ archive }) => {
  if (!archive.endsWith(".tar.gz")) return failure("A backup's name ends in .tar.gz.");
  if (archive.includes("/")) return failure("Give the name without a directory.");
  if (mended && !readdirSync("backups").includes(archive)) return failure("There is no such backup.");
  try {
    const { stdout } = mended
      ? await promisify(execFile)("tar", ["-tzf", `./${archive}`], options)
      : await promisify(exec)(`tar -tzf ./${archive}`, options);
    return text(stdout);
  } catch {
    return failure("The backup could not be read.");
  }
});

await server.connect(new StdioServerTransport());
