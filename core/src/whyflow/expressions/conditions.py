"""Conditions, checked part by part, with each part told in words."""

from __future__ import annotations

from itertools import zip_longest

from whyflow.expressions.checked import Condition, Part
from whyflow.expressions.expression import Expression
from whyflow.expressions.faults import Fault, failure_of
from whyflow.expressions.gaps import first_few
from whyflow.expressions.hiding import shown_faults, shown_near_misses, shown_value
from whyflow.expressions.phrases import name_of, value_text, with_value
from whyflow.expressions.scope import Scope
from whyflow.expressions.strict import TOP, StrictEvaluator
from whyflow.expressions.tree import Node
from whyflow.values import HIDDEN, Json, Keys

# What stands between two operands when the part is false, and when it is true.
_VERBS = {
    "eq": ("is not", "is"),
    "ne": ("is", "is not"),
    "gt": ("is not greater than", "is greater than"),
    "gte": ("is less than", "is at least"),
    "lt": ("is not less than", "is less than"),
    "lte": ("is greater than", "is at most"),
    "contains": ("does not contain", "contains"),
    "starts_with": ("does not start with", "starts with"),
    "ends_with": ("does not end with", "ends with"),
    "matches": ("does not match", "matches"),
}
_TEXT_VERBS = _VERBS | {
    "gt": ("does not sort after", "sorts after"),
    "gte": ("sorts before", "does not sort before"),
    "lt": ("does not sort before", "sorts before"),
    "lte": ("sorts after", "does not sort after"),
}


def check_condition(expression: Expression, scope: Scope) -> tuple[Condition, tuple[Keys, ...]]:
    """The trace of a condition and the paths that it read. Raises Unavailable or Failure."""
    check = _Check(expression.source, scope)
    result = check.holds(expression.condition_tree, negated=False, checked=True)
    condition = Condition(expression.source, result, tuple(check.parts), first_few(check.near_misses))
    return condition, tuple(check.reads)


class _OperandKeeper(StrictEvaluator):
    """An evaluator that keeps the operands of the last comparison or call, which is the outermost one."""

    operands: tuple[Json, ...] = ()

    def compare(self, node: Node, left: Json, right: Json) -> Json:
        self.operands = left, right
        return super().compare(node, left, right)

    def apply(self, node: Node, arguments: list[Json]) -> Json:
        self.operands = tuple(arguments)
        return super().apply(node, arguments)


class _Check:
    def __init__(self, source: str, scope: Scope) -> None:
        self.source = source
        self.scope = scope
        self.parts: list[Part] = []
        self.near_misses: list[str] = []
        self.reads: dict[Keys, Json] = {}

    def holds(self, node: Node, *, negated: bool, checked: bool) -> bool:
        """Each `!` is carried down to the leaves, so that a false condition always has a false part."""
        if node.kind == "not":
            return self.holds(node.children[0], negated=not negated, checked=checked)
        if node.kind not in ("and", "or"):
            return self._leaf(node, negated, checked)
        settling = (node.kind == "or") != negated
        settled = False
        for child in node.children:
            result = self.holds(child, negated=negated, checked=checked and not settled)
            settled = settled or result == settling
        return settling if settled else not settling

    def _leaf(self, node: Node, negated: bool, checked: bool) -> bool:
        source = node.text(self.source)
        if negated:
            source = f"!({source})" if node.kind in ("compare", "chain") else f"!{source}"
        if not checked:
            self.parts.append(Part(source, None, f"{source} was not checked"))
            return False
        done = _OperandKeeper(self.source, self.scope)
        try:
            value = done.run(node, TOP)
            holds = done.test(node, value)
        except Fault as fault:
            faults = shown_faults(done, node, fault, condition=True)
            raise failure_of([(each, each.mark((), self.source, node)) for each in faults]) from None
        self.reads |= done.reads
        self.near_misses += shown_near_misses(done, node)
        text = self._words(done, node, value)
        if negated and holds:
            text += ", but the condition asks for the opposite"
        self.parts.append(Part(source, holds != negated, text))
        return holds != negated

    def _words(self, done: _OperandKeeper, node: Node, value: Json) -> str:
        if node.kind == "literal":
            return f"this part is always {value_text(value)}"
        if node.kind not in ("compare", "call") or node.value not in _VERBS:
            fact = "null, which counts as false" if value is None else value_text(value)
            visible = shown_value(done, node, value) is value
            return f"{name_of(node, self.source)} is {fact if visible else 'hidden'}"
        first, second = node.children
        left, right = (shown_value(done, *pair) for pair in zip(node.children, done.operands, strict=True))
        texts = any(isinstance(side, str) and side != HIDDEN for side in (left, right))
        words = (_TEXT_VERBS if texts else _VERBS)[node.value][bool(value)]
        if words == "is" and (left is not done.operands[0] or right is not done.operands[1]):
            # Each side would give the other away.
            return f"{_side_name(first, self.source)} equals {_side_name(second, self.source)}"
        if words == "is" and second.kind == "literal":
            return f"{name_of(first, self.source)} is {value_text(left)}"
        if words in ("is", "is not") and second.kind != "literal":
            words = "equals" if words == "is" else "does not equal"
        sides = with_value(first, self.source, left), with_value(second, self.source, right)
        return f"{sides[0]} {words} {sides[1]}{_where_unlike(left, right)}"


def _side_name(node: Node, source: str) -> str:
    return "the value in the condition" if node.kind == "literal" else name_of(node, source)


def _where_unlike(left: Json, right: Json) -> str:
    """For two texts that differ, and are too long for their descriptions to show it."""
    if not (isinstance(left, str) and isinstance(right, str)) or left == right:
        return ""
    if value_text(left) != value_text(right):
        return ""
    place = next(at for at, (a, b) in enumerate(zip_longest(left, right), 1) if a != b)
    return f", and they differ at character {place:,}"
