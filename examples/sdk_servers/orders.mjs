// A server on the 1.x TypeScript SDK with both a PostgreSQL database and a web API behind it, for long runs.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import pg from "pg";
import { z } from "zod";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
await pool.query("create table if not exists orders (id serial primary key, item text, cents int)");
const server = new McpServer({ name: "orders", version: "1" });

function tool(name, inputSchema, handler) {
  server.registerTool(name, { inputSchema }, async (values) => ({
    content: [{ type: "text", text: JSON.stringify(await handler(values)) }],
  }));
}

async function priceOf(item) {
  const url = `https://prices.invalid/v1/price?${new URLSearchParams({ item })}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(`the API answered ${response.status}`);
  return (await response.json()).cents;
}

const rows = async (sql, ...values) => (await pool.query(sql, values)).rows;
const [id, item] = [z.number().int(), z.string().max(200)];

tool("get_price", { item }, async (values) => ({ cents: await priceOf(values.item) }));
tool("create_order", { item }, async (values) =>
  rows("insert into orders (item, cents) values ($1, $2) returning *", values.item, await priceOf(values.item)),
);
tool("get_order", { id }, (values) => rows("select * from orders where id = $1", values.id));
tool("list_orders", {}, () => rows("select * from orders order by id desc limit 20"));
tool("delete_order", { id }, (values) => rows("delete from orders where id = $1 returning id", values.id));

await server.connect(new StdioServerTransport());
process.stdin.on("end", () => pool.end());
