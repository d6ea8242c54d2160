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

/** In a package's name, these say nothing of its subject, or that it is part of the HTTP stack. */
const PLAIN_WORDS = new Set(
  `mcp modelcontextprotocol server api client sdk core lib js node http https fetch request axios
  undici`.split(/\s+/),
);
/** In bytes of source. A larger library would slow every start and call by more than it tells. */
const LARGEST_LIBRARY = 400_000;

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

/** @type {(name: string) => string[]} */
const wordsOf = (name) => name.match(/[a-z0-9]+/g) ?? [];

/** @type {Map<string, boolean>} */
const isSmall = new Map();

/** @param {string} directory */
function sizeOfScripts(directory) {
  let size = 0;
  for (const entry of fs.readdirSync(directory, { withFileTypes: true })) {
    const child = path.join(directory, entry.name);
    if (entry.isDirectory() && entry.name !== "node_modules") size += sizeOfScripts(child);
    else if (entry.isFile() && /\.[cm]?js$/.test(entry.name)) size += fs.statSync(child).size;
    if (size > LARGEST_LIBRARY) break;
  }
  return size;
}

/**
 * Whether a file is part of the package that the server is named after, and mostly wraps.
 * @param {string} file
 */
function isLibrary(file) {
  const [directory, name] = INSTALLED.exec(file) ?? [];
  if (!directory || !name || FOREIGN.has(name)) return false;
  const subject = wordsOf(name).filter((word) => !PLAIN_WORDS.has(word));
  const isNamesake = (/** @type {string} */ own) => subject.every((word) => wordsOf(own).includes(word));
  if (subject.length === 0 || ![...packages].some(isNamesake)) return false;
  if (!isSmall.has(directory)) isSmall.set(directory, sizeOfScripts(directory) <= LARGEST_LIBRARY);
  return isSmall.get(directory);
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

module.exports = { claimProcess, isHelper, isLauncher, isLibrary, isOwn, packages };
