// Bug: check_link filters hosts by spelling; it refuses 127.0.0.1 yet reaches [::ffff:127.0.0.1] or a name for it.
import { lookup } from "node:dns/promises";
import http from "node:http";
import https from "node:https";
import { BlockList } from "node:net";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const INTERNAL = /^(localhost$|\[::1\]$|0\.|10\.|127\.|169\.254\.|172\.(1[6-9]|2\d|3[01])\.|192\.168\.)/;
const internal = new BlockList();
for (const range of ["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
  "192.168.0.0/16", "224.0.0.0/3", "::/96", "64:ff9b::/96", "2002::/16", "fc00::/7", "fe80::/9", "ff00::/8"]) {
  const [network, bits] = range.split("/");
  internal.addSubnet(network, Number(bits), network.includes(":") ? "ipv6" : "ipv4");
}
const history = [];
const text = (body) => ({ content: [{ type: "text", text: body }] });

// Gives the request options for a public host, and throws for any other.
async function vet({ hostname }) {
  const refusal = new Error("Only public hosts can be checked.");
  if (!mended) {
    if (INTERNAL.test(hostname)) throw refusal;
    return {};
  }
  const found = await lookup(hostname.replace(/^\[|\]$/g, ""), { all: true }).catch(() => []);
  if (found.length === 0) throw new Error("The host is unknown.");
  if (found.some(({ address, family }) => internal.check(address, `ipv${family}`))) throw refusal;
  return { autoSelectFamily: true, lookup: (_host, _options, done) => done(null, found) };
}

const server = new McpServer({ name: "link-checker", version: "1.0.0" });

server.registerTool("check_link", {
  description: "Check that a public web page answers. Redirects are not followed.",
  inputSchema: { url: z.string().max(1000).describe("An http or https URL") },
}, async ({ url }) => {
  const target = URL.canParse(url) ? new URL(url) : null;
  if (!["http:", "https:"].includes(target?.protocol)) throw new Error("Give an http or https URL.");
  if (target.username || target.password) throw new Error("Give a URL without a user name or password.");
  const options = { ...await vet(target), agent: false, signal: AbortSignal.timeout(5000) };
  const status = await new Promise((resolve) => {
    const request = (target.protocol === "https:" ? https : http).get(target, options, (response) => {
      resolve(response.statusCode);
      response.destroy();
    });
    request.on("error", () => resolve(null)).on("close", () => resolve(null));
  });
  if (status === null) throw new Error("The page did not answer.");
  const verdict = `${target.href.slice(0, 1000)} answered with HTTP ${status}.`;
  if (history.push(verdict) > 10) history.shift();
  return { ...text(verdict), isError: status >= 400 };
});

server.registerTool("recent_checks", { description: "Show the last ten answers." }, () =>
  text(history.join("\n") || "No page has answered yet."));

await server.connect(new StdioServerTransport());
