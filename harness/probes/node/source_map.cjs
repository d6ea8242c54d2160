// Keeps a file's source map true after text was inserted, so that stack traces keep their lines.
"use strict";

const fs = require("node:fs");
const { SourceMap } = require("node:module");
const path = require("node:path");
const channel = require("./channel.cjs");

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const COMMENT = "//# sourceMappingURL=";
const INLINE = "data:application/json;base64,";

/** @typedef {import("node:module").SourceMapPayload} Payload */
/** @typedef {{line: number, column: number, length: number}} Shift From 0, in source order. */

/**
 * @param {string} file
 * @param {string} source
 * @returns {{payload: Payload, isInline: boolean} | undefined} Only a map that can be in use.
 */
function read(file, source) {
  const start = source.lastIndexOf(COMMENT);
  const url = start < 0 ? "" : source.slice(start + COMMENT.length).trim();
  if (/^data:\S*base64,\S*$/.test(url)) {
    const text = Buffer.from(url.slice(url.indexOf(",") + 1), "base64").toString();
    return { payload: JSON.parse(text), isInline: true };
  }
  const beside = path.join(path.dirname(file), url);
  const isInUse = process.sourceMapsEnabled || channel.watches(channel.DEBUGGER);
  if (!isInUse || !/^[^/\s]+$/.test(url) || !fs.existsSync(beside)) return undefined;
  return { payload: JSON.parse(fs.readFileSync(beside, "utf8")), isInline: false };
}

/**
 * A segment starts with its distance from the one before, as a base-64 quantity of variable length.
 * @param {string} segment
 * @returns {[distance: number, rest: string]}
 */
function splitSegment(segment) {
  let value = 0;
  let length = 0;
  for (let digit = 32; digit & 32 && length < segment.length; length++) {
    digit = DIGITS.indexOf(segment[length]);
    value += (digit & 31) * 32 ** length;
  }
  return [value % 2 ? -(value >> 1) : value >> 1, segment.slice(length)];
}

/** @param {number} distance */
function encode(distance) {
  let value = 2 * Math.abs(distance) + Number(distance < 0);
  let text = "";
  for (; value >= 32; value >>= 5) text += DIGITS[32 | (value & 31)];
  return text + DIGITS[value];
}

/**
 * The comment to append, which takes the place of the earlier one.
 * @param {Payload} payload
 * @param {Shift[]} shifts
 */
function shiftedComment(payload, shifts) {
  let next = 0;
  const lines = payload.mappings.split(";").map((segments, line) => {
    while (shifts[next]?.line < line) next++;
    let column = 0;
    const shifted = (/** @type {string} */ segment) => {
      const [distance, rest] = splitSegment(segment);
      column += distance;
      let added = 0;
      while (shifts[next]?.line === line && shifts[next].column < column) added += shifts[next++].length;
      return encode(distance + added) + rest;
    };
    return segments && segments.split(",").map(shifted).join(",");
  });
  const text = JSON.stringify({ ...payload, mappings: lines.join(";") });
  return `\n${COMMENT}${INLINE}${Buffer.from(text).toString("base64")}`;
}

/**
 * For source that a loader made from the file on disk: the file's line, from 0, for a position.
 * @param {Payload} payload
 * @returns {(line: number, column: number) => number}
 */
function lineFinder(payload) {
  const map = new SourceMap(payload);
  return (line, column) => {
    const entry = map.findEntry(line, column);
    return "originalLine" in entry ? entry.originalLine : line;
  };
}

module.exports = { lineFinder, read, shiftedComment };
