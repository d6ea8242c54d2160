// Starts the Node probe. Every Node process and thread under the server's command preloads this.
/// <reference lib="es2024.string" />
"use strict";

function start() {
  const ownership = require("./ownership.cjs");
  if (!ownership.isLauncher() && !ownership.isHelper()) {
    require("./runtime.cjs");
    if (require("node:worker_threads").isMainThread) require("./loader.cjs").install();
  }
}

try {
  // These read `NODE_OPTIONS` too, but have neither Node's loader nor its parser.
  if (!process.versions.deno && !process.versions.bun) start();
} catch {
  // The server runs without feedback, and the harness says so.
}
