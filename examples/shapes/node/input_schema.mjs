// Bug: quote_parcel nests a generated schema, so its `$ref`s point at a `$defs` that the root lacks; see tools/list.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ErrorCode, ListToolsRequestSchema, McpError } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const zones = { DE: 1, FR: 1, GB: 2, US: 3 };
const Address = z.object({ city: z.string().min(1).max(60), country: z.enum(Object.keys(zones)) });
const Route = z.object({ from: Address, to: Address });
const Quote = z.object({ route: Route, grams: z.int().min(1).max(30000) });
const jsonSchema = (schema) => z.toJSONSchema(schema, { io: "input", reused: "ref" });
const text = (body) => ({ content: [{ type: "text", text: body }] });

const quoteSchema = mended ? jsonSchema(Quote) : {
  type: "object",
  properties: {
    route: { ...jsonSchema(Route), $schema: undefined },
    grams: { type: "integer", minimum: 1, maximum: 30000 },
  },
  required: ["route", "grams"],
};

const server = new Server({ name: "parcel-rates", version: "1.0.0" }, { capabilities: { tools: {} } });

server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: [
    { name: "list_zones", description: "List the tariff zone of each country.", inputSchema: { type: "object" } },
    { name: "quote_parcel", description: "Price a parcel between two addresses.", inputSchema: quoteSchema },
  ],
}));

server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
  if (params.name === "list_zones") return text(JSON.stringify(zones));
  if (params.name !== "quote_parcel") throw new McpError(ErrorCode.InvalidParams, "Unknown tool");
  const parsed = Quote.safeParse(params.arguments ?? {});
  if (!parsed.success) return { ...text(z.prettifyError(parsed.error)), isError: true };
  const { route, grams } = parsed.data;
  const zone = Math.max(zones[route.from.country], zones[route.to.country]);
  return text(JSON.stringify({ zone, priceCents: 450 + zone * 120 * Math.ceil(grams / 500) }));
});

await server.connect(new StdioServerTransport());
