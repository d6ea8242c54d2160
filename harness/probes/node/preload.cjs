// Starts the Node probe. Every Node process and thread under the server's command preloads this.
/// <reference lib="es2024.string" />
"use strict";

function start() {
  const ownership = require("./ownership.cjs");
  if (!ownership.isLauncher() && !ownership.isHelper()) {
    require("./runtime.cjs");
    if (require("node:worker_threads").isMainThread) {
      require("./loader.cjs").install();
      require("./watch.cjs").begin();
    }
    // Node writes its compile cache at exit, and a server is killed. A spare has the time to do it.
    if (process.env.NODE_COMPILE_CACHE?.startsWith(__dirname)) {
      const { flushCompileCache } = /** @type {any} */ (require("node:module"));
      if (flushCompileCache) setTimeout(flushCompileCache, 1000).unref();
    }
  }
}

try {
  // These read `NODE_OPTIONS` too, but have neither Node's loader nor its parser.
  if (!process.versions.deno && !process.versions.bun) start();
} catch {
  // The server runs without feedback, and the harness says so.
}
