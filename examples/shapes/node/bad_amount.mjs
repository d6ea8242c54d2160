// Bug: redeem_points accepts a negative number of points, and the member's balance then goes up.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const members = new Map([["M-100", 250], ["M-101", 40]]);
const memberId = z.string().describe("A member's number, such as M-100");
const text = (body) => ({ content: [{ type: "text", text: body }] });

function balanceOf(id) {
  if (!members.has(id)) throw new Error("No member has that number.");
  return members.get(id);
}

const server = new McpServer({ name: "coffee-club", version: "1.0.0" });

server.registerTool("get_balance", {
  description: "Show a member's loyalty points.",
  inputSchema: { memberId },
}, ({ memberId }) => text(`Member ${memberId} has ${balanceOf(memberId)} points.`));

server.registerTool("earn_points", {
  description: "Credit a member with the points for a purchase.",
  inputSchema: { memberId, points: z.int().min(1).max(10000) },
}, ({ memberId, points }) => {
  members.set(memberId, balanceOf(memberId) + points);
  return text(`Added ${points} points. Balance: ${balanceOf(memberId)}.`);
});

server.registerTool("redeem_points", {
  description: "Spend some of a member's points on a reward.",
  inputSchema: { memberId, points: (mended ? z.int().min(1) : z.int()).describe("How many points to spend") },
}, ({ memberId, points }) => {
  if (points > balanceOf(memberId)) throw new Error("The member does not have that many points.");
  members.set(memberId, balanceOf(memberId) - points);
  return text(`Redeemed ${points} points. Balance: ${balanceOf(memberId)}.`);
});

await server.connect(new StdioServerTransport());
