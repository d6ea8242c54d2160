// What the server does with a web API: the members that it looks for in a reply, and the deadlines
// that it sets.
//
// Only a reply that the mock API has marked is watched. It does so while it learns what is wanted.
"use strict";

const net = require("node:net");
const channel = require("./channel.cjs");

/** White space after the first bracket: two tabs, the reply's index in blanks, and a tab. */
const MARK = /^[[{]\t\t( *)\t/;
const TAB = 9;
/** The language looks for these by itself. */
const PROTOCOLS = new Set(["then", "toJSON"]);
const MOST_NOTES = 2000;
/** Node's own clients set shorter timers that end no wait. A longer one comes too late. In ms. */
const [SHORTEST_DEADLINE, LONGEST_DEADLINE] = [10_001, 60_000];
const [SHORT_PAUSE, LONGEST_PROMISED_PAUSE] = [25, 1000];

/** @type {Set<string>} */
const notes = new Set();

/**
 * @param {string} kind
 * @param {unknown} content
 */
function note(kind, content) {
  if (notes.size < MOST_NOTES) notes.add(channel.record(kind, content));
}

/**
 * @param {any} value
 * @param {number} reply
 * @param {string} pointer
 * @returns {unknown}
 */
function watched(value, reply, pointer) {
  if (typeof value !== "object" || value === null) return value;
  for (const key of Object.keys(value)) {
    const token = key.replaceAll("~", "~0").replaceAll("/", "~1");
    value[key] = watched(value[key], reply, `${pointer}/${token}`);
  }
  if (Array.isArray(value)) return value;
  /** @type {(access: string, name?: string) => void} */
  const read = (access, name = "") => note("read", [reply, pointer, access, name, true]);
  let isBeingPrinted = false;
  return new Proxy(value, {
    get(target, key) {
      if (key === Symbol.iterator || key === "0") read("items");
      else if (key === Symbol.toPrimitive) read("scalar");
      else if (typeof key === "string" && !(key in target)) {
        isBeingPrinted = key === "toJSON";
        if (!PROTOCOLS.has(key)) read("property", key);
      }
      return target[key];
    },
    has(target, key) {
      if (typeof key === "string" && !(key in target)) read("member", key);
      return key in target;
    },
    ownKeys(target) {
      if (!isBeingPrinted) read("entries");
      return Reflect.ownKeys(target);
    },
  });
}

/** @type {(parse: typeof JSON.parse, receiver: unknown, parameters: unknown[]) => unknown} */
function parseAndWatch(parse, receiver, parameters) {
  const [text] = parameters;
  try {
    const value = Reflect.apply(parse, receiver, parameters);
    const mark = typeof text === "string" && text.charCodeAt(1) === TAB && MARK.exec(text);
    return mark ? watched(value, mark[1].length, "") : value;
  } catch (error) {
    // The server's stack trace must not begin in the probe.
    if (error instanceof SyntaxError) Error.captureStackTrace(error, parseAndWatch);
    throw error;
  }
}
JSON.parse = new Proxy(JSON.parse, { apply: parseAndWatch });

/**
 * @param {any} owner
 * @param {string} name
 * @param {number} position Of the delay among the parameters.
 */
function noteDeadlines(owner, name, position) {
  owner[name] = new Proxy(owner[name], {
    apply(start, receiver, parameters) {
      const delay = parameters[position];
      if (typeof delay === "number" && delay >= SHORTEST_DEADLINE && delay <= LONGEST_DEADLINE) {
        note("deadline", Math.round(delay));
      }
      return Reflect.apply(start, receiver, parameters);
    },
  });
}

/**
 * Whether wallfacer wants a pause cut short, as for a back-off that the mock API does not need.
 * @param {unknown} delay
 */
function mayBeCut(delay) {
  const isLong = typeof delay === "number" && delay > SHORT_PAUSE && delay <= LONGEST_DEADLINE;
  return isLong && delay <= channel.longestPauseToCut();
}

globalThis.setTimeout = new Proxy(setTimeout, {
  apply(start, receiver, parameters) {
    const [callback, delay] = parameters;
    // A pause only resolves a promise. A deadline aborts something, or rejects with an error.
    const isPause = () => String(callback) === "function () { [native code] }" && callback.name === "";
    if (mayBeCut(delay) && isPause()) parameters[1] = SHORT_PAUSE;
    return Reflect.apply(start, receiver, parameters);
  },
});
const promisedTimers = require("node:timers/promises");
promisedTimers.setTimeout = new Proxy(promisedTimers.setTimeout, {
  apply(start, receiver, parameters) {
    const [delay, , options] = parameters;
    // A longer one, or one that can be called off, is mostly a deadline in a race.
    if (delay <= LONGEST_PROMISED_PAUSE && !options && mayBeCut(delay)) parameters[0] = SHORT_PAUSE;
    return Reflect.apply(start, receiver, parameters);
  },
});
noteDeadlines(globalThis, "setTimeout", 1);
noteDeadlines(promisedTimers, "setTimeout", 0);
noteDeadlines(AbortSignal, "timeout", 0);
noteDeadlines(net.Socket.prototype, "setTimeout", 0);

/** A client that brings its own bundle of authorities passes over `NODE_EXTRA_CA_CERTS`. */
function trustTheMock(/** @type {string} */ file) {
  const tls = require("node:tls");
  const certificate = require("node:fs").readFileSync(file);
  tls.createSecureContext = new Proxy(tls.createSecureContext, {
    apply(create, receiver, [options]) {
      const widened = options?.ca ? { ...options, ca: [options.ca, certificate].flat() } : options;
      return Reflect.apply(create, receiver, [widened]);
    },
  });
}
try {
  if (process.env.WALLFACER_MOCK_CERTIFICATE) trustTheMock(process.env.WALLFACER_MOCK_CERTIFICATE);
} catch {
  // The server's requests then fail, and the run says why.
}

function take() {
  if (notes.size === 0) return "";
  const records = [...notes].join("");
  notes.clear();
  return records;
}

module.exports = { take };
