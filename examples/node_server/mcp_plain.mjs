// A small MCP server library on Node alone.
//
// It lets the examples and tests run with nothing installed. It speaks all five protocol
// revisions and behaves as the SDKs do: arguments are validated, and an exception in a tool
// becomes a result with `isError`. Validation covers only the common JSON Schema keywords.

import { isDeepStrictEqual } from "node:util";

export const MODERN = "2026-07-28";
export const REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", MODERN];
const META = "io.modelcontextprotocol/";

const PARSE_ERROR = -32700;
const INVALID_REQUEST = -32600;
const METHOD_NOT_FOUND = -32601;
const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;
const RESOURCE_NOT_FOUND = -32002;
const UNSUPPORTED_REVISION = -32022;

/** The revision that introduced each of a tool's optional fields. */
const TOOL_FIELD_SINCE = { annotations: "2025-03-26", outputSchema: "2025-06-18" };
const LISTS = new Map([
  ["tools/list", "tools"],
  ["resources/list", "resources"],
  ["resources/templates/list", "resourceTemplates"],
  ["prompts/list", "prompts"],
]);
const CACHEABLE = new Set(["server/discover", "resources/read", ...LISTS.keys()]);

/** A deliberate refusal. From a resource's handler it means "not found". */
export class ToolError extends Error {}

/** Answers the request with a JSON-RPC error, from any handler. */
export class RpcError extends Error {
  constructor(code, message, data) {
    super(message);
    this.error = { code, message, data };
  }
}

/** A tool's result, sent as it is. */
export class Raw {
  constructor(result) {
    this.result = result;
  }
}

/** One client: the revision that it negotiated, and whatever handlers keep for it. */
export class Session {
  revision = null;
  state = {};
}

/** The schema of an object whose properties are required unless named in `optional`. */
export function objectSchema(properties, optional = []) {
  const required = Object.keys(properties).filter((name) => !optional.includes(name));
  return { type: "object", properties, required };
}

function hasType(value, type) {
  if (type === "integer") return Number.isInteger(value);
  if (type === "number") return Number.isFinite(value);
  if (value === null) return type === "null";
  return type === (Array.isArray(value) ? "array" : typeof value);
}

function validate(schema, value, path) {
  if (!hasType(schema, "object")) return;
  const refuse = (reason) => {
    throw new ToolError(`Input validation error: ${path} ${reason}`);
  };
  const bound = (size, low, high) => {
    if (size < schema[low] || size > schema[high]) refuse(`is outside its ${low} and ${high}`);
  };
  const wanted = [schema.type ?? []].flat();
  if (wanted.length > 0 && !wanted.some((type) => hasType(value, type))) {
    refuse(`must be of type ${wanted.join(" or ")}`);
  }
  if (schema.enum && !schema.enum.some((choice) => isDeepStrictEqual(choice, value))) {
    refuse(`must be one of ${JSON.stringify(schema.enum)}`);
  }
  if (hasType(value, "number")) bound(value, "minimum", "maximum");
  if (hasType(value, "string")) {
    bound([...value].length, "minLength", "maxLength");
    if (schema.pattern && !new RegExp(schema.pattern, "u").test(value)) {
      refuse(`must match ${schema.pattern}`);
    }
  }
  if (hasType(value, "array")) {
    bound(value.length, "minItems", "maxItems");
    for (const item of value) validate(schema.items, item, `${path}[]`);
  }
  if (hasType(value, "object")) {
    const properties = schema.properties ?? {};
    for (const name of schema.required ?? []) {
      if (!Object.hasOwn(value, name)) refuse(`lacks ${name}`);
    }
    for (const [name, item] of Object.entries(value)) {
      if (Object.hasOwn(properties, name)) validate(properties[name], item, `${path}.${name}`);
      else if (schema.additionalProperties === false) refuse("has an unknown property");
    }
  }
}

function member(params, name, type, fallback) {
  const value = Object.hasOwn(params, name) ? params[name] : fallback;
  if (hasType(value, type)) return value;
  throw new RpcError(INVALID_PARAMS, `Invalid params: ${name} is missing or has the wrong type`);
}

const failure = (id, { error }) => ({ jsonrpc: "2.0", id, error });
const text = (content) => ({ type: "text", text: content });

function unsupported(requested) {
  const data = { supported: [MODERN], requested };
  return new RpcError(UNSUPPORTED_REVISION, "Unsupported protocol version", data);
}

/** Handlers may be async, and take the arguments and the `Session`. */
export class Server {
  session = new Session();
  offers = Object.fromEntries([...LISTS.values()].map((kind) => [kind, new Map()]));

  constructor(name, { revisions = REVISIONS, pageSize = 100 } = {}) {
    this.info = { name, version: "1.0.0" };
    this.revisions = revisions;
    this.pageSize = pageSize;
  }

  /**
   * Offers a tool. `fields` are those of its listing, such as `inputSchema` and `annotations`.
   * The handler returns text, a JSON value or a `Raw` result.
   */
  tool(name, fields, handler) {
    const listing = { name, inputSchema: { type: "object" }, ...fields };
    this.offers.tools.set(name, { listing, handler });
  }

  /** Offers a text resource. With `{variables}` in it, the URI is a template. */
  resource(name, uri, handler) {
    const [kind, key] = uri.includes("{")
      ? ["resourceTemplates", "uriTemplate"]
      : ["resources", "uri"];
    this.offers[kind].set(uri, { listing: { name, [key]: uri }, handler });
  }

  /** Offers a prompt with these arguments, whose handler returns the user's message. */
  prompt(name, required, handler) {
    const listing = { name, arguments: required.map((name) => ({ name, required: true })) };
    this.offers.prompts.set(name, { listing, handler });
  }

  /** The reply to a decoded message or batch, or `null` when none is due. */
  async handle(message, session = this.session) {
    if (Array.isArray(message) && message.length > 0 && session.revision === "2025-03-26") {
      const replies = await Promise.all(message.map((item) => this.#handleOne(item, session)));
      return replies.some(Boolean) ? replies.filter(Boolean) : null;
    }
    return this.#handleOne(message, session);
  }

  /** Like `handle`, from text that may not be JSON to the encoded reply. */
  async handleText(line, session = this.session) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      return JSON.stringify(failure(null, new RpcError(PARSE_ERROR, "Parse error")));
    }
    const reply = await this.handle(message, session);
    if (reply === null) return null;
    const encoded = JSON.stringify(reply);
    if (!Number.isInteger(reply.id) || Number.isSafeInteger(reply.id)) return encoded;
    // A double cannot hold every integer, so a large id is copied from the request's text.
    return encoded.replace(/"id":[^,]+/, (id) => /"id"\s*:\s*-?\d[\d.eE+]*/.exec(line)?.[0] ?? id);
  }

  /** Serves until stdin closes. Requests overlap wherever a handler awaits. */
  serveStdio() {
    let unfinished = "";
    process.stdin.setEncoding("utf8").on("data", (chunk) => {
      const lines = chunk.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop();
      lines.filter((line) => line.trim()).forEach(async (line) => {
        const reply = await this.handleText(line);
        if (reply !== null) process.stdout.write(`${reply}\n`);
      });
    });
  }

  async #handleOne(message, session) {
    const invalid = (id) => failure(id, new RpcError(INVALID_REQUEST, "Invalid request"));
    if (!hasType(message, "object")) return invalid(null);
    if (!("method" in message) && ("result" in message || "error" in message)) return null;
    const id = hasType(message.id, "string") || hasType(message.id, "number") ? message.id : null;
    if (message.jsonrpc !== "2.0" || !hasType(message.method, "string")) return invalid(id);
    if (id === null) return "id" in message ? invalid(null) : null;
    try {
      const params = member(message, "params", "object", {});
      return { jsonrpc: "2.0", id, result: await this.#answer(message.method, params, session) };
    } catch (error) {
      if (error instanceof RpcError) return failure(id, error);
      return failure(id, new RpcError(INTERNAL_ERROR, "Internal error"));
    }
  }

  #answer(method, params, session) {
    const meta = member(params, "_meta", "object", {});
    const modern = method === "server/discover" || `${META}protocolVersion` in meta;
    if (modern && this.revisions.includes(MODERN)) {
      return this.#answerModern(method, params, meta, session);
    }
    if (method === "initialize") return this.#initialize(params, session);
    if (method === "ping") return {};
    if (session.revision === null) {
      throw new RpcError(INVALID_PARAMS, "Send initialize first, or name a revision in _meta");
    }
    return this.#serve(method, params, session.revision, session);
  }

  async #answerModern(method, params, meta, session) {
    const requested = member(meta, `${META}protocolVersion`, "string");
    if (requested !== MODERN) throw unsupported(requested);
    member(meta, `${META}clientCapabilities`, "object");
    const result =
      method === "server/discover"
        ? { supportedVersions: [MODERN], capabilities: this.#capabilities() }
        : await this.#serve(method, params, MODERN, session);
    const hints = CACHEABLE.has(method) ? { ttlMs: 0, cacheScope: "private" } : {};
    const _meta = { [`${META}serverInfo`]: this.info };
    return { resultType: "complete", _meta, ...hints, ...result };
  }

  #initialize(params, session) {
    const requested = member(params, "protocolVersion", "string");
    const legacy = this.revisions.filter((revision) => revision !== MODERN).sort();
    if (legacy.length === 0) throw unsupported(requested);
    session.revision = legacy.includes(requested) ? requested : legacy.at(-1);
    return {
      protocolVersion: session.revision,
      capabilities: this.#capabilities(),
      serverInfo: this.info,
    };
  }

  #capabilities() {
    const offered = Object.keys(this.offers).filter((kind) => this.offers[kind].size > 0);
    return Object.fromEntries(offered.map((kind) => [kind.replace("Templates", "s"), {}]));
  }

  #serve(method, params, revision, session) {
    if (Object.hasOwn(this.#capabilities(), method.split("/")[0])) {
      if (LISTS.has(method)) return this.#list(LISTS.get(method), params, revision);
      if (method === "tools/call") return this.#callTool(params, revision, session);
      if (method === "resources/read") return this.#readResource(params, revision, session);
      if (method === "prompts/get") return this.#getPrompt(params, session);
    }
    throw new RpcError(METHOD_NOT_FOUND, "Method not found");
  }

  #list(kind, params, revision) {
    const exists = ([key]) => (TOOL_FIELD_SINCE[key] ?? "") <= revision;
    const listings = [...this.offers[kind].values()].map(({ listing }) =>
      Object.fromEntries(Object.entries(listing).filter(exists)),
    );
    const cursor = member(params, "cursor", "string", "0");
    const start = Number(cursor);
    if (!/^\d+$/.test(cursor) || start > listings.length || start % this.pageSize !== 0) {
      throw new RpcError(INVALID_PARAMS, "Invalid cursor");
    }
    const end = start + this.pageSize;
    const more = end < listings.length ? { nextCursor: String(end) } : {};
    return { [kind]: listings.slice(start, end), ...more };
  }

  #named(kind, params) {
    const offer = this.offers[kind].get(member(params, "name", "string"));
    if (!offer) throw new RpcError(INVALID_PARAMS, `Not among the server's ${kind}`);
    return { ...offer, input: member(params, "arguments", "object", {}) };
  }

  async #callTool(params, revision, session) {
    const { listing, handler, input } = this.#named("tools", params);
    try {
      validate(listing.inputSchema, input, "arguments");
      const value = (await handler(input, session)) ?? null;
      if (value instanceof Raw) return value.result;
      const content = [text(typeof value === "string" ? value : JSON.stringify(value))];
      const structured = listing.outputSchema && revision >= TOOL_FIELD_SINCE.outputSchema;
      return structured ? { content, structuredContent: value } : { content };
    } catch (error) {
      if (error instanceof RpcError) throw error;
      return { content: [text(String(error?.message ?? error))], isError: true };
    }
  }

  async #readResource(params, revision, session) {
    const uri = member(params, "uri", "string");
    const { resources, resourceTemplates } = this.offers;
    for (const [template, { handler }] of [...resources, ...resourceTemplates]) {
      const escaped = template.replace(/[.*+?^$()|[\]\\]/g, "\\$&");
      const found = new RegExp(`^${escaped.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`).exec(uri);
      try {
        if (found) return { contents: [{ uri, text: await handler({ ...found.groups }, session) }] };
      } catch (error) {
        if (!(error instanceof ToolError)) throw error;
      }
    }
    const code = revision === MODERN ? INVALID_PARAMS : RESOURCE_NOT_FOUND;
    throw new RpcError(code, "Resource not found");
  }

  async #getPrompt(params, session) {
    const { listing, handler, input } = this.#named("prompts", params);
    for (const { name } of listing.arguments) member(input, name, "string");
    return { messages: [{ role: "user", content: text(await handler(input, session)) }] };
  }
}
