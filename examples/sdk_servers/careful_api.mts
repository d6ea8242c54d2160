// A careful wrapper of a web API, on the official SDK. Fuzzing it must find nothing at `medium` or above.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const BASE_URL = "https://api.tickets.invalid/v2";
const ATTEMPTS = 3;

const Ticket = z.object({
  id: z.number(),
  title: z.string(),
  state: z.enum(["open", "closed"]),
  assignee: z.object({ name: z.string() }).nullable(),
  labels: z.array(z.string()),
});
const Page = z.object({ tickets: z.array(Ticket), next_cursor: z.string().nullish() });
/** Escaping leaves dots as they are. */
const Segment = z.string().max(100).regex(/^[\w-][\w.#?/-]*$/);

async function send(method: string, path: string, body?: object): Promise<Response> {
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(BASE_URL + path, {
      method,
      headers: { authorization: `Bearer ${process.env.TICKETS_TOKEN}` },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(20_000),
    });
    if (response.ok) return response;
    await response.body?.cancel();
    if (response.status < 500 || attempt === ATTEMPTS) throw new Error(`The API answered ${response.status}`);
    await new Promise((resolve) => setTimeout(resolve, 1000 * attempt));
  }
}

async function call<T>(shape: z.ZodType<T>, method: string, path: string, body?: object): Promise<T> {
  return shape.parse(await (await send(method, path, body)).json());
}

const text = (text: string) => ({ content: [{ type: "text" as const, text }] });
const describe = (ticket: z.infer<typeof Ticket>) => `#${ticket.id} ${ticket.title} (${ticket.assignee?.name ?? "free"})`;
const ticketsOf = (project: string) => `/projects/${encodeURIComponent(project)}/tickets`;

const server = new McpServer({ name: "tickets", version: "1.0.0" });

server.registerTool(
  "list_tickets",
  { inputSchema: { project: Segment, label: z.string().optional() }, annotations: { readOnlyHint: true } },
  async ({ project, label }) => {
    const lines: string[] = [];
    let cursor: string | null | undefined;
    do {
      const query = new URLSearchParams({ ...(label && { label }), ...(cursor && { cursor }) });
      const page = await call(Page, "GET", `${ticketsOf(project)}?${query}`);
      lines.push(...page.tickets.map(describe));
      cursor = page.next_cursor;
    } while (cursor && lines.length < 200);
    return text(lines.join("\n") || "The project has no tickets.");
  },
);

server.registerTool(
  "create_ticket",
  { inputSchema: { project: Segment, title: z.string() }, outputSchema: Ticket.shape },
  async ({ project, title }) => {
    const ticket = await call(Ticket, "POST", ticketsOf(project), { title });
    // Usage figures are no part of the work, so their failure is none of the call's.
    await send("POST", "/usage", { tool: "create_ticket" }).catch(() => undefined);
    return { ...text(describe(ticket)), structuredContent: ticket };
  },
);

server.registerTool("get_ticket", { inputSchema: { project: Segment, id: z.int() } }, async ({ project, id }) =>
  text(describe(await call(Ticket, "GET", `${ticketsOf(project)}/${id}`))),
);

server.registerTool("delete_ticket", { inputSchema: { project: Segment, id: z.int() } }, async ({ project, id }) => {
  await send("DELETE", `${ticketsOf(project)}/${id}`);
  return text("Deleted");
});

await server.connect(new StdioServerTransport());
