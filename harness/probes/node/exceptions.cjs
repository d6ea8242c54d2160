// Programming errors that leave the server's own code.
//
// Each own function reports what passes out of it and each own `catch` withdraws what it gets, so
// an error that is still noted when the reply is written was handled by the SDK or by nobody.
"use strict";

const { fileURLToPath } = require("node:url");
const { types } = require("node:util");
const channel = require("./channel.cjs");
const ownership = require("./ownership.cjs");
const stacks = require("./stacks.cjs");

/** Libraries refuse input with `TypeError` too, so the engine's own are known by their wording. */
const MISTAKE = new RegExp(
  [
    "^Cannot (read|set|create|destructure|assign to|convert|use 'in'|mix BigInt|access '|add prop)",
    " is not (a function|a constructor|iterable|async iterable|defined)",
    "^(Assignment to constant|Reduce of empty array|Converting circular|Division by zero)",
    "^(Invalid array length|Invalid count value|Do not know how to serialize)",
  ].join("|"),
);

/**
 * V8 quotes source in some messages, such as "a.b is not a function". A hook in such a place is
 * called as `__wf[__wf.$hold || "a"](…)`, so that the message can be put right.
 */
const LABELLED = /__wf\[\(__wf\.\$\w+ \|\| "([^"]*)"\)\](?:\(\.\.\.\))?/g;

const FRAME = /^\s+at (?:async )?(?:(.*?) \()?((?:file:)?\/.*?):(\d+):(\d+)\)?$/gm;
const LONGEST_MESSAGE = 256;

/** @type {WeakSet<object>} */
const deliberate = new WeakSet();

/** @type {Error | undefined} */
let noted;
/** @type {Error | undefined} */
let reported;

/** @param {unknown} error */
function restoreMessage(error) {
  if (!types.isNativeError(error)) return;
  const message = Object.getOwnPropertyDescriptor(error, "message")?.value;
  if (typeof message !== "string" || !message.includes("__wf[")) return;
  Reflect.set(error, "stack", error.stack?.replace(LABELLED, "$1"));
  Reflect.set(error, "message", message.replace(LABELLED, "$1"));
}

/** @param {object} error What `throw new …` made. */
function thrown(error) {
  deliberate.add(error);
  return error;
}

/** @param {unknown} error It is leaving a function of the server's own. */
function escaped(error) {
  restoreMessage(error);
  noted = types.isNativeError(error) && !deliberate.has(error) ? error : undefined;
  return error;
}

/** @param {unknown} [error] Absent if the clause does not name it. */
function caught(error) {
  restoreMessage(error);
  noted = undefined;
  if (reported && (error === undefined || error === reported)) {
    reported = undefined;
    channel.append(channel.record("caught", process.pid));
  }
}

/** @param {unknown} handler What the server passes to a promise's `catch`. */
function catcher(handler) {
  if (typeof handler !== "function") return handler;
  return new Proxy(handler, {
    apply(target, receiver, parameters) {
      caught(parameters[0]);
      return Reflect.apply(target, receiver, parameters);
    },
  });
}

/** @param {Error & {code?: unknown}} error */
function isMistake(error) {
  if (!["TypeError", "ReferenceError", "RangeError"].includes(error.name)) return false;
  return error.code === "ERR_INVALID_ARG_TYPE" || MISTAKE.test(error.message);
}

function take() {
  const error = noted;
  noted = undefined;
  if (!error || !isMistake(error)) return "";
  const frames = [...String(error.stack).matchAll(FRAME)].map(([, name, place, line, column]) => ({
    file: place.startsWith("file:") ? fileURLToPath(place) : place,
    line: Number(line),
    // In any other file than a script, Node has already followed a source map.
    column: /\.[cm]?js$/.test(place) ? Number(column) : 0,
    name: name?.replace(/^Object\.| \[as .*/g, "") ?? "<anonymous>",
  }));
  const own = frames.filter(({ file }) => ownership.isOwn(file));
  const [frame] = own;
  if (!frame) return "";
  reported = error;
  const message = error.message.slice(0, LONGEST_MESSAGE).toWellFormed();
  const exception = [error.name, message, frame.file, frame.line, frame.name];
  /** @type {import("./stacks.cjs").Frame[]} */
  const stack = own.map(({ file, line, column, name }) => [file, line, column, name]);
  return channel.record("escaped", [process.pid, exception]) + stacks.record("raised", "", stack);
}

module.exports = { catcher, caught, escaped, take, thrown };
