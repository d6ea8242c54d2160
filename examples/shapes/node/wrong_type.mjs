// Bug: add_song never checks that genres is a list; a string or a number gives "genres.map is not a function".
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ErrorCode, ListToolsRequestSchema, McpError } from "@modelcontextprotocol/sdk/types.js";

const mended = process.argv.includes("--mended");
const songs = [{ title: "Slow Train", genres: ["blues"] }];
const short = { type: "string", minLength: 1, maxLength: 80 };
const isShort = (value) => typeof value === "string" && value !== "" && [...value].length <= short.maxLength;
const text = (body) => ({ content: [{ type: "text", text: body }] });
const failure = (message) => ({ ...text(message), isError: true });

function addSong({ title, genres = [] }) {
  if (!isShort(title)) return failure("The title must be text of 1 to 80 characters.");
  if (mended && !(Array.isArray(genres) && genres.length <= 5 && genres.every(isShort))) {
    return failure("The genres must be a list of up to 5 names of 1 to 80 characters.");
  }
  if (songs.length >= 60) return failure("The set list is full.");
  songs.push({ title, genres: genres.map((genre) => genre.toLowerCase()) });
  return text(`Added as song ${songs.length}.`);
}

const server = new Server({ name: "set-list", version: "1.0.0" }, { capabilities: { tools: {} } });

server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: [
    { name: "list_songs", description: "Show the set list.", inputSchema: { type: "object" } },
    {
      name: "add_song",
      description: "Add a song to the set list, which holds up to 60. Genres are stored in lower case.",
      inputSchema: {
        type: "object",
        properties: { title: short, genres: { type: "array", items: short, maxItems: 5 } },
        required: ["title"],
      },
    },
  ],
}));

server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
  if (params.name === "list_songs") return text(JSON.stringify(songs));
  if (params.name === "add_song") return addSong(params.arguments ?? {});
  throw new McpError(ErrorCode.InvalidParams, "Unknown tool");
});

await server.connect(new StdioServerTransport());
