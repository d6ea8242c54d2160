// Stands in for an SDK: runs the function that a line names, and replies even if it throws.

exports.call = async (callback, argument) => callback(argument);

exports.serve = async (functions) => {
  for await (const line of require("node:readline").createInterface({ input: process.stdin })) {
    const [name, argument] = line.split(" ");
    try {
      console.log(String(await functions[name](argument)));
    } catch (error) {
      console.log(error.message);
    }
  }
};
