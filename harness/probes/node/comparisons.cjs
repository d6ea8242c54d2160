// Compared values. Operands are only noted while the server runs; they are looked into when the
// notes are taken, and only if the harness is recording. No getter or proxy trap is ever run.
"use strict";

const { types } = require("node:util");
const channel = require("./channel.cjs");

const SLOTS = 1 << 12;
const MOST_NOTES = 2048;
const MOST_NOTES_OF_A_SITE = 32;
const MOST_OTHERS = 64;
const LONGEST_OPERAND = 256;
const SAMPLES_OF_JSON = ['{"name":"alpha"}', '["alpha"]', '[{"name":"alpha"}]'];

/** @type {unknown[]} */
const held = new Array(SLOTS).fill(undefined);
const notesOfSite = new Uint8Array(SLOTS);

/** @type {{site: number, operation: string, left: unknown, right: unknown}[]} */
let notes = [];

/**
 * Keeps the first operand until `release` brings the second.
 * @param {number} site
 * @param {unknown} left
 */
function hold(site, left) {
  held[site % SLOTS] = left;
  return left;
}

/**
 * @param {number} site
 * @param {string} operation
 * @param {unknown} right
 */
function release(site, operation, right) {
  const slot = site % SLOTS;
  if (notesOfSite[slot] < MOST_NOTES_OF_A_SITE && notes.length < MOST_NOTES) {
    const left = held[slot];
    // Equal values teach nothing, and a loop over characters must get to the one that differs.
    if (left !== right || operation !== "equal") {
      notesOfSite[slot]++;
      notes.push({ site, operation, left, right });
    }
  }
  return right;
}

/** @param {unknown} value */
function operand(value) {
  if (typeof value === "string") return value.slice(0, LONGEST_OPERAND).toWellFormed();
  if (typeof value === "bigint") return Number(value);
  return Number.isFinite(value) ? value : undefined;
}

/**
 * @param {any} collection
 * @param {boolean} wantsKeys Of a plain object or an array.
 * @returns {unknown[] | undefined}
 */
function members(collection, wantsKeys) {
  if (typeof collection !== "object" || !collection || types.isProxy(collection)) return undefined;
  /** @type {Iterable<unknown>} */
  let all;
  if (types.isMap(collection)) all = Map.prototype.keys.call(collection);
  else if (types.isSet(collection)) all = Set.prototype.keys.call(collection);
  else if (Array.isArray(collection)) all = wantsKeys ? [] : Array.prototype.values.call(collection);
  else all = wantsKeys && !ArrayBuffer.isView(collection) ? Object.keys(collection) : [];
  const first = [];
  for (const member of all) if (first.push(member) === MOST_OTHERS) break;
  return first;
}

/**
 * @param {string} operation
 * @param {unknown} left
 * @param {unknown} right
 * @returns {[relation: string, subject: unknown, others: unknown[] | undefined]}
 */
function describe(operation, left, right) {
  if (types.isRegExp(left)) return ["matches", right, [left.source]];
  if (types.isRegExp(right)) return ["matches", left, [right.source]];
  switch (operation) {
    case "in":
      return describe("key", right, left);
    case "literal in":
      return describe("field", right, left);
    case "number":
      return ["matches", right, typeof right === "string" && isNaN(+right) ? ["^[1-9]{2}$"] : []];
    case "replaces":
      return ["matches", left, undefined]; // A text, not a pattern, is replaced.
    case "json":
      return ["equal", right, typeof right === "string" && !/^[[{]/.test(right) ? SAMPLES_OF_JSON : []];
    case "key":
      return ["equal", right, members(left, true)];
    case "field": {
      const keys = members(left, true);
      return ["field", right, keys?.includes(right) ? undefined : keys];
    }
    case "contains":
      if (typeof left !== "string") return ["equal", right, members(left, false)];
  }
  return [operation, left, [right]];
}

function take() {
  if (notes.length === 0) return "";
  const taken = notes;
  notes = [];
  for (const { site } of taken) notesOfSite[site % SLOTS] = 0;
  if (!channel.isRecordingComparisons()) return "";
  let records = "";
  for (const { site, operation, left, right } of taken) {
    const [relation, subject, candidates] = describe(operation, left, right);
    const others = candidates?.map(operand).filter((other) => other !== undefined);
    if (operand(subject) !== undefined && others && (others.length > 0 || relation === "field")) {
      records += channel.record("compared", [site, relation, operand(subject), others]);
    }
  }
  return records;
}

module.exports = { hold, release, take };
