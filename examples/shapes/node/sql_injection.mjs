// Bug: list_wines puts sortBy into ORDER BY as it is; "(SELECT version()::int)" shows the version in the error.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import pg from "pg";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 4, allowExitOnIdle: true });
pool.on("error", () => console.error("An idle database connection was lost."));
await pool.query(`
  SELECT pg_advisory_xact_lock(1);
  CREATE TABLE IF NOT EXISTS wines (id integer PRIMARY KEY, name text, colour text, vintage integer, bottles integer);
  INSERT INTO wines VALUES (1, 'Old Quarry', 'red', 2018, 12), (2, 'River Bend', 'white', 2022, 6),
    (3, 'Hill Chapel', 'red', 2015, 3), (4, 'Late Harvest', 'white', 2019, 9) ON CONFLICT DO NOTHING`);
const COLUMNS = ["id", "name", "colour", "vintage", "bottles"];

function table(wines) {
  const rows = [COLUMNS, COLUMNS.map(() => "---"), ...wines.map((wine) => COLUMNS.map((column) => wine[column]))];
  return { content: [{ type: "text", text: rows.map((cells) => `| ${cells.join(" | ")} |`).join("\n") }] };
}

const server = new McpServer({ name: "wine-cellar", version: "1.0.0" });

server.registerTool("list_wines", {
  description: "List the wines in the cellar.",
  inputSchema: {
    colour: z.enum(["red", "white"]).optional(),
    sortBy: z.string().default("name").describe("The field to sort by, such as name, vintage or bottles"),
  },
}, async ({ colour, sortBy }) => {
  if (mended && !COLUMNS.includes(sortBy)) throw new Error(`Sort by one of: ${COLUMNS.join(", ")}.`);
  const statement = `SELECT * FROM wines WHERE $1::text IS NULL OR colour = $1 ORDER BY ${sortBy}, id`;
  return table((await pool.query(statement, [colour ?? null])).rows);
});

server.registerTool("get_wine", {
  description: "Show one wine.",
  inputSchema: { id: z.int32().min(1) },
}, async ({ id }) => {
  const { rows } = await pool.query("SELECT * FROM wines WHERE id = $1", [id]);
  if (rows.length === 0) throw new Error(`There is no wine ${id}.`);
  return table(rows);
});

await server.connect(new StdioServerTransport());
