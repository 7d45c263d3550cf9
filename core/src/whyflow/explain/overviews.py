"""Units that only reports have: a step of a group in all its items at once, and one that had no turn."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Frame, Loop, Unit, add_costs
from whyflow.values import Json
from whyflow.workflow.definition import Step


class Overview(Unit):
    """It has the shape of a loop, whose items are the step's units. The owner of its frame is the group."""

    __slots__ = ()


def units_below(unit: Unit, lineage: list[Step], *, every_round: bool = False) -> Iterator[Unit]:
    """The units that have begun of the last step of `lineage`, which leads inward from this one."""
    if unit.loop is not None:
        for item in unit.loop.units:
            yield from units_below(item, lineage, every_round=every_round)
    elif not lineage:
        if unit.started_at is not None:
            yield unit
    elif unit.inner is not None:
        for frame in unit.frames if every_round else [unit.inner]:
            yield from units_below(frame.steps[lineage[0].id], lineage[1:], every_round=every_round)


def overview(group: Unit, step: Step, units: list[Unit]) -> Unit:
    if not units:
        return not_begun(group, step)
    loop = Loop([element_of(each) for each in units], units)
    loop.open = {each: None for each in units if each.phase != "ended"}
    loop.failed = [each for each in units if each.ending == "failed"]
    whole = Overview(step, _frame_in(group), group.item, phase="looping", loop=loop)
    whole.started_at = min(each.started_at or 0.0 for each in units)
    whole.cost = reduce(add_costs, (each.cost for each in units), whole.cost)
    whole.simulated = any(each.simulated for each in units)
    if all(each.reused for each in units):
        whole.carried = units[0].carried
    if group.phase == "ended":
        whole.phase, whole.ended_at = "ended", max(each.ended_at or 0.0 for each in units)
        _sum_up(whole, loop, group)
    return whole


def in_every_round(state: RunState, unit: Unit) -> Unit:
    """A step as `find_unit` gives it, with the earlier rounds of its groups too."""
    top, *lineage = state.workflow.lineage(unit.step.id)
    if not any(each.repeat for each in (top, *lineage)[:-1]):
        return unit
    group = state.steps[top.id]
    whole = overview(group, unit.step, list(units_below(group, lineage, every_round=True)))
    whole.ending, whole.failure = unit.ending, unit.failure
    return whole


def _sum_up(whole: Unit, loop: Loop, group: Unit) -> None:
    """As for a loop: it has failed if it made the group fail, or failed wherever it was tried."""
    endings = {each.ending for each in loop.units} - {"skipped"}
    fatal = group.failure is not None and group.failure.step == whole.step.id
    if loop.failed and (fatal or endings == {"failed"}):
        whole.ending, whole.failure = "failed", group.failure if fatal else loop.failed[0].failure
    elif "stopped" in endings and (group.ending != "succeeded" or "succeeded" not in endings):
        whole.ending, whole.halt = "stopped", group.halt
    elif endings:
        whole.ending, whole.output = "succeeded", [each.output for each in loop.units]
    else:
        first = loop.units[0]
        whole.ending, whole.skip, whole.condition = "skipped", first.skip, first.condition


def not_begun(group: Unit, step: Step) -> Unit:
    """A step that its group hasn't come to."""
    unit = Unit(step, _frame_in(group), group.item)
    if group.skip is not None:
        unit.phase, unit.ending, unit.skip = "ended", "skipped", ev.Skip("upstream_skipped", group.step.id)
    elif group.phase == "ended":
        unit.phase, unit.ending = "ended", "not_run"
    return unit


def _frame_in(group: Unit) -> Frame:
    return Frame(group, group.item, group.started_at or 0.0, {})


def element_of(unit: Unit) -> Json:
    """What it reads as `item`."""
    return next((each.element for each in (unit, *unit.enclosing()) if each.index is not None), None)
