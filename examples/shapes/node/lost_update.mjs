// Bug: upvote_idea reads the count and then writes it back, so two parallel calls add one vote instead of two.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import pg from "pg";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 4, allowExitOnIdle: true });
pool.on("error", () => console.error("An idle database connection was lost."));
await pool.query(`
  SELECT pg_advisory_xact_lock(1);
  CREATE TABLE IF NOT EXISTS ideas (id serial PRIMARY KEY, title text NOT NULL, votes integer NOT NULL DEFAULT 0);
  INSERT INTO ideas (title) SELECT 'Bicycle racks by the entrance' WHERE NOT EXISTS (SELECT FROM ideas)`);
const printable = (value) => value.isWellFormed() && !value.includes("\0");
const id = z.int32().min(1);
const reply = (idea) => ({ content: [{ type: "text", text: JSON.stringify(idea) }], structuredContent: idea });

async function one(statement, ...values) {
  const { rows } = await pool.query(statement, values);
  if (rows.length === 0) throw new Error("No idea has that id.");
  return rows[0];
}

const server = new McpServer({ name: "suggestion-box", version: "1.0.0" });

server.registerTool("submit_idea", {
  description: "Put an idea up for the vote.",
  inputSchema: { title: z.string().min(1).max(200).refine(printable, "Must be printable text") },
}, async ({ title }) => reply(await one("INSERT INTO ideas (title) VALUES ($1) RETURNING *", title)));

server.registerTool("get_idea", {
  description: "Show an idea and its votes.",
  inputSchema: { id },
}, async ({ id }) => reply(await one("SELECT * FROM ideas WHERE id = $1", id)));

server.registerTool("upvote_idea", {
  description: "Add one vote to an idea.",
  inputSchema: { id },
}, async ({ id }) => {
  if (mended) return reply(await one("UPDATE ideas SET votes = votes + 1 WHERE id = $1 RETURNING *", id));
  const { votes } = await one("SELECT votes FROM ideas WHERE id = $1", id);
  return reply(await one("UPDATE ideas SET votes = $2 WHERE id = $1 RETURNING *", id, votes + 1));
});

await server.connect(new StdioServerTransport());
