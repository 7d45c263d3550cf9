"""The binding of a tree: which paths start at a root, which are guarded, and what is plainly a mistake.

A path becomes one of these nodes, or stays a path into the current value:

- "read": from a root.
- "either": inside a filter or projection, a name that is the element's key if it has one, or else a root.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs

from whyflow import lazy, structs
from whyflow.expressions.functions import misuse
from whyflow.expressions.positions import Position, position_of, top_position
from whyflow.expressions.scope import ROOTS
from whyflow.expressions.tree import Node, Span
from whyflow.values import Keys

if TYPE_CHECKING:
    from whyflow.expressions import template_filters
else:
    template_filters = lazy.module("whyflow.expressions.template_filters")

# Followed by a name, these are roots wherever they stand, so that a workflow's graph and its secrets
# never depend on the data.
_FIXED_ROOTS = ("inputs", "steps", "secrets")
# The arguments that are nearly always written as text.
_TEXT_ARGUMENTS = {
    "contains": (1,), "starts_with": (1,), "ends_with": (1,), "matches": (1,), "split": (1,),
    "replace": (1, 2), "join": (0,),
}  # fmt: skip


@structs.frozen
class Reference:
    """A path from a root, with the place of each key in the source. A bare `@` or `*` has no keys.

    against: the written-out texts that it is tested for equality with, and their places.
    """

    keys: Keys
    spans: tuple[Span, ...]
    guarded: bool
    against: tuple[tuple[str, Span], ...] = ()


@structs.frozen
class Mistake:
    """Something that parses but can't be meant, at the characters `start:end` of the source."""

    code: str
    message: str
    hint: str
    start: int
    end: int


class BoundTree:
    """The bound form of a tree, and what was found on the way."""

    def __init__(self, tree: Node, *, condition: bool) -> None:
        self.references: list[Reference] = []
        self.mistakes: list[Mistake] = []
        self.inner_roots: set[str] = set()
        self.tree = self._bind(tree, top_position(tree, condition=condition))

    def _bind(self, node: Node, place: Position) -> Node:
        if place.top and (literal := _as_list(node)):
            return literal
        if node.kind == "path":
            return self._path(node, place)
        if node.kind == "call" and (problem := misuse(node.value, len(node.children))):
            self.mistakes.append(Mistake(*problem, node.span[0], node.span[0] + len(node.value)))
        if node.kind == "chain":
            self._piped(node.children[1])
        children = tuple(self._child(node, index, place) for index in range(len(node.children)))
        return attrs.evolve(node, children=children, guarded=place.guarded, in_filter=place.in_filter)

    def _child(self, parent: Node, index: int, place: Position) -> Node:
        child = parent.children[index]
        if index and _offers_value(parent) and (literal := _as_list(child)) and not literal.value:
            return literal
        if not place.top and _is_quoted(child) and _wants_text(parent, index):
            self._double_quotes(child)
        known = len(self.references)
        bound = self._bind(child, position_of(parent, index, place))
        if bound.kind == "read" and len(self.references) > known and (texts := _against(parent, index)):
            self.references[-1] = attrs.evolve(self.references[-1], against=texts)
        return bound

    def _piped(self, node: Node) -> None:
        """`a | upper` is sound JMESPath that gives null, and `a | round(2)` gives 2."""
        while node.kind in ("compare", "and", "or"):
            node = node.children[0]
        if hint := template_filters.filter_hint(node):
            message = "A pipe doesn't pass a value to a function."
            self.mistakes.append(Mistake("pipe_filter", message, hint, *node.span))

    def _path(self, node: Node, place: Position) -> Node:
        keys = node.value
        names_root = bool(node.head) and keys[0] in ROOTS
        kind = "path"
        if place.top and _is_quoted(node) and not names_root:
            kind = "read"
            self._double_quotes(node)
        elif place.top or (names_root and _is_fixed(keys)):
            kind = "read"
            self.references.append(Reference(keys, node.spans, place.guarded))
        elif names_root and keys[0] not in _FIXED_ROOTS:
            kind = "either"
            self.inner_roots.add(keys[0])
        guarded = place.guarded or (place.covered and kind == "path")
        return attrs.evolve(
            node,
            kind=kind,
            guarded=guarded,
            tested=place.tested,
            guard=place.guard,
            in_filter=place.in_filter,
        )

    def _double_quotes(self, node: Node) -> None:
        text = node.value[0].replace("'", "\\'")
        hint = f"For text, use single quotes: '{text}'."
        if text:
            hint += " For a key of an element, put @. before the quotes."
        message = "Double quotes name a key, not text."
        self.mistakes.append(Mistake("double_quotes", message, hint, *node.span))


def _against(parent: Node, index: int) -> tuple[tuple[str, Span], ...]:
    others: tuple[Node, ...] = ()
    if parent.kind == "compare" and parent.value in ("eq", "ne"):
        others = (parent.children[1 - index],)
    elif (parent.kind, parent.value, index) == ("call", "contains", 1) and parent.children[0].kind == "list":
        others = parent.children[0].children
    return tuple(
        (each.value, each.span) for each in others if each.kind == "literal" and type(each.value) is str
    )


def _is_fixed(keys: Keys) -> bool:
    if keys[:2] == ("run", "callbacks"):
        return len(keys) > 2
    return keys[0] in _FIXED_ROOTS and len(keys) > 1 and isinstance(keys[1], str)


def _is_quoted(node: Node) -> bool:
    return node.kind == "path" and node.head == "quoted" and len(node.value) == 1


def _offers_value(parent: Node) -> bool:
    """Whether the later children are values to compare with or to fall back on."""
    return parent.kind in ("compare", "or") or (parent.kind == "call" and parent.value in ("not_null", "if"))


def _wants_text(parent: Node, index: int) -> bool:
    """Whether a lone key in double quotes, in a filter or projection, was meant as text."""
    if parent.kind == "call" and index in _TEXT_ARGUMENTS.get(parent.value, ()):
        return not _is_known(parent.children[0]) or parent.value == "join"
    needs_quotes = not parent.children[index].value[0].isidentifier()
    if parent.kind == "compare":
        other = parent.children[1 - index]
        return not _is_known(other) and (index == 1 or not (needs_quotes or _is_quoted(other)))
    is_empty = not parent.children[index].value[0]
    return index > 0 and _offers_value(parent) and (is_empty or not needs_quotes)


def _is_known(node: Node) -> bool:
    """Whether a value comes from outside the element, so that its counterpart must be the element's key."""
    return node.kind in ("literal", "list") or (
        node.kind == "path" and bool(node.head) and _is_fixed(node.value)
    )


def _as_list(node: Node) -> Node | None:
    """`[]` and `[7]` as lists, for places where flattening or indexing the current value makes no sense."""
    if node.kind == "path" and len(node.value) == 1 and isinstance(node.value[0], int):
        return Node("literal", node.span, list(node.value))
    if node.kind == "project" and node.span[1] - node.span[0] == len("[]"):
        return Node("literal", node.span, [])
    return None
