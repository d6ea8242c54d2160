// Swaps in instrumented source as the server's own files are loaded.
"use strict";

const fs = require("node:fs");
const { fileURLToPath, pathToFileURL } = require("node:url");
const channel = require("./channel.cjs");
const ownership = require("./ownership.cjs");

/** @type {any} Parts of this are undocumented, or newer than Node 20. */
const Module = require("node:module");

/** @typedef {{format?: string, source?: string | Uint8Array | null}} Loaded */

const COUNTS_LINES = "WALLFACER_PROBE_LINES" in process.env;

/**
 * Uses a deprecated or experimental part of Node. Its warning would be taken for the server's, and
 * under `--throw-deprecation` would end it.
 * @template Result
 * @param {() => Result} use
 */
function withoutWarnings(use) {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return use();
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** @returns {Record<string, string>} The source of Node's own modules. */
function nodeSources() {
  return withoutWarnings(() => /** @type {any} */ (process).binding("natives"));
}

/** @param {string} source TypeScript that Node is about to run by itself. */
function withoutTypes(source) {
  // Stripped types become blanks, so positions hold. Transformed ones need a map.
  const transforms = /** @type {any} */ (process.features).typescript === "transform";
  const options = transforms ? { mode: "transform", sourceMap: true } : {};
  return withoutWarnings(() => Module.stripTypeScriptTypes(source, options));
}

/**
 * The source to run in place of `source`: the same, if it is not the server's or anything fails.
 * @param {string} file
 * @param {string} source
 * @param {string} [format]
 */
function instrumented(file, source, format) {
  try {
    const isOwn = ownership.isOwn(file);
    if (!(isOwn || ownership.isLibrary(file)) || source.includes("/*>*/")) return source;
    if (channel.watches(channel.UNCHANGED_CODE)) {
      ownership.claimProcess();
      return source;
    }
    const usesMaps = process.sourceMapsEnabled || channel.watches(channel.DEBUGGER);
    const key = `${file} ${COUNTS_LINES} ${isOwn} ${usesMaps} ${source}`;
    const digest = require("node:crypto").createHash("sha256").update(key).digest("hex");
    const cacheFile = `${__dirname}/cache-${digest}`;
    if (!fs.existsSync(cacheFile)) {
      const plain = format?.endsWith("typescript") ? withoutTypes(source) : source;
      const parser = nodeSources()["internal/deps/acorn/acorn/dist/acorn"];
      const rewritten = require("./rewrite.cjs").rewrite(file, plain, parser, isOwn && COUNTS_LINES, isOwn);
      // Another process may be reading the cache, so the file appears whole or not at all.
      fs.writeFileSync(`${cacheFile}.${process.pid}`, rewritten);
      fs.renameSync(`${cacheFile}.${process.pid}`, cacheFile);
      if (isOwn) channel.append(channel.record("own", [file, `cache-${digest}`]));
    }
    ownership.claimProcess();
    channel.announce();
    return fs.readFileSync(cacheFile, "utf8");
  } catch {
    return source;
  }
}

/**
 * What a `load` hook returns for an ES module.
 * @param {string} url
 * @param {Loaded} loaded
 * @returns {Loaded}
 */
function instrumentedModule(url, loaded) {
  const { format, source } = loaded;
  if (!url.startsWith("file:") || !format?.startsWith("module") || !source) return loaded;
  const text = typeof source === "string" ? source : new TextDecoder().decode(source);
  return { ...loaded, source: instrumented(fileURLToPath(url), text, format) };
}

function hookCommonJs() {
  const compile = Module.prototype._compile;
  /**
   * @param {string} source
   * @param {string} file
   * @param {any[]} rest The format comes first.
   */
  Module.prototype._compile = function (source, file, ...rest) {
    return compile.call(this, instrumented(file, source, rest[0]), file, ...rest);
  };
}

/** Where Node reads ES modules through `fs.promises`, this saves a third of the start-up time. */
function hookModuleReads() {
  /** @type {any} */
  const promises = fs.promises;
  const plainReadFile = promises.readFile;
  /** @param {unknown[]} parameters */
  promises.readFile = function readFile(...parameters) {
    const content = plainReadFile(...parameters);
    const [url] = parameters;
    const isScript = url instanceof URL && url.protocol === "file:" && /\.m?[jt]s$/.test(url.pathname);
    // The server itself must get the file as it is.
    if (!isScript || !String(new Error().stack).includes("at getSource (node:")) return content;
    return content.then((/** @type {Buffer} */ bytes) => {
      const source = bytes.toString();
      const format = url.pathname.endsWith("ts") ? "module-typescript" : "module";
      const rewritten = instrumented(fileURLToPath(url), source, format);
      return rewritten === source ? bytes : Buffer.from(rewritten);
    });
  };
}

/** The hooks registered last see what the others made, such as the JavaScript from `tsx`. */
function hookEsModules() {
  const { register, registerHooks } = Module;
  let registrations = 0;
  const registerOurs = () => {
    // Each registration needs a URL of its own.
    const hooks = `${pathToFileURL(`${__dirname}/hooks.mjs`)}?${registrations++}`;
    withoutWarnings(() => register(hooks, { data: [...ownership.packages] }));
  };
  /** @type {{deregister(): void} | undefined} */
  let inThread;
  const registerOursInThread = () => {
    inThread?.deregister();
    inThread = registerHooks({
      /** @type {(url: string, context: object, next: Function) => Loaded} */
      load: (url, context, next) => instrumentedModule(url, next(url, context)),
    });
  };

  const options = `${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`;
  const readsThroughPromises = /^ +const .*readFile.*internal\/fs\/promises/m;
  if (/--(experimental-)?loader/.test(options)) registerOurs();
  else if (readsThroughPromises.test(nodeSources()["internal/modules/esm/load"])) hookModuleReads();
  else if (registerHooks) registerOursInThread();
  else registerOurs();

  for (const [name, ours] of Object.entries({
    register: registerOurs,
    registerHooks: registerOursInThread,
  })) {
    const theirs = Module[name];
    if (!theirs) continue;
    Module[name] = (/** @type {unknown[]} */ ...parameters) => {
      const result = theirs(...parameters);
      ours();
      return result;
    };
  }
}

function install() {
  hookCommonJs();
  hookEsModules();
}

module.exports = { install, instrumentedModule };
