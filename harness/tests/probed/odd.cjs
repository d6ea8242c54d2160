/* eslint-disable -- Prints whatever instrumentation could disturb, in code that no linter likes. */

const noted = (value) => (console.log("evaluated", value), value)
const table = { Maker: class { made = true }, run() { return this === table }, number: 4 }
const key = "Maker", method = "run", number = "number", absent = undefined

function strict() { "use strict"; return this }
function clashing() { var twice; function twice() {} return typeof twice }
function hoisting() { return later(); function later() { return "hoisted" } }
const sendable = (text) => text === "a" ? { one: 1 } : text.startsWith("b") || 8/table[number]
const noisy = new Proxy({}, { ownKeys: () => noted([]) })

class Base { has(name) { return name } }
class Derived extends Base { #own; has(name) { return #own in this && super.has(name) } }

console.log(new table[key]().made, table[method](), absent?.inner[key].includes("x"), noisy[key])
console.log(strict(), clashing(), hoisting(), sendable.name, new Derived().has("it"))
console.log(String(sendable), sendable("c"), noted(1) < noted(2), Object.keys(globalThis))

outer: for (const row of [1, 2]) for (const column of [1, 2]) if (column > row) continue outer; else if (row > 1) noted(column)
switch (noted(2)) { case noted(1): case noted(2): noted("fell"); default: noted("through") }

for (const failing of [
  () => table.number.startsWith("x"),
  () => table[number].run(),
  () => (absent || table).missing(),
  () => { const { part } = table[absent] },
  () => { for (const item of table[number]); },
]) {
  try { failing() } catch ({ message, stack }) {
    console.log(message, stack.split("\n")[0], /odd.cjs:\d+/.exec(stack)[0])
  }
}
