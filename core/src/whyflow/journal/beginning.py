"""Whether a step or item whose turn has come is reused, skipped or started. Part of `decide`."""

from __future__ import annotations

from whyflow.expressions import Unavailable
from whyflow.failures import Failure
from whyflow.items import Item, within
from whyflow.journal import events as ev
from whyflow.journal import gates
from whyflow.journal.reading import LARGE, Unreadable, read_condition, read_list, skip_after
from whyflow.journal.scope import View
from whyflow.journal.state import may_start_item
from whyflow.journal.units import Unit
from whyflow.values import fits


def begin_step(view: View, unit: Unit, now: float) -> ev.Event:
    state, step, item = view.state, unit.step, unit.item
    carried = state.carried.get((step.id, item)) if state.carried else None
    if carried is not None and carried.status is not None:
        return ev.StepReused(now, step.id, item)
    may_be_skipped = step.needs or step.else_of or unit.frame.closed_gates
    if may_be_skipped and (skip := _held_back(unit) or _alternative(unit)):
        return ev.StepSkipped(now, step.id, item, skip)
    if carried is not None:
        return ev.StepReused(now, step.id, item)
    return _begin(view, unit, item, None if step.per_item else step.condition, now)


def next_item(view: View, unit: Unit, now: float) -> ev.Event | None:
    if not may_start_item(unit):
        return None
    assert unit.loop is not None
    step, item = unit.step, within(unit.item, len(unit.loop.units))
    if (step.id, item) in view.state.carried:
        return ev.StepReused(now, step.id, item)
    return _begin(view, unit, item, step.condition if step.per_item else None, now)


def _begin(view: View, unit: Unit, item: Item, source: str | None, now: float) -> ev.Event:
    step = unit.step
    if source is None:
        return ev.StepStarted(now, step.id, item)
    try:
        condition, reads = read_condition(source, view.scope(step.id, item), ("if",))
    except Unreadable as unreadable:
        if missing := _asks_without(unit, unreadable):
            return ev.StepStarted(now, step.id, item, unavailable=missing)
        return unreadable.event(unit, item, now)
    if condition.result:
        return ev.StepStarted(now, step.id, item, condition, reads)
    return ev.StepSkipped(now, step.id, item, ev.Skip("condition_false"), condition, reads)


def begin_loop(view: View, unit: Unit, now: float) -> ev.Event:
    step = unit.step
    assert step.for_each is not None
    try:
        items = read_list(step.for_each, view.scope(step.id, unit.item), ("for_each",))
        _check_length(len(items.value), view.limits.items)
    except Unreadable as unreadable:
        if missing := _asks_without(unit, unreadable):
            element = gates.stand_in(unit, missing)
            return ev.LoopStarted(now, step.id, unit.item, [element], unavailable=missing)
        return unreadable.event(unit, unit.item, now)
    link = dict(items.links).get(())
    started = ev.LoopStarted(
        now, step.id, unit.item, reads=items.reads, near_misses=list(items.near_misses) or None
    )
    if link is not None and not fits(items.value, LARGE):
        started.link = link
    else:
        started.items = ev.veil(items.value, items.shown)
    return started


def _check_length(length: int, limit: int) -> None:
    if length > limit:
        message = f"The list has {length:,} items, and the limit for one loop is {limit:,}."
        fix = "Work in batches, or raise limits.items in the settings."
        raise Unreadable(Failure("limit_exceeded", message, fix=fix, retry="never"), ("for_each",))


def _asks_without(unit: Unit, unreadable: Unreadable) -> str | None:
    """The step whose output a gate lacks, if it is to ask all the same."""
    cause = unreadable.cause
    return cause.step if isinstance(cause, Unavailable) and gates.stand_in(unit, cause.step) else None


def _held_back(unit: Unit) -> ev.Skip | None:
    closed = gates.skip_for(unit) if unit.frame.closed_gates else None
    return closed if closed and closed.by_failure else _unmet_need(unit) or closed


def _unmet_need(unit: Unit) -> ev.Skip | None:
    if not unit.step.needs:
        return None
    skips = [skip_after(other) for other in map(unit.beside, unit.step.needs) if other.ending != "succeeded"]
    # A failure counts before a branch not taken, so that a gate which needs both stays closed.
    return max(skips, key=lambda skip: skip.by_failure, default=None)


def _alternative(unit: Unit) -> ev.Skip | None:
    if unit.step.else_of is None:
        return None
    other = unit.beside(unit.step.else_of)
    if other.skip is None:
        undecided = other.ending != "succeeded" and other.condition is None and not other.step.per_item
        return skip_after(other) if undecided else ev.Skip("alternative_ran", other.step.id)
    if other.skip.reason == "condition_false":
        return None
    return other.skip if other.skip.reason == "alternative_ran" else skip_after(other)
