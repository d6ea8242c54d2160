// What the harness asks of a server that it has started to confirm or replay a finding. A server of
// the search loads none of the hooks.
"use strict";

const channel = require("./channel.cjs");
const stacks = require("./stacks.cjs");

/** @type {typeof import("./effects.cjs") | undefined} */
let effects;
/** @type {typeof import("./origins.cjs") | undefined} */
let origins;
/** @type {(() => void) | undefined} */
let noteLoaded;

function awaitDebugger() {
  const inspector = require("node:inspector");
  inspector.open(channel.debuggerPort(), "127.0.0.1");
  // Another process of the server has the port.
  if (!inspector.url()) return;
  inspector.waitForDebugger();
  // eslint-disable-next-line no-debugger
  debugger; // The server has not started yet. Set your breakpoints, and continue.
}

function begin() {
  if (channel.watches(channel.DEBUGGER)) awaitDebugger();
  if (channel.watches(channel.STALLS)) {
    noteLoaded = require("./stalls.cjs").install(() => {
      stacks.report("pending", "", origins?.awaiting() ?? []);
      return channel.watches(channel.STALLS);
    });
  }
  if (channel.watches(channel.EFFECTS)) {
    [effects, origins] = [require("./effects.cjs"), require("./origins.cjs")];
    effects.install();
  }
}

/** The search may go on with a server that triage has started. */
function beforeReply() {
  noteLoaded?.();
  origins?.noteReply();
  if (origins && !channel.watches(channel.EFFECTS)) {
    origins.hook.disable();
    effects = origins = undefined;
  }
}

/**
 * @template Value
 * @param {string} act
 * @param {Value} value
 */
function passed(act, value) {
  effects?.passed(act, value);
  return value;
}

const interrupted = () => stacks.report("blocking", "", stacks.ownFrames());

module.exports = { beforeReply, begin, interrupted, passed };
