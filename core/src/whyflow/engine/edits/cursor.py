"""The expression at a place in a workflow's text, and its value in a recorded run."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from whyflow import reports
from whyflow.engine.evaluate import try_expression
from whyflow.explain.lookup import chosen_item
from whyflow.expressions.tokens import CLOSE, OPEN, ExpressionError, find_close
from whyflow.failures import Invalid, NotFound
from whyflow.items import Item, ItemChoice, of_path, path_of
from whyflow.journal.state import RunState
from whyflow.loading.documents import open_source, parse_document
from whyflow.loading.source import SourceNode
from whyflow.settings import Limits
from whyflow.values import Keys

# The fields that take an expression without braces, by their paths from a step or from the top.
_BARE_IN_STEP = {("if",), ("for_each",), ("repeat", "until"), ("repeat", "collect"), ("verify", "happened")}
_BARE_AT_TOP = {("concurrency", "key")}


def value_at(
    state: RunState, limits: Limits, text: str, line: int, column: int, item: ItemChoice
) -> reports.CursorReport:
    step, expression = _expression_at(limits, text, line, column)
    report: reports.CursorReport = {
        "expression": expression,
        "step": step,
        "in_step": False,
        "item_path": [],
        "evaluation": None,
        "problems": [],
    }
    if expression is None:
        return report
    for scope, index in _scopes(state, step, item):
        report |= {"in_step": scope is not None, "item_path": list(path_of(index))}
        try:
            return report | {"evaluation": try_expression(state, limits, expression, scope, index)}
        except Invalid as invalid:
            return report | {"problems": [f"{each.message} {each.hint}".strip() for each in invalid.problems]}
        except NotFound as missing:
            if item is not None:
                return report | {"problems": [missing.message]}
    return report


def _scopes(state: RunState, step: str | None, item: ItemChoice) -> Iterator[tuple[str | None, Item]]:
    """The best first. A step may be new, or may never have had its turn or its items."""
    if step is not None and step in state.workflow.by_id:
        loops = _loops(state, step)
        if loops and item is not None:
            yield step, chosen_item(item)
        failure, failed = state.failure, {}
        if failure and failure.step in state.workflow.by_id:
            failed = dict(zip(_loops(state, failure.step), path_of(failure.item), strict=False))
        path = [failed.get(loop, 0) for loop in loops]
        yield from ((step, of_path(path[:depth])) for depth in range(len(path), -1, -1))
    yield None, None


def _loops(state: RunState, step: str) -> list[str]:
    return [each.id for each in state.workflow.lineage(step) if each.for_each is not None]


def _expression_at(limits: Limits, text: str, line: int, column: int) -> tuple[str | None, str | None]:
    """The step and the expression. A text that is no YAML has neither."""
    with contextlib.suppress(Invalid):
        source = open_source("", "The text", limits, text)
        cursor = sum(len(each) + 1 for each in source.lines[: line - 1]) + column - 1
        for node, step, keys in _scalars(parse_document(source, limits), None, ()):
            if node.label.start <= cursor <= node.end and node.value is not None:
                value = node.spelling or str(node.value)
                if OPEN not in value and keys in (_BARE_IN_STEP if step else _BARE_AT_TOP):
                    return step, value.strip()
                return step, _template_at(value, source.text[node.start : node.end], cursor - node.start)
    return None, None


def _scalars(node: SourceNode, step: str | None, keys: Keys) -> Iterator[tuple[SourceNode, str | None, Keys]]:
    """Each with the innermost step around it, and its path from there."""
    if len(keys) == 2 and keys[0] in ("steps", "finally") and "id" in node.entries:
        step, keys = str(node.entries["id"].value), ()
    if node.is_scalar:
        yield node, step, keys
    members: list[tuple[str | int, SourceNode]] = [*node.entries.items(), *enumerate(node.elements)]
    for key, member in members:
        yield from _scalars(member, step, (*keys, key))


def _template_at(value: str, written: str, cursor: int) -> str | None:
    """Quoting and folding shift a text in its file, but keep its braces, so the place is found by those."""
    opened = written.count(OPEN, 0, max(0, cursor + len(OPEN)))
    last = [each.start() for each in re.finditer(re.escape(OPEN), value)][:opened][-1:]
    end = 0
    while last and 0 <= (start := value.find(OPEN, end)) <= last[0]:
        try:
            end = find_close(value, start) + len(CLOSE)
        except ExpressionError:
            return value[start:]
        if end > last[0] and written.count("}", 0, max(0, cursor - 1)) < value.count("}", 0, end):
            return value[start:end]
    return None
