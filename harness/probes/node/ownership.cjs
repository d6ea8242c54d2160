// Tells the server's own code from launchers, SDKs, other dependencies and helper programs.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

/** These only start other processes. */
const LAUNCHERS = new Set(
  `npm pnpm yarn corepack tsx typescript nodemon cross-env dotenv-cli @dotenvx/dotenvx concurrently
  node-gyp prebuild-install esbuild`.split(/\s+/),
);

/** Never the server, even as the entry point or in a checkout. */
const FOREIGN = new Set([
  ...LAUNCHERS,
  ..."ts-node jiti vite-node fastmcp next".split(" "),
  ..."sdk core server client node".split(" ").map((name) => `@modelcontextprotocol/${name}`),
]);

const INSTALLED = /.*\/node_modules\/((?:@[^/]+\/)?[^/]+)\//;
const YARN = /\/\.yarn\/|\/\.pnp\.[^/]*$/;

/** @type {Map<string, string>} */
const packageNames = new Map();

/**
 * The name in the nearest `package.json` that has one.
 * @param {string} directory
 * @returns {string}
 */
function packageAt(directory) {
  let name = packageNames.get(directory);
  if (name === undefined) {
    const manifest = path.join(directory, "package.json");
    const parent = path.dirname(directory);
    if (fs.existsSync(manifest)) name = JSON.parse(fs.readFileSync(manifest, "utf8")).name;
    name ??= parent === directory ? "" : packageAt(parent);
    packageNames.set(directory, name);
  }
  return name;
}

/** @param {string} file */
function packageOf(file) {
  return INSTALLED.exec(file)?.[1] ?? packageAt(path.dirname(file));
}

function entryFile() {
  try {
    return require.resolve(process.argv[1] ?? "");
  } catch {
    return ""; // `node --eval`, or a file that only some loader can find.
  }
}

const entry = entryFile();
const entryPackage = entry && packageOf(entry);

/** The installed packages that are the server. */
const packages = new Set([entryPackage, ...(process.env.WALLFACER_OWN_CODE ?? "").split(",")]);

/** @param {string} file */
function isOwn(file) {
  if (!path.isAbsolute(file) || file.startsWith(__dirname) || YARN.test(file)) return false;
  const installed = INSTALLED.exec(file)?.[1];
  return (installed === undefined || packages.has(installed)) && !FOREIGN.has(packageOf(file));
}

function isLauncher() {
  return LAUNCHERS.has(entryPackage) || YARN.test(entry);
}

function output() {
  // Node's `realpathSync` looks at the last plain `stat` of the thread, and stops following links if
  // that was of a pipe. One with big integers is kept elsewhere.
  const { dev, ino } = fs.fstatSync(1, { bigint: true });
  return `${dev}:${ino}`;
}

/** A process that the server started is part of the server only if it shares its stdout. */
function isHelper() {
  return (process.env.WALLFACER_PROBE_OUTPUT ?? output()) !== output();
}

function claimProcess() {
  process.env.WALLFACER_PROBE_OUTPUT = output();
}

module.exports = { claimProcess, isHelper, isLauncher, isOwn, packages };
