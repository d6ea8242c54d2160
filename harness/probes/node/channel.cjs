// The two files that the harness reads. Node cannot map memory, so even edges go to the journal.
"use strict";

// Taken before the runtime, or anyone else, wraps them.
const { constants, openSync, readSync, writeSync } = require("node:fs");

const EDGES = 1 << 16;
const ROUND = EDGES;
const KIND = EDGES + 1;
const HURRY = EDGES + 2;
const WATCH = EDGES + 3;
const DEBUGGER_PORT = EDGES + 4;
/** The bits at `WATCH`. */
const [EFFECTS, STALLS, DEBUGGER, UNCHANGED_CODE] = [1, 2, 4, 8];

const journal = openSync(`${__dirname}/journal`, constants.O_WRONLY | constants.O_APPEND);
const map = openSync(`${__dirname}/map`, "r+");
const flag = Buffer.alloc(1);

/**
 * @param {string} kind
 * @param {unknown} content
 */
function record(kind, content) {
  return `{"${kind}":${JSON.stringify(content)}}\n`;
}

/** @param {string} records */
function append(records) {
  writeSync(journal, records);
}

/** @param {number} position */
function isSet(position) {
  return readSync(map, flag, 0, 1, position) === 1 && flag[0] !== 0;
}

const isRecordingComparisons = () => isSet(ROUND);
/** In ms. */
const longestPauseToCut = () => (isSet(HURRY) ? 250 * flag[0] : 0);

/** @param {number} bit */
const watches = (bit) => isSet(WATCH) && (flag[0] & bit) !== 0;

function debuggerPort() {
  const port = Buffer.alloc(2);
  readSync(map, port, 0, 2, DEBUGGER_PORT);
  return port.readUInt16LE();
}

function announce() {
  writeSync(map, "j", KIND);
}

module.exports = {
  ...{ EDGES, EFFECTS, STALLS, DEBUGGER, UNCHANGED_CODE },
  ...{ announce, append, debuggerPort, isRecordingComparisons, longestPauseToCut, record, watches },
};
