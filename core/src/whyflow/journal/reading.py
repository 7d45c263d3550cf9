"""Evaluating a step's expressions, with their failures placed in the step."""

from __future__ import annotations

import attrs

from whyflow import expressions
from whyflow.expressions import (
    Condition,
    Rendered,
    Scope,
    Template,
    Unavailable,
    compile_template,
    evaluate,
    parse_bare,
)
from whyflow.failures import Failure, FailureRecord
from whyflow.items import Item
from whyflow.journal import events as ev
from whyflow.journal.units import Unit
from whyflow.values import Json, Keys, fits, kind_of
from whyflow.words import size_text
from whyflow.workflow.definition import Workflow

LARGE = 2048
"""Values of about this many characters or more are referred to, rather than stored a second time."""


class Unreadable(Exception):
    """An expression in `field` failed, or read a step that has no output."""

    def __init__(self, cause: Failure | Unavailable, field: Keys) -> None:
        self.cause = cause
        self.field = field

    def event(self, unit: Unit, item: Item, now: float) -> ev.Event:
        """For a step, or an item of it, that has done nothing which a skip would deny."""
        step = unit.step.id
        if isinstance(self.cause, Unavailable):
            return ev.StepSkipped(now, step, item, skip_after(unit.beside(self.cause.step)))
        return ev.StepEnded(now, step, item, "failed", FailureRecord.of(self.cause, step, item, self.field))


def too_late_to_skip(unit: Unit, missing: Unavailable) -> Failure | None:
    """A step that may have written must not be told of as skipped, so its read fails it instead."""
    if unit.undo is not None:
        return Failure("value_missing", str(missing), sent=False, retry="never")
    if all(each.started.effect in ("none", "read") for each in unit.attempts) and not unit.operations:
        return None
    fix = f"Add `needs: [{missing.step}]` to skip this step with it, or guard the read with not_null."
    return Failure("value_missing", str(missing), fix=fix, sent=False, retry="never")


def skip_after(upstream: Unit) -> ev.Skip:
    if upstream.skip is not None:
        return ev.Skip("upstream_skipped", upstream.step.id, upstream.skip.by_failure)
    return ev.Skip("upstream_failed", upstream.step.id, by_failure=True)


def template_of(workflow: Workflow, value: Json) -> Template:
    """The compiled form of a value that is part of the workflow, and so lives as long as it does."""
    known: dict[int, Template] = workflow.compiled
    if (template := known.get(id(value))) is None:
        template = known[id(value)] = compile_template(value)
    return template


def read_condition(source: str, scope: Scope, field: Keys) -> tuple[Condition, tuple[Keys, ...]]:
    try:
        return expressions.check_condition(parse_bare(source), scope)
    except (Failure, Unavailable) as cause:
        raise Unreadable(cause, field) from None


def read_list(source: str, scope: Scope, field: Keys) -> Rendered:
    try:
        result = evaluate(parse_bare(source), attrs.evolve(scope, stand_in=None))
    except (Failure, Unavailable) as cause:
        raise Unreadable(cause, field) from None
    if isinstance(result.value, list):
        return result
    written = parse_bare(source).source.strip()
    fixes = {
        str: "If it comes from a script, add `parse: lines` or `parse: json` to that step.",
        dict: f"Use keys({written}) or values({written}) to go through an object.",
        type(None): f"If it may be null, write not_null({written}, `[]`).",
    }
    message = f"{field[-1]} needs a list, but {written} is {kind_of(result.value)}."
    fix = fixes.get(type(result.value), "")
    raise Unreadable(Failure("not_a_list", message, fix=fix, retry="never"), field)


def over_limit(value: Json, limit: int, what: str, *, done: bool = False) -> None:
    if not fits(value, limit):
        raise Failure(
            "limit_exceeded",
            f"{what} is larger than the limit of {size_text(limit)} for one value.",
            fix="Pass large data in a file, or raise limits.value_size in the settings.",
            sent=False,
            retry="never",
            done=done,
        )
