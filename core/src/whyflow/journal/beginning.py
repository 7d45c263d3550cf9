"""Whether a step or item whose turn has come is reused, skipped or started. Part of `decide`."""

from __future__ import annotations

from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.journal.reading import LARGE, Unreadable, read_condition, read_list, skip_after
from whyflow.journal.scope import View
from whyflow.journal.state import RunState, may_start_item
from whyflow.journal.units import Unit
from whyflow.values import fits
from whyflow.workflow.definition import Step


def begin_step(view: View, unit: Unit, now: float) -> ev.Event:
    state, step = view.state, unit.step
    carried = state.carried.get((step.id, None))
    if carried is not None and carried.status is not None:
        return ev.StepReused(now, step.id, None)
    if skip := _closed_gate(state, step) or _unmet_need(state, step) or _alternative(state, step):
        return ev.StepSkipped(now, step.id, None, skip)
    if carried is not None:
        return ev.StepReused(now, step.id, None)
    return _begin(view, step, None, None if step.per_item else step.condition, now)


def next_item(view: View, unit: Unit, now: float) -> ev.Event | None:
    if not may_start_item(unit):
        return None
    assert unit.loop is not None
    step, index = unit.step, len(unit.loop.units)
    if (step.id, index) in view.state.carried:
        return ev.StepReused(now, step.id, index)
    return _begin(view, step, index, step.condition if step.per_item else None, now)


def _begin(view: View, step: Step, item: int | None, source: str | None, now: float) -> ev.Event:
    if source is None:
        return ev.StepStarted(now, step.id, item)
    try:
        condition, reads = read_condition(source, view.scope(step.id, item), ("if",))
    except Unreadable as unreadable:
        return unreadable.event(view.state, step.id, item, now)
    if condition.result:
        return ev.StepStarted(now, step.id, item, condition, reads)
    return ev.StepSkipped(now, step.id, item, ev.Skip("condition_false"), condition, reads)


def begin_loop(view: View, unit: Unit, now: float) -> ev.Event:
    step = unit.step
    assert step.for_each is not None
    try:
        items = read_list(step.for_each, view.scope(step.id), ("for_each",))
        _check_length(len(items.value), view.limits.items)
    except Unreadable as unreadable:
        return unreadable.event(view.state, step.id, None, now)
    link = dict(items.links).get(())
    if link is not None and not fits(items.value, LARGE):
        return ev.LoopStarted(now, step.id, None, None, link, items.reads)
    return ev.LoopStarted(now, step.id, None, ev.veil(items.value, items.shown), None, items.reads)


def _check_length(length: int, limit: int) -> None:
    if length > limit:
        message = f"The list has {length:,} items, and the limit for one loop is {limit:,}."
        fix = "Work in batches, or raise limits.items in the settings."
        raise Unreadable(Failure("limit_exceeded", message, fix=fix, retry="never"), ("for_each",))


def _closed_gate(state: RunState, step: Step) -> ev.Skip | None:
    for gate, guarded in state.closed_gates.items():
        # Where only some items of a gate were refused, a step that reads the gate can tell them apart.
        aware = step.reads if gate.ending == "succeeded" else step.reads_status
        if step.id in guarded and gate.step.id not in aware:
            return ev.Skip("not_approved", gate.step.id, by_failure=True)
    return None


def _unmet_need(state: RunState, step: Step) -> ev.Skip | None:
    if not step.needs:
        return None
    skips = [
        skip_after(state.steps[other]) for other in step.needs if state.steps[other].ending != "succeeded"
    ]
    # A failure counts before a branch not taken, so that a gate which needs both stays closed.
    return max(skips, key=lambda skip: skip.by_failure, default=None)


def _alternative(state: RunState, step: Step) -> ev.Skip | None:
    if step.else_of is None:
        return None
    other = state.steps[step.else_of]
    if other.skip is None:
        undecided = other.ending != "succeeded" and other.condition is None and not other.step.per_item
        return skip_after(other) if undecided else ev.Skip("alternative_ran", other.step.id)
    if other.skip.reason == "condition_false":
        return None
    return other.skip if other.skip.reason == "alternative_ran" else skip_after(other)
