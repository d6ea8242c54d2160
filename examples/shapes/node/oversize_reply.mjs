// Bug: get_timetable returns a line's whole year of departures, over 200 kB, with no way to ask for less.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const lines = { harbour: "Ferry Terminal", airport: "Terminal 2", campus: "University Library" };
const text = (body) => ({ content: [{ type: "text", text: body }] });

function departures(line) {
  return Array.from({ length: 365 * 12 }, (_, i) => {
    const time = new Date(Date.UTC(2025, 0, 1 + Math.floor(i / 12), 7 + i % 12, line.length * 5)).toISOString();
    return `| ${time.slice(0, 10)} | ${time.slice(11, 16)} | ${lines[line]} | Bay ${1 + i % 4} | Trip ${1000 + i} |`;
  });
}

const server = new McpServer({ name: "bus-times", version: "1.0.0" });

server.registerTool("list_lines", { description: "List the bus lines and where they go." }, () =>
  text(Object.entries(lines).map(([line, terminus]) => `- ${line}: to ${terminus}`).join("\n")));

const paging = { offset: z.int().min(0).default(0), limit: z.int().min(1).max(200).default(50) };

server.registerTool("get_timetable", {
  description: "Show a line's departures from the central station.",
  inputSchema: { line: z.enum(Object.keys(lines)), ...(mended ? paging : {}) },
}, ({ line, offset, limit }) => {
  const all = departures(line);
  const rows = mended ? all.slice(offset, offset + limit) : all;
  const header = ["| Date | Time | To | Bay | Trip |", "|---|---|---|---|---|"];
  return text([...header, ...rows, "", `Showing ${rows.length} of ${all.length} departures.`].join("\n"));
});

await server.connect(new StdioServerTransport());
