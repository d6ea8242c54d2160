// Instruments one file with the parser that Node bundles.
//
// Text is only ever inserted, on the same line and between marks, so line numbers hold and the
// original text of a function can be had back.
"use strict";

const { createHash } = require("node:crypto");
const channel = require("./channel.cjs");
const { Planner } = require("./planner.cjs");
const sourceMap = require("./source_map.cjs");

/** How esbuild, Bun and Rolldown head each file of a bundle. */
const BUNDLED_FILE = /^ *\/\/(?: |#region )(\S+\.[cm]?[jt]sx?)$/gm;

/** @type {{parse?: (source: string, options: object) => any}} */
const acorn = {};

/** @param {string} source */
function parse(source) {
  const options = { ecmaVersion: "latest", preserveParens: true, allowReturnOutsideFunction: true };
  try {
    return acorn.parse?.(source, { ...options, sourceType: "module" });
  } catch {
    return acorn.parse?.(source, { ...options, sourceType: "script" });
  }
}

/**
 * The index of the last of the sorted `starts` that is not after `position`.
 * @param {number[]} starts
 * @param {number} position
 */
function indexAt(starts, position) {
  let [low, high] = [-1, starts.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (starts[middle] <= position) low = middle;
    else high = middle - 1;
  }
  return low;
}

/**
 * @param {string} source
 * @returns {(start: number, end: number) => boolean} Whether a span is a bundled dependency's.
 */
function dependencyFinder(source) {
  const heads = [...source.matchAll(BUNDLED_FILE)];
  const areDependencies = heads.map((head) => head[1].includes("node_modules/"));
  // One such comment may be the author's own.
  if (areDependencies.filter(Boolean).length < 2) return () => false;
  const starts = heads.map((head) => head.index);
  return (start, end) => {
    const index = indexAt(starts, start);
    return areDependencies[index] && index === indexAt(starts, end - 1);
  };
}

/**
 * Also reports the file's constants and lines, which is needed only once in a run.
 * @param {string} file
 * @param {string} source
 * @param {string} parser The source of acorn.
 * @param {boolean} countsLines
 * @param {boolean} isOwn
 */
function rewrite(file, source, parser, countsLines, isOwn) {
  if (!acorn.parse) new Function("exports", "module", parser)(acorn, {});
  const breaks = source.matchAll(/\r\n?|[\n\u2028\u2029]/g);
  const lineStarts = [0, ...Array.from(breaks, (found) => found.index + found[0].length)];
  const placeOf = (/** @type {number} */ position) => {
    const line = indexAt(lineStarts, position);
    return { line, column: position - lineStarts[line] };
  };
  const map = sourceMap.read(file, source);
  const isTranspiled = countsLines && map?.isInline && !/\.[cm]?js$/.test(file);
  const originalLine = isTranspiled ? sourceMap.lineFinder(map.payload) : undefined;

  /** @type {Set<number>} */
  const lines = new Set();
  const reach = (/** @type {number} */ position) => {
    const { line, column } = placeOf(position);
    const number = 1 + (originalLine?.(line, column) ?? line);
    lines.add(number);
    return `;__wf.reach(${JSON.stringify(file)},${number});`;
  };

  // Numbered in a row from a hash: alike on every machine, and no two of a file collide.
  const withoutPaths = source.split("//# sourceMappingURL=")[0];
  const firstId = createHash("sha256").update(withoutPaths).digest().readUInt32LE() >>> 3;
  const planner = new Planner(firstId, dependencyFinder(source), countsLines ? reach : undefined, isOwn);
  planner.visit(parse(source));

  let rewritten = "";
  let copied = 0;
  const shifts = [];
  for (const { position, text } of planner.insertions.sort((a, b) => a.position - b.position)) {
    // The space keeps the mark from joining a `/` before it.
    const marked = ` /*<*/${text}/*>*/`;
    rewritten += source.slice(copied, position) + marked;
    copied = position;
    if (map) shifts.push({ ...placeOf(position), length: marked.length });
  }
  rewritten += source.slice(copied);
  // If we have broken the syntax, this throws and the file runs as it is.
  parse(rewritten);

  channel.append(channel.record("constants", [...planner.constants]));
  if (countsLines) channel.append(channel.record("lines", [file, [...lines]]));
  return map ? rewritten + sourceMap.shiftedComment(map.payload, shifts) : rewritten;
}

module.exports = { rewrite };
