// scripts/lint runs this from the repository's root, with NODE_PATH at the installed tools.

const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: ["error", "smart"],
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
