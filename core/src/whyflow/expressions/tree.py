"""The tree that is evaluated: JMESPath's own, with each run of keys and indexes joined into one path."""

from __future__ import annotations

from typing import Any, TypeAlias

import attrs

from whyflow import structs
from whyflow.expressions.grammar import MAX_NESTING, Ast, parse_ast, too_deep

Span: TypeAlias = tuple[int, int]

# These work on the value of their first child, and on nothing else from outside.
SUFFIXES = frozenset({"chain", "project", "filter", "flatten", "values", "slice"})

_KINDS = {
    "literal": "literal",
    "comparator": "compare",
    "not_expression": "not",
    "function_expression": "call",
    "expref": "expref",
    "multi_select_list": "list",
    "multi_select_dict": "object",
    "projection": "project",
    "filter_projection": "filter",
    "flatten": "flatten",
    "pipe": "chain",
}


@structs.frozen
class Guard:
    """The `not_null` that would let a key be absent: the source to wrap, and a default that fits."""

    span: Span
    default: str

    def text(self, source: str) -> str:
        return f"not_null({source[self.span[0] : self.span[1]]}, {self.default})"


@structs.frozen(eq=False)
class Node:
    """One operation.

    value: a path's keys, a literal, a comparator, a function's name, an object's keys or a slice.
    spans: where each key of a path stands.
    head: "bare" or "quoted" for a path that starts with a name, rather than with `@`, a dot or an index.
    guarded: what is missing here is null.
    tested: a path into an element that is only tested for being there, as in `[?error]`.
    guard: what to write if a key of this path may be absent.
    in_filter: it is a part of a filter's test, where null makes an element drop out.
    """

    kind: str
    span: Span
    value: Any = None
    children: tuple[Node, ...] = ()
    spans: tuple[Span, ...] = ()
    head: str = ""
    guarded: bool = False
    tested: bool = False
    guard: Guard | None = None
    in_filter: bool = False

    def text(self, source: str) -> str:
        return source[self.span[0] : self.span[1]]


def parse_tree(source: str) -> Node:
    tree = _lower(parse_ast(source), (0, len(source)), 0)
    level = [tree]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in node.children]
    if level:
        raise too_deep(*tree.span)
    return tree


def _lower(ast: Ast, outer: Span, depth: int) -> Node:
    kind, span = ast["type"], ast.get("span", outer)
    if depth > MAX_NESTING:
        raise too_deep(*span)
    if kind in ("field", "index"):
        return Node("path", span, (ast["value"],), spans=(span,), head=ast.get("head", ""))
    if kind in ("identity", "current"):
        return Node("path", span, ())
    if kind == "slice":
        return Node("slice", span, slice(*ast["children"]), (Node("path", span, ()),))
    children = tuple(_lower(child, span, depth + 1) for child in _operands(ast))
    if kind in ("subexpression", "index_expression"):
        joined = children[0]
        for child in children[1:]:
            joined = _join(joined, child, span[0], depth)
        return attrs.evolve(joined, span=span)
    if kind == "value_projection":
        return Node("project", span, None, (Node("values", span, None, children[:1]), children[1]))
    return Node(_KINDS.get(kind) or kind.removesuffix("_expression"), span, ast.get("value"), children)


def _operands(ast: Ast) -> list[Ast]:
    """A node's children. A row of `||` or of `&&` is one node, so that its length is not depth."""
    kind = ast["type"]
    if kind not in ("or_expression", "and_expression"):
        return list(ast["children"])
    backwards = []
    while ast["type"] == kind:
        ast, right = ast["children"]
        backwards.append(right)
    return [ast, *reversed(backwards)]


def _join(left: Node, right: Node, start: int, depth: int) -> Node:
    """`right` applied to the value of `left`. The parser reads `a.b[*]` as `a.(b[*])`; this is `(a.b)[*]`."""
    span = (start, right.span[1])
    if depth > MAX_NESTING:
        raise too_deep(*span)
    if left.kind == right.kind == "path":
        if not right.value:
            return left
        return Node("path", span, left.value + right.value, spans=left.spans + right.spans, head=left.head)
    if right.kind in SUFFIXES:
        base = _join(left, right.children[0], start, depth + 1)
        return attrs.evolve(right, span=span, children=(base, *right.children[1:]))
    if right.kind == "path" and not right.value:
        return left
    return Node("chain", span, None, (left, right))
