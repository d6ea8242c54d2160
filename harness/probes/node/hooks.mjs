// Runs on Node's loader thread, which exists when the server uses a loader such as `tsx`.

import loader from "./loader.cjs";
import ownership from "./ownership.cjs";

/** @param {string[]} packages This thread does not know the entry point. */
export function initialize(packages) {
  for (const name of packages) ownership.packages.add(name);
}

/**
 * @param {string} url
 * @param {object} context
 * @param {Function} next
 */
export async function load(url, context, next) {
  return loader.instrumentedModule(url, await next(url, context));
}
