// Which line of the server's own set off the work that is running, and which one still awaits.
"use strict";

const { createHook, executionAsyncResource } = require("node:async_hooks");
const stacks = require("./stacks.cjs");

/** @typedef {{frames: import("./stacks.cjs").Frame[], isOfStart: boolean}} Origin */

/** These serve one piece of work. A socket outlives the call that opened it. */
const ONE_OFF = new Set(
  `PROMISE TickObject Timeout Immediate Microtask FSREQCALLBACK FSREQPROMISE FILEHANDLECLOSEREQ
  GETADDRINFOREQWRAP TCPCONNECTWRAP PROCESSWRAP`.split(/\s+/),
);
const MOST_PENDING = 5000;
/** From one reply to the next. It keeps a loop in the server from being slowed by much. */
const MOST_STACKS = 3000;
/** @type {Origin} What was set off before the first reply is background work, and holds up no call. */
const START = { frames: [], isOfStart: true };

/** @type {WeakMap<object, Origin>} */
const origins = new WeakMap();
/** @type {Map<number, import("./stacks.cjs").Frame[]>} The promises of calls, oldest first. */
const pending = new Map();
let stacksLeft = 0;
let isStarting = true;

const hook = createHook({
  init(id, type, _, resource) {
    if (!ONE_OFF.has(type)) return;
    const inherited = isStarting ? START : origins.get(executionAsyncResource());
    const frames = stacksLeft-- > 0 ? stacks.ownFrames() : [];
    const origin = frames.length > 0 ? { frames, isOfStart: inherited?.isOfStart ?? false } : inherited;
    if (origin) origins.set(resource, origin);
    const isOfCall = frames.length > 0 && !origin?.isOfStart;
    if (type === "PROMISE" && isOfCall && pending.size < MOST_PENDING) pending.set(id, frames);
  },
  before: (id) => void pending.delete(id),
  promiseResolve: (id) => void pending.delete(id),
});

function current() {
  const frames = stacks.ownFrames();
  return frames.length > 0 ? frames : (origins.get(executionAsyncResource())?.frames ?? []);
}

/** Each caller waits for the one that it called, so the deepest is the cause. */
function awaiting() {
  return [...pending.values()].reduce((best, frames) => (frames.length >= best.length ? frames : best), []);
}

function noteReply() {
  [isStarting, stacksLeft] = [false, MOST_STACKS];
}

module.exports = { awaiting, current, hook, noteReply };
