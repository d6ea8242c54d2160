// What instrumented code calls, as the global `__wf`.
//
// Hooks hand their argument back and leave the operation to the server's own frame. They only take
// notes, which are written out just before the server writes to stdout or a socket.
"use strict";

const fs = require("node:fs");
const net = require("node:net");
const channel = require("./channel.cjs");
const comparisons = require("./comparisons.cjs");
const exceptions = require("./exceptions.cjs");
const network = require("./network.cjs");
const { beforeReply, interrupted, passed } = require("./watch.cjs");

/** What `rewrite.cjs` inserted. The text of an arrow function ends before the last mark. */
const INSERTED = / \/\*<\*\/.*?(\/\*>\*\/|$)/g;

const counts = new Uint8Array(channel.EDGES);
const touched = new Uint16Array(channel.EDGES);
let touchedLength = 0;

/** @param {number} edge */
function hit(edge) {
  const count = counts[edge];
  if (count === 0) touched[touchedLength++] = edge;
  if (count < 255) counts[edge] = count + 1;
}

function takeHits() {
  if (touchedLength === 0) return "";
  const hits = [];
  for (let index = 0; index < touchedLength; index++) {
    const edge = touched[index];
    hits.push(edge, counts[edge]);
    counts[edge] = 0;
  }
  touchedLength = 0;
  return channel.record("hits", hits);
}

const reached = new Set();

/**
 * @param {string} file
 * @param {number} line
 */
function reach(file, line) {
  if (reached.size < reached.add(`${line} ${file}`).size) {
    channel.append(channel.record("reached", [file, [line]]));
  }
}

function flush() {
  try {
    const records = takeHits() + comparisons.take() + exceptions.take() + network.take();
    if (records) channel.append(records);
    beforeReply();
  } catch {
    // A full disk only costs feedback.
  }
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {(receiver: any, first: unknown) => boolean} mayReply
 */
function flushBefore(owner, name, mayReply) {
  owner[name] = new Proxy(owner[name], {
    apply(write, receiver, parameters) {
      if (mayReply(receiver, parameters[0])) flush();
      return Reflect.apply(write, receiver, parameters);
    },
  });
}

for (const name of ["_write", "_writev"]) {
  flushBefore(net.Socket.prototype, name, (socket) => socket.fd !== 2);
}
for (const name of ["write", "writeSync", "writeFileSync"]) {
  flushBefore(fs, name, (_, descriptor) => descriptor === 1);
}
process.on("exit", flush);

// A function's text may be sent to a browser or a worker, where `__wf` does not exist.
Function.prototype.toString = new Proxy(Function.prototype.toString, {
  apply: (toString, receiver) => Reflect.apply(toString, receiver, []).replace(INSERTED, ""),
});

const { hold, release } = comparisons;
const { caught, catcher, escaped, thrown } = exceptions;
Object.defineProperty(globalThis, "__wf", {
  value: Object.freeze({
    ...{ hit, reach, hold, release, caught, catcher, escaped, thrown, passed, interrupted },
    // For calls that carry a label: see `LABELLED` in `exceptions.cjs`.
    ...{ $hold: "hold", $release: "release" },
  }),
});
