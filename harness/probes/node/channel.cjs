// The two files that the harness reads. Node cannot map memory, so even edges go to the journal.
"use strict";

// Taken before the runtime, or anyone else, wraps them.
const { constants, openSync, readSync, writeSync } = require("node:fs");

const EDGES = 1 << 16;
const ROUND = EDGES;
const KIND = EDGES + 1;

const journal = openSync(`${__dirname}/journal`, constants.O_WRONLY | constants.O_APPEND);
const map = openSync(`${__dirname}/map`, "r+");
const round = Buffer.alloc(1);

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

function isRecordingComparisons() {
  return readSync(map, round, 0, 1, ROUND) === 1 && round[0] !== 0;
}

function announce() {
  writeSync(map, "j", KIND);
}

module.exports = { EDGES, announce, append, isRecordingComparisons, record };
