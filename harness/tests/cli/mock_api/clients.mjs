// A tool for each of Node's HTTP clients. Each works only if its reply has the members that it reads.

import http2 from "node:http2";
import https from "node:https";
import readline from "node:readline";
import { text } from "node:stream/consumers";

const json = async (stream) => JSON.parse(await text(stream));

const TOOLS = {
  get_by_fetch: async () => (await (await fetch("https://fetch.invalid/a")).json()).items.map((it) => it.name.trim()),
  get_by_address: async () => (await (await fetch("http://[::1]:38500/b")).json()).page.title.trim(),
  get_by_https: async () => {
    const response = await new Promise((resolve, reject) => https.get("https://old.invalid/c", resolve).on("error", reject));
    const body = await json(response);
    if (body.status !== "FINE") throw new Error("the API says no");
    return body.total.toFixed(1);
  },
  get_by_http2: async () => {
    const session = http2.connect("https://two.invalid").on("error", () => {});
    try {
      return (await json(session.request({ ":path": "/d" }))).user.login.toUpperCase();
    } finally {
      session.close();
    }
  },
};

async function serve({ method, params }) {
  if (method === "initialize") {
    const serverInfo = { name: "clients", version: "1" };
    return { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo };
  }
  if (method === "tools/list") {
    return { tools: Object.keys(TOOLS).map((name) => ({ name, inputSchema: { type: "object" } })) };
  }
  if (method !== "tools/call") return {};
  try {
    return { content: [{ type: "text", text: String(await TOOLS[params.name]()) }] };
  } catch {
    return { content: [{ type: "text", text: "it went wrong" }], isError: true };
  }
}

for await (const line of readline.createInterface({ input: process.stdin })) {
  try {
    const message = JSON.parse(line);
    if ("id" in message) console.log(JSON.stringify({ jsonrpc: "2.0", id: message.id, result: await serve(message) }));
  } catch {
    // What is no request gets no answer.
  }
}
