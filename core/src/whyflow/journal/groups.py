"""What follows a pass through a group's steps: its output, another round, or its end. Part of `decide`."""

from __future__ import annotations

from whyflow.expressions import render
from whyflow.failures import Failure, FailureRecord
from whyflow.journal import events as ev
from whyflow.journal import settling
from whyflow.journal.reading import over_limit, template_of
from whyflow.journal.scope import View
from whyflow.journal.units import Unit
from whyflow.times import duration_text


def settle_group(view: View, unit: Unit, now: float) -> ev.Event:
    """For a group, or an item of one, none of whose steps is under way or can start."""
    step, frame = unit.step, unit.inner
    assert frame is not None
    if frame.failure is not None:
        return ev.StepEnded(now, step.id, unit.item, "failed", frame.failure)
    if frame.cut_short:
        return ev.StepEnded(now, step.id, unit.item, "stopped")
    if step.output is not None and frame.made is None:
        return _make_output(view, unit, now)
    if step.repeat is None:
        return ev.StepEnded(now, step.id, unit.item, "succeeded")
    if len(unit.rounds) < frame.round:
        return settling.end_round(view, unit, step.repeat, now)
    return settling.end_rounds(unit, now)


def _make_output(view: View, unit: Unit, now: float) -> ev.Event:
    step, item = unit.step, unit.item
    try:
        made = render(
            template_of(view.state.workflow, step.output), view.scope(step.id, item, with_output=True)
        )
        over_limit(made.value, view.limits.value_size, "Its output")
    except Failure as failure:
        return ev.StepEnded(
            now, step.id, item, "failed", FailureRecord.of(failure, step.id, item, ("output",))
        )
    output = ev.veil(made.value, made.shown)
    return ev.OutputMade(now, step.id, item, output, made.reads, list(made.near_misses) or None)


def time_out(unit: Unit, now: float) -> ev.GroupTimedOut:
    step = unit.step
    cause = f"Its steps did not end within its timeout of {duration_text(step.timeout or 0)}."
    failure = FailureRecord("timeout", cause, step=step.id, item=unit.item, field=("timeout",))
    return ev.GroupTimedOut(now, step.id, unit.item, failure)
