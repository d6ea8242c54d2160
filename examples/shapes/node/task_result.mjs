// Bug: the task of estimate_yield stores kwhPerYear as a string, so tasks/result breaks the tool's output schema.
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const mended = process.argv.includes("--mended");
const sunHours = { north: 870, midlands: 1010, coast: 1190 };
const taskStore = new InMemoryTaskStore();

function estimate({ region, panels }) {
  const kwh = (sunHours[region] * panels * 0.415).toFixed(1);
  const report = { region, panels, kwhPerYear: mended ? Number(kwh) : kwh };
  return { content: [{ type: "text", text: JSON.stringify(report) }], structuredContent: report };
}

const server = new McpServer({ name: "solar-planner", version: "1.0.0" }, {
  capabilities: { tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } },
  taskStore,
});

server.registerTool("list_regions", { description: "List the regions and their yearly hours of full sun." }, () =>
  ({ content: [{ type: "text", text: JSON.stringify(sunHours) }] }));

server.experimental.tasks.registerToolTask("estimate_yield", {
  description: "Estimate a year's output of a rooftop installation.",
  inputSchema: { region: z.enum(Object.keys(sunHours)), panels: z.int().min(1).max(200) },
  outputSchema: { region: z.string(), panels: z.int(), kwhPerYear: z.number() },
  execution: { taskSupport: "required" },
}, {
  async createTask(args, extra) {
    const task = await extra.taskStore.createTask({ ttl: 300000, pollInterval: 50 });
    // The store refuses a result for a task that was cancelled meanwhile.
    setTimeout(() => extra.taskStore.storeTaskResult(task.taskId, "completed", estimate(args)).catch(() => {}), 30);
    return { task: { ...task } };
  },
  getTask: (_args, extra) => extra.taskStore.getTask(extra.taskId),
  getTaskResult: (_args, extra) => extra.taskStore.getTaskResult(extra.taskId),
});

// The store's expiry timers would keep the process alive after its input ends.
process.stdin.on("end", () => server.close().then(() => taskStore.cleanup()));
await server.connect(new StdioServerTransport());
