"""Positions: what a node's place in an expression means for a key that isn't there."""

from __future__ import annotations

import attrs

from whyflow import structs
from whyflow.expressions.functions import FUNCTIONS
from whyflow.expressions.tree import SUFFIXES, Guard, Node

_EMPTY = {"text": "''", "a number": "0", "an object": "`{}`"}
_LITERALS = {str: "''", int: "0", float: "0", bool: "false"}


@structs.frozen
class Position:
    """The place of a node in its expression. `guarded`, `tested`, `in_filter` and `guard` are as on a Node.

    top: paths start at the roots.
    covered: it continues a guarded path, past a projection.
    in_list: it is evaluated for each element of a list.
    """

    guard: Guard
    top: bool = True
    guarded: bool = False
    covered: bool = False
    tested: bool = False
    in_condition: bool = False
    in_filter: bool = False
    in_list: bool = False


def top_position(tree: Node, *, condition: bool) -> Position:
    return Position(_guard(tree, "false" if condition else "'default'"), in_condition=condition)


def position_of(parent: Node, index: int, outer: Position) -> Position:
    """The place of a node's child."""
    child = parent.children[index]
    if parent.kind in SUFFIXES and index == 0:
        return outer
    if parent.kind == "filter" and index == 2:
        guard = _guard(child, "false")
        return Position(guard, top=False, tested=True, in_condition=True, in_filter=True, in_list=True)
    if parent.kind in SUFFIXES:
        piped = parent.kind == "chain"
        return attrs.evolve(
            outer,
            top=False,
            guarded=outer.guarded and piped,
            covered=outer.guarded or outer.covered,
            in_filter=False,
            in_list=outer.in_list or not piped,
        )
    if parent.kind == "expref":
        guard = _guard(child, outer.guard.default)
        return Position(guard, top=False, in_condition=outer.in_condition, in_list=True)
    return _operand_position(parent, index, outer)


def _operand_position(parent: Node, index: int, outer: Position) -> Position:
    kind = f"{parent.value}()" if parent.kind == "call" else parent.kind
    child, last = parent.children[index], index == len(parent.children) - 1
    if (kind in ("or", "and", "not_null()") and last) or (kind == "if()" and index):
        # This child's value becomes its parent's. The default of a projection doesn't suit an element.
        is_element = outer.in_list and outer.guard.span != parent.span
        guard = _guard(child, "null" if is_element else outer.guard.default)
        return attrs.evolve(outer, guard=guard, guarded=outer.guarded and kind != "and", covered=False)
    is_test = kind in ("or", "and", "not", "if()")
    default = "false" if is_test else "null" if outer.in_filter else _default(parent, index)
    return attrs.evolve(
        outer,
        guard=_guard(child, default),
        guarded=kind == "not_null()"
        or (kind == "or" and not outer.in_condition)
        or (kind == "compare" and _is_null(parent.children[1 - index])),
        covered=False,
        tested=outer.in_list and (is_test or kind == "type()"),
        in_condition=outer.in_condition or kind == "if()",
    )


def _is_null(node: Node) -> bool:
    return node.kind == "literal" and node.value is None


def _guard(node: Node, default: str) -> Guard:
    result = node
    while result.kind == "chain":
        result = result.children[1]
    return Guard(node.span, "[]" if result.kind in ("project", "filter") else default)


def _default(parent: Node, index: int) -> str:
    """A value that this operand may have, written as an expression."""
    if parent.kind == "compare":
        other = parent.children[1 - index]
        unknown = "null" if parent.value in ("eq", "ne") else "0"
        return _LITERALS.get(type(other.value), unknown) if other.kind == "literal" else unknown
    if parent.kind != "call" or parent.value not in FUNCTIONS or parent.value == "map":
        return "[]" if parent.kind == "call" and index else "null"
    if parent.children[index].kind == "expref":
        return "0"
    kinds = FUNCTIONS[parent.value].kinds(index)
    return _EMPTY.get(kinds[0], "[]") if kinds else "null"
