// Decides what to insert where, in one walk over a file's syntax tree.
"use strict";

const { EDGES } = require("./channel.cjs");

/** @typedef {any} Node A node of an ESTree. */
/** @typedef {{position: number, text: string}} Insertion */

const LONGEST_CONSTANT = 100;

/** What a method asks of its receiver and first argument. */
const METHODS = new Map(
  Object.entries({
    prefix: "startsWith",
    suffix: "endsWith",
    contains: "includes indexOf lastIndexOf split",
    key: "get has hasOwnProperty",
    matches: "test exec match matchAll search",
    replaces: "replace replaceAll",
  }).flatMap(([operation, names]) => names.split(" ").map((name) => [name, operation])),
);

/** What a function makes of a text. */
function parsedBy(/** @type {Node} */ callee) {
  if (["Number", "parseInt", "parseFloat", "BigInt"].includes(callee.name)) return "number";
  return callee.object?.name === "JSON" && callee.property.name === "parse" ? "json" : undefined;
}

/** What a function with such a name may do with its first argument. No wrapper could see these. */
const ACTS = Object.entries({
  evaluated: /^(eval|Function|Script|runIn\w+|compile|render(String)?|template)$/,
  compiled: /^(RegExp|match|matchAll|search)$/,
  queried: /exec|query|prepare|sql|raw|unsafe|^(run|all|each|get|any|one|many|none)$/i,
});

/** @type {Record<string, string[]>} The children whose source V8 may quote in an error message. */
const QUOTED = {
  CallExpression: ["callee"],
  NewExpression: ["callee"],
  TaggedTemplateExpression: ["tag"],
  ForOfStatement: ["right"],
  SpreadElement: ["argument"],
};

/** In a quoted expression of these types, the children are quoted too. */
const QUOTED_THROUGH = /^(Member|Parenthesized|Chain|Logical|Binary|Unary|Array|Sequence)Expression/;

const isText = (/** @type {Node} */ node) => node.type === "Literal" && typeof node.value === "string";
const isFunction = (/** @type {Node} */ node) => /Function|Class/.test(node.type);

/** No input can be steered by a comparison with this. */
const isTrivial = (/** @type {Node} */ node) =>
  node.type === "PrivateIdentifier" ||
  ["typeof", "void", "!"].includes(node.operator) ||
  ["undefined", "null", "true", "false"].includes(node.name ?? node.raw);

/**
 * Whether an expression can be put inside a call: not `super`, nor a part of `a?.b.c`.
 * @param {Node} node
 * @returns {boolean}
 */
function standsAlone(node) {
  const inner = node.type === "CallExpression" ? node.callee : node.object;
  return node.type !== "Super" && !node.optional && (!inner || standsAlone(inner));
}

/**
 * An expression as V8 quotes it.
 * @param {Node} node
 * @returns {string}
 */
function quotation(node) {
  switch (node.type) {
    case "Identifier":
      return node.name;
    case "PrivateIdentifier":
      return `#${node.name}`;
    case "ThisExpression":
      return "this";
    case "ParenthesizedExpression":
      return quotation(node.expression);
    case "CallExpression":
      return `${quotation(node.callee)}(...)`;
    case "MemberExpression": {
      const property = quotation(node.property);
      return quotation(node.object) + (node.computed ? `[${property}]` : `.${property}`);
    }
    default:
      return typeof node.value === "number" ? String(node.value) : "(intermediate value)";
  }
}

class Planner {
  /**
   * @param {number} firstId
   * @param {(start: number, end: number) => boolean} isDependency
   * @param {((position: number) => string) | undefined} reach What to put before each statement.
   * @param {boolean} isOwn A library only guides the search: its errors are not the server's.
   */
  constructor(firstId, isDependency, reach, isOwn) {
    this.isOwn = isOwn;
    this.lastEdge = this.lastSite = firstId;
    this.isDependency = isDependency;
    this.reach = reach;
    /** @type {Insertion[]} Those at one position are in the right order. */
    this.insertions = [];
    /** @type {Set<string | number>} */
    this.constants = new Set();
    /** @type {Map<Node, [before: string, after: string][]>} Planned by a node's parent. */
    this.wrappers = new Map();
    /** @type {Set<Node>} */
    this.quoted = new Set();
    /** @type {Set<Node>} Member expressions to leave alone. */
    this.unwatched = new Set();
    /** @type {Set<string>} What the function being visited declares with `var`. */
    this.variables = new Set();
  }

  /**
   * @param {number} position
   * @param {string} text
   */
  insert(position, text) {
    const insertion = { position, text };
    if (text) this.insertions.push(insertion);
    return insertion;
  }

  /**
   * @param {Node} node
   * @param {string} before
   * @param {string} after
   */
  wrap(node, before, after) {
    this.wrappers.set(node, [...(this.wrappers.get(node) ?? []), [before, after]]);
  }

  hit() {
    return `__wf.hit(${++this.lastEdge % EDGES})`;
  }

  /** @param {Node} node */
  visit(node) {
    const wrappers = this.wrappers.get(node) ?? [];
    for (const [before] of wrappers) this.insert(node.start, before);
    if (!this.isDependency(node.start, node.end)) {
      if (/Function/.test(node.type)) this.visitFunction(node);
      else if (!/^(Import|ExportAll)Declaration/.test(node.type) && !node.directive) {
        this.markQuoted(node);
        this.planEdges(node);
        if (this.isOwn) this.planExceptions(node);
        if (this.isOwn) this.planActs(node);
        this.planComparisons(node);
        this.noteNames(node);
        this.visitChildren(node);
      }
    }
    for (const [, after] of wrappers.reverse()) this.insert(node.end, after);
  }

  /** @param {Node} node */
  visitChildren(node) {
    const children = Object.values(node)
      .flat()
      .filter((child) => typeof child?.type === "string");
    // A shorthand property has one node in two roles.
    for (const child of [...new Set(children)].sort((a, b) => a.start - b.start)) this.visit(child);
  }

  /** @param {Node} node */
  visitFunction(node) {
    const { body, params } = node;
    const rethrow = this.isOwn ? "}catch(__error){throw __wf.escaped(__error)}" : "}finally{}";
    const outerVariables = this.variables;
    this.variables = new Set();
    for (const parameter of params) this.visit(parameter);
    if (body.type === "BlockStatement") {
      const start = body.body.findLast((/** @type {Node} */ each) => each.directive)?.end;
      this.insert(start ?? body.start + 1, `;${this.hit()};`);
      const opening = this.insert(start ?? body.start + 1, "try{");
      this.visit(body);
      // Inside a block, a function may not share its name with another or with a `var`.
      const clashes = body.body.some(
        (/** @type {Node} */ { type, id }) =>
          type === "FunctionDeclaration" && this.variables.size === this.variables.add(id.name).size,
      );
      if (clashes) opening.text = "";
      else this.insert(body.end - 1, rethrow);
    } else {
      this.wrap(body, `{${this.hit()};${this.reach?.(body.start) ?? ""}try{return `, `${rethrow}}`);
      this.visit(body);
    }
    this.variables = outerVariables;
  }

  /** @param {Node} node */
  markQuoted(node) {
    const target = node.id ?? (node.type === "AssignmentExpression" ? node.left : undefined);
    let children = (QUOTED[node.type] ?? []).map((name) => node[name]);
    if (target?.type.endsWith("Pattern")) children = [node.init ?? node.right];
    if (this.quoted.has(node) && QUOTED_THROUGH.test(node.type)) children = Object.values(node).flat();
    for (const child of children) this.quoted.add(child);
  }

  /**
   * @param {Node} statement
   * @param {string} [after]
   */
  countStatement(statement, after = "") {
    const reach = statement.type === "BlockStatement" ? "" : (this.reach?.(statement.start) ?? "");
    this.wrap(statement, `{${this.hit()};${reach}`, `}${after}`);
  }

  /** @param {Node} expression */
  countExpression(expression) {
    // A function would lose the name that V8 infers for it.
    if (!isFunction(expression) && !this.quoted.has(expression)) {
      this.wrap(expression, `(${this.hit()},`, ")");
    }
  }

  /** @param {Node[]} statements */
  countInList(statements) {
    statements.forEach((statement, index) => {
      if (this.isDependency(statement.start, statement.end)) return;
      const isExecuted = !statement.directive && !/^(Import|Function|Empty)/.test(statement.type);
      if (this.reach && isExecuted) this.wrap(statement, this.reach(statement.start), "");
      // Tells code that got this far from code that something threw in.
      const followsTry = statements[index - 1]?.type === "TryStatement";
      if (followsTry || (index > 0 && statement.type === "ReturnStatement")) {
        this.wrap(statement, `;${this.hit()};`, "");
      }
    });
  }

  /** @param {Node} node */
  planEdges(node) {
    if (node.type === "IfStatement") {
      this.countStatement(node.consequent, node.alternate ? "" : `else{${this.hit()}}`);
      if (node.alternate) this.countStatement(node.alternate);
    } else if (/^(For|While|DoWhile)/.test(node.type)) {
      this.countStatement(node.body);
    } else if (node.type === "SwitchCase" && node.consequent.length > 0) {
      this.wrap(node.consequent[0], `${this.hit()};`, "");
      this.countInList(node.consequent);
    } else if (node.type === "BlockStatement" || node.type === "Program") {
      this.countInList(node.body);
    } else if (node.type === "ConditionalExpression") {
      this.countExpression(node.consequent);
      this.countExpression(node.alternate);
    } else if (node.type === "LogicalExpression") {
      this.countExpression(node.right);
    }
  }

  /** @param {Node} node */
  planExceptions(node) {
    if (node.type === "CatchClause") {
      this.wrap(node.body, `{${this.hit()};__wf.caught(${node.param?.name ?? ""});`, "}");
    } else if (node.type === "ThrowStatement" && node.argument.type === "NewExpression") {
      this.wrap(node.argument, "__wf.thrown(", ")");
    } else if (node.type === "CallExpression") {
      const handler = node.arguments[["catch", "then"].indexOf(node.callee.property?.name)];
      if (handler && handler.type !== "SpreadElement") this.wrap(handler, "__wf.catcher(", ")");
    }
  }

  /** @param {Node} node */
  planActs(node) {
    if (node.type !== "CallExpression" && node.type !== "NewExpression") return;
    const name = node.callee.name ?? node.callee.property?.name ?? "";
    const [act] = ACTS.find(([, names]) => names.test(name)) ?? [];
    const text = node.arguments.at(name === "Function" ? -1 : 0);
    if (act && text && text.type !== "SpreadElement") this.wrap(text, `__wf.passed("${act}",`, ")");
  }

  /**
   * @param {string} operation
   * @param {Node} left
   * @param {Node[]} rights
   */
  watch(operation, left, ...rights) {
    if (!standsAlone(left) || rights.some((right) => right.type === "SpreadElement")) return;
    const hook = (/** @type {string} */ name, /** @type {Node} */ node) =>
      this.quoted.has(node) ? `__wf[__wf.$${name}||"${quotation(node)}"]` : `__wf.${name}`;
    const site = ++this.lastSite;
    this.wrap(left, `${hook("hold", left)}(${site},(`, "))");
    for (const right of rights) {
      const asked = operation === "key" && isText(right) ? "field" : operation;
      this.wrap(right, `${hook("release", right)}(${site},"${asked}",(`, "))");
    }
  }

  /** @param {Node} node */
  planComparisons(node) {
    if (node.type === "BinaryExpression" && !isTrivial(node.left) && !isTrivial(node.right)) {
      const { operator, left, right } = node;
      if (/^[=!]==?$/.test(operator)) this.watch("equal", left, right);
      else if (/^[<>]=?$/.test(operator)) this.watch("order", left, right);
      else if (operator === "in") this.watch(isText(left) ? "literal in" : "in", left, right);
    } else if (node.type === "SwitchStatement") {
      const tests = node.cases.map((/** @type {Node} */ each) => each.test).filter(Boolean);
      this.watch("equal", node.discriminant, ...tests);
    } else if (node.type === "NewExpression") {
      // A call in here would take the `new` for itself.
      for (let part = node.callee; part; part = part.object ?? part.tag) this.unwatched.add(part);
    } else if (node.type === "AssignmentExpression") {
      this.unwatched.add(node.left);
    } else if (node.type === "MemberExpression" && node.computed && !this.unwatched.has(node)) {
      const { type, name } = node.property;
      const isIndex = /^[ij]$|index$|idx$/i.test(name ?? "");
      if (/^(Identifier|Member|Call)/.test(type) && !isIndex) this.watch("key", node.object, node.property);
    } else if (node.type === "CallExpression" && parsedBy(node.callee)) {
      const [text] = node.arguments;
      const before = `__wf.release(${++this.lastSite},"${parsedBy(node.callee)}",`;
      if (text && text.type !== "SpreadElement") this.wrap(text, before, ")");
    } else if (node.type === "CallExpression" && node.callee.computed === false) {
      const { object, property } = node.callee;
      const [first, second] = node.arguments;
      const operation = METHODS.get(property.name);
      if (property.name === "hasOwn" && second && first.type !== "SpreadElement") {
        this.watch("key", first, second);
      } else if (operation && first) {
        this.quoted.add(object);
        this.watch(operation, object, first);
      }
    }
  }

  /** @param {Node} node */
  noteNames(node) {
    if (node.type === "VariableDeclaration" && node.kind === "var") {
      for (const { id } of node.declarations) this.variables.add(id.name);
    }
    const value = node.type === "TemplateElement" ? node.value.cooked : node.value;
    const isShortText = typeof value === "string" && value && value.length <= LONGEST_CONSTANT;
    if ((isShortText && value.isWellFormed()) || Number.isFinite(value)) this.constants.add(value);
  }
}

module.exports = { Planner };
