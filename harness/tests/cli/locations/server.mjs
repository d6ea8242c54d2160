// Tools that stall or print, each at the line that names it in a comment.

import { createInterface } from "node:readline";

const tools = {
  spin() {
    for (;;); // at spin
  },
  backtrack() {
    /(a+)+$/.test(`${"a".repeat(50)}!`); // at backtrack
  },
  async wait() {
    await new Promise(() => {}); // at wait
  },
  chatter() {
    console.log("working"); // at chatter
  },
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, params } = JSON.parse(line);
  if (id === undefined) return;
  await tools[params?.name]?.();
  const result = {
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "stalling", version: "1" },
    tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })),
    content: [],
  };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
