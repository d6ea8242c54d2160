// Writes a stack to the journal, with what the server was doing there.
//
// Positions are those of the code as it runs. The harness takes them back to the source.
"use strict";

const { fileURLToPath } = require("node:url");
const channel = require("./channel.cjs");
const ownership = require("./ownership.cjs");

/** @typedef {[file: string, line: number, column: number, name: string]} Frame */

const DEEPEST = 40;
const LONGEST_TEXT = 500;

/** @type {Map<string, string>} By the name that V8 gives: the path if it is the server's, or "". */
const ownFiles = new Map();

/** @param {string} name */
function ownFile(name) {
  let file = ownFiles.get(name);
  if (file === undefined) {
    const path = name.startsWith("file:") ? fileURLToPath(name) : name;
    ownFiles.set(name, (file = ownership.isOwn(path) ? path : ""));
  }
  return file;
}

/** @returns {Frame[]} The server's own frames, innermost first, with those that await them. */
function ownFrames() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.prepareStackTrace = (_, calls) => calls;
    Error.stackTraceLimit = DEEPEST;
    const calls = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
    return calls.flatMap((call) => {
      const file = ownFile(call.getFileName() ?? "");
      const [line, column] = [call.getLineNumber() ?? 0, call.getColumnNumber() ?? 0];
      return file ? [/** @type {Frame} */ ([file, line, column, call.getFunctionName() ?? ""])] : [];
    });
  } catch {
    return []; // Such as a frozen `Error`, or a stack that is nearly full.
  } finally {
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
}

/**
 * @param {string} act
 * @param {string} text
 * @param {Frame[]} frames
 */
function record(act, text, frames) {
  return channel.record("site", [act, text.slice(0, LONGEST_TEXT).toWellFormed(), frames]);
}

/** @type {(act: string, text: string, frames: Frame[]) => void} */
function report(act, text, frames) {
  if (frames.length > 0) channel.append(record(act, text, frames));
}

module.exports = { ownFrames, record, report };
