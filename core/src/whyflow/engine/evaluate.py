"""Trying an expression on a recorded run."""

from __future__ import annotations

import contextlib

from whyflow import reports
from whyflow.actions import amending
from whyflow.engine.decisions.select import no_such_step
from whyflow.explain.lookup import find_unit
from whyflow.explain.overviews import Overview
from whyflow.explain.wording import condition_document
from whyflow.expressions import (
    Expression,
    ExpressionError,
    Scope,
    Unavailable,
    check_condition,
    evaluate,
    locate_bare,
)
from whyflow.failures import Failure, Invalid, NotFound, Problem
from whyflow.items import ItemChoice, item_words
from whyflow.journal.scope import View, look_up
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.settings import Limits
from whyflow.values import HIDDEN, path_text


def try_expression(
    state: RunState, limits: Limits, text: str, step: str | None, item: ItemChoice
) -> reports.Evaluation:
    """Whatever is wrong with it raises `Invalid`."""
    offset, expression = _parsed(text)
    unit = _unit(state, step, item)
    scope = _scope(state, limits, unit)
    try:
        result = evaluate(expression, scope)
    except Unavailable as missing:
        found = scope.step(missing.step)
        status = (found.status if found else "pending").replace("_", " ")
        raise Invalid([Problem("value_missing", f"{missing} Its status is {status}.")]) from None
    except Failure as failure:
        start, end = (
            (failure.marks[0].start, failure.marks[0].end) if failure.marks else (0, len(expression.source))
        )
        raise Invalid(
            [_problem(text, failure.code, failure.message, failure.fix, offset + start, offset + end)]
        ) from None
    condition = None
    with contextlib.suppress(Failure, Unavailable):
        condition = (
            condition_document(check_condition(expression, scope)[0])
            if isinstance(result.value, bool)
            else None
        )
    rounds = len(unit.rounds) if unit else 0
    reads: list[reports.ValueAt] = [
        {"path": path_text(path), "value": look_up(state, unit, path, rounds)} for path in result.reads
    ]
    return {"expression": expression.source, "value": result.value, "reads": reads, "condition": condition}


def _parsed(text: str) -> tuple[int, Expression]:
    try:
        offset, expression = locate_bare(text)
    except ExpressionError as error:
        raise Invalid(
            [_problem(text, "expression_invalid", error.message, error.hint, error.start, error.end)]
        ) from None
    if expression.mistakes:
        raise Invalid(
            [
                _problem(text, each.code, each.message, each.hint, offset + each.start, offset + each.end)
                for each in expression.mistakes
            ]
        )
    return offset, expression


def _problem(text: str, code: str, message: str, hint: str, start: int, end: int) -> Problem:
    return Problem(
        code, message, hint, column=start + 1, source_line=text.replace("\n", " "), width=max(1, end - start)
    )


def _unit(state: RunState, step: str | None, item: ItemChoice) -> Unit | None:
    if step is None:
        if item is not None:
            raise NotFound("An item needs a step.")
        return None
    if step not in state.workflow.by_id:
        raise no_such_step(state, step)
    unit = find_unit(state, step, item)
    if isinstance(unit, Overview):
        raise NotFound(
            f"{step} reads other values in each item.", "Add --item N.", actions=[amending(item=[0])]
        )
    if state.find(step, unit.item) is not unit:
        raise NotFound(
            f"{step} has no {item_words(unit.item)}." if item is not None else f"{step} never had its turn."
        )
    return unit


def _scope(state: RunState, limits: Limits, unit: Unit | None) -> Scope:
    step, item = (unit.step.id, unit.item) if unit else (None, None)
    scope = View(state, limits).scope(step, item, with_output=unit is not None, secret=lambda _: HIDDEN)
    scope.lenient = False
    return scope
