// One function for each thing that the probe should see, or pass over.

import sdk from "sdk";

const TABLE = { key: "value" };

function look_up(text) {
  return TABLE[text].length; // the accident
}

sdk.serve({
  look_up,
  equal(text) {
    if (text === "magic") {
      return "opened";
    }
    return "closed";
  },
  choose(text) {
    switch (text) {
      case "left":
      case "right":
        return 1;
    }
  },
  order: (text) => text.length > 40,
  prefix: (text) => text.startsWith("head"),
  suffix: (text) => text.endsWith("tail"),
  contains: (text) => text.includes("part"),
  member: (text) => new Set(["one", "two"]).has(text),
  regex: (text) => /^a+$/.test(text),
  parse: (text) => Number(text),
  field: (text) => "debug" in { [text]: 1 },
  async rethrow(text) {
    try {
      look_up(text);
    } catch (error) {
      await null;
      throw error;
    }
  },
  deliberate(text) {
    throw new TypeError(`${text} is not a function`);
  },
  handled(text) {
    try {
      return look_up(text);
    } catch {
      return null;
    }
  },
  handled_beyond_library: (text) => sdk.call(look_up, text).catch(() => null),
  translated(text) {
    try {
      return look_up(text);
    } catch (cause) {
      throw new Error("no such key", { cause });
    }
  },
  refused: (text) => new URL(text),
});
