// Bug: book_seats has no transaction; with a free seat and then a taken one it fails, yet the first stays booked.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import pg from "pg";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, max: 4, allowExitOnIdle: true });
pool.on("error", () => console.error("An idle database connection was lost."));
await pool.query(`
  SELECT pg_advisory_xact_lock(1);
  CREATE TABLE IF NOT EXISTS seats (seat text PRIMARY KEY, guest text);
  INSERT INTO seats SELECT r || n FROM unnest(ARRAY['A', 'B', 'C']) r, generate_series(1, 8) n ON CONFLICT DO NOTHING`);
const printable = (value) => value.isWellFormed() && !value.includes("\0");
const label = z.string().min(1).max(80).refine(printable, "Must be printable text");
const text = (body) => ({ content: [{ type: "text", text: body }] });

const server = new McpServer({ name: "box-office", version: "1.0.0" });

server.registerTool("list_seats", { description: "Show every seat and who has booked it." }, async () =>
  text(JSON.stringify((await pool.query("SELECT seat, guest FROM seats ORDER BY seat")).rows)));

server.registerTool("book_seats", {
  description: "Book seats for a party.",
  inputSchema: { guest: label, seats: z.array(label).min(1).max(8).describe("Seats such as A1 or C8") },
}, async ({ guest, seats }) => {
  const wanted = [...new Set(seats)];
  const db = await pool.connect();
  try {
    if (mended) await db.query("BEGIN; LOCK TABLE seats IN EXCLUSIVE MODE");
    for (const seat of wanted) {
      const booked = await db.query("UPDATE seats SET guest = $1 WHERE seat = $2 AND guest IS NULL", [guest, seat]);
      if (booked.rowCount === 0) throw new Error(`Booking failed: seat ${seat} is not available.`);
    }
    if (mended) await db.query("COMMIT");
    return text(`Booked ${wanted.join(", ")} for ${guest}.`);
  } catch (error) {
    if (mended) await db.query("ROLLBACK");
    throw error;
  } finally {
    db.release();
  }
});

server.registerTool("release_seat", {
  description: "Make a booked seat free again.",
  inputSchema: { seat: label },
}, async ({ seat }) => {
  const { rowCount } = await pool.query("UPDATE seats SET guest = NULL WHERE seat = $1 AND guest IS NOT NULL", [seat]);
  if (rowCount === 0) throw new Error("That seat is not booked.");
  return text(`Seat ${seat} is free.`);
});

await server.connect(new StdioServerTransport());
