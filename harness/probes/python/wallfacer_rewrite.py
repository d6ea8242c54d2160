"""Adds edge counters and hooks to a module's syntax tree. Original nodes keep their position."""

import ast
import os
import re
import zlib
from types import CodeType
from typing import Any, TypeVar

import wallfacer_runtime as runtime

Node = TypeVar("Node", bound=ast.AST)
Function = TypeVar("Function", ast.FunctionDef, ast.AsyncFunctionDef)

LONGEST_CONSTANT = 100

# What a method asks of its receiver and first argument.
METHODS = {
    name: operation
    for operation, names in {
        "prefix": "startswith removeprefix",
        "suffix": "endswith removesuffix",
        "contains": "find rfind index count split rsplit partition rpartition",
        "key": "get pop",
        "matches": "match fullmatch search findall finditer",
    }.items()
    for name in names.split()
}

# A function with such a name may send its first argument to a database.
QUERYING = re.compile(r"exec|query|fetch|prepare|sql|^(text|raw)$", re.IGNORECASE)

# These decorators compile a function's bytecode themselves, and would not know our hooks.
COMPILERS = ("jit", "vectorize", "cfunc")


def compile_instrumented(name: str, path: str, source: bytes, is_own: bool) -> CodeType:
    """Also reports the module's constants and lines, which is needed only once in a run."""
    tree = ast.parse(source, path)
    rewriter = Rewriter(path, source, is_own)
    rewriter.visit(tree)
    if name == "__main__":
        # A script has none of these, but we have it loaded like a module.
        reset = ast.parse("__spec__ = __package__ = __cached__ = None").body
        tree.body = _after_preamble(tree.body, reset)
    code = compile(tree, path, "exec", dont_inherit=True)
    runtime.report("constants", list(rewriter.constants))
    if is_own:
        runtime.report("own", [path, ""])
    if rewriter.counts_lines:
        runtime.report("lines", [rewriter.path, sorted(rewriter.lines)])
    return code


def _is_preamble(statement: ast.stmt) -> bool:
    """Docstrings and `__future__` imports must stay first."""
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _preamble_length(body: list[ast.stmt]) -> int:
    return next((index for index, each in enumerate(body) if not _is_preamble(each)), len(body))


def _after_preamble(body: list[ast.stmt], added: list[ast.stmt]) -> list[ast.stmt]:
    length = _preamble_length(body)
    return body[:length] + added + body[length:]


def _at(origin: ast.AST, node: Node) -> Node:
    """Gives the new nodes of a tree the position of `origin`."""
    for child in ast.iter_child_nodes(node):
        if not hasattr(child, "lineno"):
            _at(origin, child)
    return ast.copy_location(node, origin)


def _ours(name: str) -> ast.expr:
    return ast.Attribute(ast.Constant(runtime.PLACEHOLDER), name, ast.Load())


def _parsed_by(function: ast.expr) -> str | None:
    """What a function makes of a text."""
    match function:
        case ast.Name("int" | "float"):
            return "number"
        case ast.Attribute(ast.Name("json"), "loads"):
            return "json"
    return None


def _call(hook: str, *arguments: ast.expr | int | str) -> ast.expr:
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(_ours(hook), nodes, [])


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _literals(pattern: ast.pattern) -> list[ast.expr]:
    if isinstance(pattern, ast.MatchOr):
        return [value for choice in pattern.patterns for value in _literals(choice)]
    if isinstance(pattern, ast.MatchAs) and pattern.pattern:
        return _literals(pattern.pattern)
    if isinstance(pattern, ast.MatchValue) and not isinstance(pattern.value, ast.Attribute):
        return [pattern.value]
    return []


class Rewriter(ast.NodeTransformer):
    def __init__(self, path: str, source: bytes, is_own: bool) -> None:
        # A library only guides the search: its errors and its lines are not the server's.
        self.is_own = is_own
        self.counts_lines = is_own and runtime.COUNTS_LINES
        self.path = os.path.realpath(path)
        self.constants: dict[str | float, None] = {}
        self.lines: set[int] = set()
        # Numbered in a row from a hash: alike on every machine, and no two of a module collide.
        self.last_edge = self.last_site = zlib.crc32(source) >> 3

    # Edges

    def new_edge(self) -> int:
        self.last_edge += 1
        return self.last_edge % runtime.EDGES

    def counter(self, origin: ast.AST) -> ast.stmt:
        """`counters[edge] = successor[counters[edge]]`, at half the cost of a call."""
        edge = self.new_edge()
        old = ast.Subscript(_ours("counters"), ast.Constant(edge), ast.Load())
        new = ast.Subscript(_ours("counters"), ast.Constant(edge), ast.Store())
        return _at(origin, ast.Assign([new], ast.Subscript(_ours("successor"), old, ast.Load())))

    def counted(self, value: ast.expr) -> ast.expr:
        return _at(value, ast.BoolOp(ast.Or(), [_call("hit", self.new_edge()), value]))

    def visit(self, node: ast.AST) -> Any:
        if not self.counts_lines or not isinstance(node, ast.stmt) or _is_preamble(node):
            return super().visit(node)
        self.lines.add(node.lineno)
        reach = _at(node, ast.Expr(_call("reach", self.path, node.lineno)))
        rewritten = super().visit(node)
        return [reach, *rewritten] if isinstance(rewritten, list) else [reach, rewritten]

    def visit_If(self, node: ast.If) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, self.counter(node))
        node.orelse.insert(0, self.counter(node))
        return node

    def visit_loop(self, node: ast.For | ast.AsyncFor | ast.While) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, self.counter(node))
        return node

    visit_For = visit_AsyncFor = visit_While = visit_loop

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        node.body.append(self.counter(node))
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        caught = [_at(node, ast.Expr(_call("caught")))] if self.is_own else []
        node.body[:0] = [self.counter(node), *caught]
        return node

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        # Tells a function that got to its end from one that something raised in.
        self.generic_visit(node)
        return [self.counter(node), node]

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        node.body, node.orelse = self.counted(node.body), self.counted(node.orelse)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        node.values[1:] = map(self.counted, node.values[1:])
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        if node.ifs:
            node.ifs.append(self.counted(_at(node.ifs[-1], ast.Constant(True))))
        return node

    def visit_function(self, node: Function) -> Function:
        decorators = [ast.unparse(each).partition("(")[0] for each in node.decorator_list]
        if any(word in decorator for decorator in decorators for word in COMPILERS):
            return node
        returns, node.returns = node.returns, None
        self.generic_visit(node)
        node.returns = returns
        length: int = _preamble_length(node.body)
        body = [self.counter(node), *node.body[length:]]
        # For special methods and properties, KeyError and AttributeError are ways to answer.
        may_answer = node.name.endswith("__") or any("property" in each for each in decorators)
        if self.is_own and not may_answer:
            report = [ast.Expr(_call("escaped")), ast.Raise()]
            body = [
                _at(
                    node,
                    ast.Try(body, [ast.ExceptHandler(_ours("SUSPECTS"), None, report)], [], []),
                )
            ]
        node.body[length:] = body
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_function

    # Annotations may be turned back into text, so they stay as written.

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.value = node.value and self.visit(node.value)
        return node

    # Compared values

    def watch(self, operation: str, left: ast.expr, right: ast.expr) -> tuple[ast.expr, ast.expr]:
        self.last_site += 1
        if operation == "key" and _is_text(right):
            operation = "field"
        return (
            _at(left, _call("hold", self.last_site, left)),
            _at(right, _call("release", self.last_site, operation, right)),
        )

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        operands = [node.left, *node.comparators]
        for index, operator in enumerate(node.ops):
            if isinstance(operator, ast.In | ast.NotIn):
                operation = "literal in" if _is_text(operands[index]) else "in"
            elif isinstance(operator, ast.Is | ast.IsNot):
                continue
            else:
                operation = "equal" if isinstance(operator, ast.Eq | ast.NotEq) else "order"
            operands[index : index + 2] = self.watch(operation, *operands[index : index + 2])
        node.left, *node.comparators = operands
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        may_be_key = isinstance(node.slice, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        if isinstance(node.ctx, ast.Load) and (may_be_key or _is_text(node.slice)):
            node.value, node.slice = self.watch("key", node.value, node.slice)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        method, arguments = node.func, node.args
        has_plain_arguments = arguments and not any(
            isinstance(each, ast.Starred) for each in arguments
        )
        if has_plain_arguments and (parsed := _parsed_by(method)):
            self.last_site += 1
            held = _call("hold", self.last_site, arguments[0])
            arguments[0] = _at(arguments[0], _call("release", self.last_site, parsed, held))
        name = getattr(method, "attr", None) or getattr(method, "id", "")
        if has_plain_arguments and self.is_own and QUERYING.search(name):
            arguments[0] = _at(arguments[0], _call("statement", arguments[0]))
        if not isinstance(method, ast.Attribute) or not has_plain_arguments:
            return node
        is_of_re = isinstance(method.value, ast.Name) and method.value.id in ("re", "regex")
        if is_of_re or method.attr == "compare_digest":
            if len(arguments) > 1 and method.attr not in ("compile", "sub", "subn"):
                arguments[:2] = self.watch("matches" if is_of_re else "equal", *arguments[:2])
            elif len(arguments) > 2 and method.attr in ("sub", "subn"):
                arguments[0], arguments[2] = self.watch("matches", arguments[0], arguments[2])
        elif len(arguments) > 1 and method.attr in ("sub", "subn"):
            method.value, arguments[1] = self.watch("matches", method.value, arguments[1])
        elif method.attr in METHODS:
            method.value, arguments[0] = self.watch(
                METHODS[method.attr], method.value, arguments[0]
            )
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        for case in node.cases:
            case.body.insert(0, self.counter(case.pattern))
        literals = [value for case in node.cases for value in _literals(case.pattern)]
        if literals:
            cases = _at(node.subject, ast.Tuple(literals, ast.Load()))
            both = ast.Tuple(list(self.watch("equal", node.subject, cases)), ast.Load())
            node.subject = _at(node.subject, ast.Subscript(both, ast.Constant(0), ast.Load()))
        return node

    # Constants

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return node if _is_preamble(node) else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        value = node.value
        if isinstance(value, str):
            if 0 < len(value) <= LONGEST_CONSTANT and value.isprintable():
                self.constants[value] = None
        elif (
            isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1 << 64
        ):
            self.constants[value] = None
        return node
