// Reports, several times a second, where a server is stuck.
//
// A busy main thread runs no timer, so a worker has V8 interrupt it. That works inside a regular
// expression too.
"use strict";

const { Worker, workerData } = require("node:worker_threads");

const PERIOD = 40;
const TIME_TO_START = 2000;
/** Places in the memory that the two threads share. */
const [BEATS, IS_READY] = [0, 1];

/** @param {Int32Array} shared */
function interruptWhileBusy(shared) {
  const session = new (require("node:inspector").Session)();
  let [beats, isAsking] = [0, false];
  setInterval(() => {
    // Until the first beat, the server is only loading.
    const isBusy = beats > 0 && beats === Atomics.load(shared, BEATS);
    beats = Atomics.load(shared, BEATS);
    if (!isBusy || isAsking) return;
    isAsking = true;
    // Node would wait at its exit for a session that stayed.
    session.connectToMainThread();
    session.post("Runtime.evaluate", { expression: "__wf.interrupted()" }, () => {
      session.disconnect();
      isAsking = false;
    });
  }, 2 * PERIOD);
  Atomics.store(shared, IS_READY, 1);
  Atomics.notify(shared, IS_READY);
}

/**
 * @param {() => boolean} tick Says whether to go on.
 * @returns {() => void} Says that the server has loaded. A small one may be stuck before the first tick.
 */
function install(tick) {
  const shared = new Int32Array(new SharedArrayBuffer(8));
  const options = { workerData: { shared }, env: {}, execArgv: [], stdout: true, stderr: true };
  const worker = new Worker(__filename, options).on("error", () => {});
  worker.unref();
  // The processor time of its start must not count towards a call's.
  Atomics.wait(shared, IS_READY, 0, TIME_TO_START);
  const timer = setInterval(() => {
    Atomics.add(shared, BEATS, 1);
    if (tick()) return;
    clearInterval(timer);
    worker.terminate();
  }, PERIOD).unref();
  return () => Atomics.compareExchange(shared, BEATS, 0, 1);
}

if (require.main === module) interruptWhileBusy(workerData.shared);

module.exports = { install };
