// Reports the line at which the server opens a file, runs a program, sends a request or exits.
"use strict";

const channel = require("./channel.cjs");
const origins = require("./origins.cjs");
const stacks = require("./stacks.cjs");

const READS = "readFile readdir opendir createReadStream".split(" ");
const CHANGES = `writeFile appendFile createWriteStream copyFile cp rename unlink rm rmdir mkdir mkdtemp
  truncate symlink link`.split(/\s+/);
const STATEMENT = /^[\s(]*(select|insert|update|delete|with|create|drop|alter|replace|pragma|explain|begin|call|copy|show|set|describe|truncate|merge)\b/i;

/** It keeps a loop in the server from being slowed by much. */
const MOST_IN_A_SECOND = 1000;

let [second, noted] = [0, 0];

/** @param {unknown} value */
function textOf(value) {
  return typeof value === "string" || value instanceof URL || Buffer.isBuffer(value) ? String(value) : "";
}

/**
 * @param {string} act
 * @param {() => unknown[]} parts
 */
function note(act, parts) {
  try {
    const now = Math.floor(process.uptime());
    if (now !== second) [second, noted] = [now, 0];
    const frames = noted < MOST_IN_A_SECOND && channel.watches(channel.EFFECTS) ? origins.current() : [];
    noted += Math.sign(frames.length);
    stacks.report(act, parts().map(textOf).filter(Boolean).join(" "), frames);
  } catch {
    // The server's call must go on, and fail in its own words.
  }
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {(parameters: any[], receiver: any) => void} before
 */
function wrap(owner, name, before) {
  if (typeof owner[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply(act, receiver, parameters) {
      before(parameters, receiver);
      return Reflect.apply(act, receiver, parameters);
    },
  });
}

function watchFiles() {
  const fs = require("node:fs");
  /** @type {(name: string, before: (parameters: any[]) => void) => void} */
  const wrapEachForm = (name, before) => {
    wrap(fs, name, before);
    wrap(fs, `${name}Sync`, before);
    wrap(fs.promises, name, before);
  };
  for (const name of READS) wrapEachForm(name, ([path]) => note("opened", () => [path]));
  for (const name of CHANGES) {
    const paths = /^(copyFile|cp|rename|symlink|link)$/.test(name) ? 2 : 1;
    wrapEachForm(name, (parameters) => note("changed", () => parameters.slice(0, paths)));
  }
  wrapEachForm("open", ([path, flags]) => {
    const writes = typeof flags === "number" ? flags & 3 : /[wa+]/.test(textOf(flags));
    note(writes ? "changed" : "opened", () => [path]);
  });
  wrap(fs, "writeSync", ([descriptor, text]) => descriptor === 1 && notePrint(text));
}

/** @param {unknown} text */
function notePrint(text) {
  if (!textOf(text).startsWith("{") || !textOf(text).includes('"jsonrpc"')) note("printed", () => [text]);
}

function watchPrograms() {
  const programs = require("node:child_process");
  wrap(programs.ChildProcess.prototype, "spawn", ([options]) => note("ran", () => options.args));
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    wrap(programs, name, (parameters) => note("ran", () => parameters.flat()));
  }
  for (const name of ["exit", "abort", "kill"]) wrap(process, name, () => note("exited", () => []));
  process.on("uncaughtExceptionMonitor", () => note("exited", () => []));
}

function watchNetwork() {
  const net = require("node:net");
  require("node:diagnostics_channel").subscribe("undici:request:create", (/** @type {any} */ { request }) =>
    note("requested", () => [request.method, `${request.origin}${request.path}`]),
  );
  for (const client of [require("node:http"), require("node:https")]) {
    for (const name of ["request", "get"]) {
      wrap(client, name, ([to]) => note("requested", () => [textOf(to) || `${to.hostname ?? to.host}${to.path}`]));
    }
  }
  wrap(net.Socket.prototype, "connect", (parameters) =>
    note("connected", () => parameters.flat().map((to) => (to?.port ? `${to.host}:${to.port}` : to))),
  );
  wrap(net.Socket.prototype, "write", ([text], socket) => socket.fd === 1 && notePrint(text));
}

/**
 * @param {string} act
 * @param {any} value The first argument of a call whose name suggests the act.
 */
function passed(act, value) {
  const member = (/** @type {string} */ name) => Object.getOwnPropertyDescriptor(value ?? {}, name)?.value;
  const text = typeof value === "string" ? value : (member("text") ?? member("sql"));
  if (typeof text === "string" && (act !== "queried" || STATEMENT.test(text))) note(act, () => [text]);
}

function install() {
  origins.hook.enable();
  watchFiles();
  watchPrograms();
  watchNetwork();
  require("node:module").syncBuiltinESMExports();
}

module.exports = { install, passed };
