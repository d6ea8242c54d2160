// The gates of `gates.py`, in Node. `gates.mjs NAME` serves one.

import { randomBytes } from "node:crypto";
import { Server, ToolError, objectSchema } from "../node_server/mcp_plain.mjs";

const TEXT = { type: "string" };
const INTEGER = { type: "integer" };
const SEED = 7919;

const server = new Server("gates");

function word(number, length) {
  const code = (_, index) => 97 + ((number * SEED + 11 * index * index) % 26);
  return String.fromCharCode(...Array.from({ length }, code));
}

/** Offers a tool that ends the process when `opens` returns `true`. */
function gate(name, tool, properties, opens) {
  if (process.argv[2] !== name) return;
  server.tool(tool, { inputSchema: objectSchema(properties) }, (given) => {
    const outcome = opens(given);
    if (outcome === true) process.exit(70);
    return outcome || "closed";
  });
}

gate("magic-string", "check_word", { text: TEXT }, ({ text }) => text === word(1, 12));

gate("two-integers", "check_pair", { first: INTEGER, second: INTEGER }, ({ first, second }) => {
  return first === SEED * 131 && second === -SEED * 17;
});

gate("regex", "check_reference", { text: TEXT }, ({ text }) => /^INV-\d{4}\/[A-F]{3}$/.test(text));

const TABLE = new Map(Array.from({ length: 20 }, (_, number) => [word(number, 9), number]));
gate("table-key", "check_entry", { text: TEXT }, ({ text }) => TABLE.get(text) === 13);

gate("nested", "check_record", { kind: TEXT, text: TEXT, level: INTEGER }, (given) => {
  return given.kind === word(2, 6) && given.text.startsWith(word(3, 5)) && given.level === SEED * 3;
});

gate("slice", "check_middle", { text: TEXT }, ({ text }) => text.slice(4, 10) === word(4, 6));

gate("case-folded", "check_folded", { text: TEXT }, ({ text }) => {
  return text.toUpperCase() === word(5, 10).toUpperCase();
});

gate("split-and-parse", "check_parts", { text: TEXT }, ({ text }) => {
  const parts = text.split(":");
  return parts.length === 3 && parts[0] === word(6, 5) && Number(parts[2]) === SEED * 7;
});

gate("character-loop", "check_letters", { text: TEXT }, ({ text }) => {
  const wanted = word(7, 10);
  return text.length === wanted.length && [...wanted].every((letter, i) => text[i] === letter);
});

gate("arithmetic", "check_total", { amount: INTEGER }, ({ amount }) => {
  return amount * 37 + 11 === SEED * 37 * 5 + 11;
});

gate("length-and-range", "check_list", { items: { type: "array", items: INTEGER } }, ({ items }) => {
  return items.length === 9 && items[7] > SEED * 9 && items[7] < SEED * 9 + 4;
});

const jobs = new Map();

function stateOf(id) {
  if (!jobs.has(id)) throw new ToolError("no such job");
  return jobs.get(id);
}

gate("three-calls", "create_job", {}, () => {
  const id = `job-${randomBytes(6).toString("hex")}`;
  jobs.set(id, "new");
  return { job_id: id };
});

gate("three-calls", "pause_job", { job_id: TEXT }, ({ job_id: id }) => {
  stateOf(id);
  jobs.set(id, "paused");
  return "paused";
});

gate("three-calls", "archive_job", { job_id: TEXT }, ({ job_id: id }) => stateOf(id) === "paused");

server.serveStdio();
