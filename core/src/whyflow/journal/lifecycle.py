"""What the beginning and end of a step mean for the rest of the run. Part of the fold."""

from __future__ import annotations

from types import MappingProxyType
from typing import Any

from whyflow.failures import FailureRecord
from whyflow.items import in_round
from whyflow.journal import events as ev
from whyflow.journal import gates, undos
from whyflow.journal.state import RunState
from whyflow.journal.units import Frame, Halt, Unit
from whyflow.values import Json

_UNHANDLED = ("kill", "timeout")
# What has ended shares this in place of its empty dicts, of which a long loop would hold a million.
_EMPTY: Any = MappingProxyType({})


def open_section(state: RunState, at: float, *, final: bool) -> None:
    for unit in state.steps.values():
        if unit.step.final == final and not state.top.blockers[unit.step.id]:
            state.move(unit, "ready", at)


def close_section(state: RunState, at: float, *, final: bool) -> None:
    """What never began is `not_run`. Only cancelling a held run leaves steps open; those are `stopped`."""
    for step in state.steps.values():
        if step.step.final == final and step.phase != "ended":
            for unit in list(step.walk_open()):
                _abandon(state, unit, at)


def _abandon(state: RunState, unit: Unit, at: float) -> None:
    unit.ending = "not_run" if unit.started_at is None else "stopped"
    unit.ended_at = None if unit.started_at is None else at
    state.move(unit, "ended", at)
    state.open.pop(unit, None)
    if unit.inner is not None:
        close_frame(state, unit.inner, at)


def make_due(state: RunState, unit: Unit, at: float) -> None:
    """It needs an attempt, or its list. A group needs neither, and goes straight into its steps."""
    step = unit.step
    if not step.is_group or unit.halt is not None or (step.for_each is not None and unit.index is None):
        state.move(unit, "due", at)
        return
    if step.timeout is not None and unit.inner is None:
        state.set_limit(unit, at + step.timeout)
    frame = open_frame(state, unit, at)
    for inner in frame.steps.values():
        if not frame.blockers[inner.step.id]:
            frame.open[inner] = None
            state.move(inner, "ready", at)
    state.move(unit, "grouping", at)


def open_frame(state: RunState, group: Unit, at: float) -> Frame:
    if group.step.repeat is None:
        frame = state.new_frame(group, group.item, at)
    else:
        number = group.inner.round + 1 if group.inner else 1
        frame = state.new_frame(group, in_round(group.item, number), at)
        frame.round, frame.before, frame.previous = number, group.inner, group.previous
    group.inner = frame
    return frame


def close_frame(state: RunState, frame: Frame, at: float) -> None:
    """Nothing in it is under way, and nothing more will start."""
    group = frame.owner
    assert group is not None
    frame.blockers = frame.open = _EMPTY
    frame.handled, frame.closed_gates = frame.handled or _EMPTY, frame.closed_gates or _EMPTY
    for unit in frame.steps.values():
        if unit.phase == "pending":
            _abandon(state, unit, at)
        unit.operations = unit.operations or _EMPTY
        frame.cut_short |= unit.ending in ("stopped", "not_run")
        group.simulated |= unit.simulated
        group.unmocked |= unit.unmocked
    if group.step.output is None:
        group.output = outputs_of(frame)
    state.review(group)


def outputs_of(frame: Frame) -> Json:
    return {step: unit.output if unit.ending == "succeeded" else None for step, unit in frame.steps.items()}


def begin(state: RunState, event: ev.UnitEvent) -> Unit:
    """The unit of an event, which begins now if this is its first."""
    unit, index = state.locate(event.step, event.item)
    if index is not None:
        loop = unit.loop
        assert loop is not None
        if index == len(loop.units):
            item = Unit(unit.step, unit.frame, event.item, index)
            item.started_at = event.at
            loop.units.append(item)
            loop.open[item] = None
            state.review(unit)
        return loop.units[index]
    if unit.started_at is None:
        unit.started_at = event.at
        state.open[unit] = None
    return unit


def end(state: RunState, unit: Unit, ending: str, at: float) -> None:
    unit.ending, unit.ended_at = ending, at
    state.move(unit, "ended", at)
    if unit.undo is not None:
        undos.end_unit(state, unit)
        return
    if unit.inner is not None:
        # A later round makes up for what failed in an earlier one, so only the last counts.
        for step, failed in unit.inner.handled.items():
            unit.frame.handled.setdefault(step, failed)
        state.drop_limits()
    if unit.index is None:
        _end_step(state, unit, at)
    else:
        _end_item(state, unit, at)


def _end_item(state: RunState, item: Unit, at: float) -> None:
    step = item.whole
    loop = step.loop
    assert loop is not None
    del loop.open[item]
    step.simulated |= item.simulated
    step.unmocked |= item.unmocked
    if item.ending == "failed":
        loop.failed.append(item)
        # A conflict says nothing of the other items, and stopping at it would leave their writes unmade.
        conflict = item.failure is not None and item.failure.code in ("key_conflict", "key_half_done")
        if item.step.on_item_error == "stop" and not (conflict or loop.gave_up):
            loop.gave_up = True
            for other in [unit for each in loop.open for unit in each.walk_open()]:
                spare_people(state, other, at)
    state.review(step)


def spare_people(state: RunState, unit: Unit, at: float) -> None:
    """Nobody is kept asked, and no event awaited, for an item of a loop that has already failed."""
    if unit.wait is None or not (unit.wait.request or unit.wait.event):
        return
    for item in () if unit.undo else (unit, *unit.enclosing()):
        if (loop := item.whole.loop) is not None and loop.gave_up:
            _halt_units(state, [item], "failure", at)


def _end_step(state: RunState, unit: Unit, at: float) -> None:
    step, frame = unit.step, unit.frame
    del state.open[unit]
    group = frame.owner
    some_failed = unit.ending == "failed" or bool(unit.loop and unit.loop.failed)
    if unit.ending == "failed" and (step.on_error == "fail" or unit.halt in _UNHANDLED or _is_undone(unit)):
        _fail(state, unit, at)
    elif some_failed and unit.ending != "stopped":
        frame.handled.setdefault(step.id, unit)
    if state.graph.gates:
        gates.note_end(state, unit)
    if group is None:
        goes_on = step.final or state.halt is None
    elif group.phase != "grouping":
        return  # A retry is putting back a pass that had finished.
    else:
        goes_on = group.halt is None and frame.failure is None
    for follower in state.graph.followers[step.id]:
        frame.blockers[follower] -= 1
        if goes_on and not frame.blockers[follower]:
            state.move(frame.steps[follower], "ready", at)
            if group is not None:
                frame.open[frame.steps[follower]] = None
    if group is not None:
        _leave(state, unit, at)


def _leave(state: RunState, unit: Unit, at: float) -> None:
    frame = unit.frame
    del frame.open[unit]
    if not frame.open:
        close_frame(state, frame, at)


def _is_undone(unit: Unit) -> bool:
    """Not a failure for the step's `on_error` to handle: all that the run has kept is in question."""
    return unit.failure is not None and unit.failure.code == "work_undone" and not unit.attempts


def _fail(state: RunState, unit: Unit, at: float) -> None:
    """A failure that the step doesn't handle ends the list that it stands in."""
    frame = unit.frame
    if frame.owner is not None:
        frame.failure = frame.failure or unit.failure
        _halt_units(state, [other for other in frame.open if other is not unit], "failure", at)
        return
    state.failure = state.failure or unit.failure
    if not unit.step.final:
        halt(state, "failure", at)


def time_out(state: RunState, group: Unit, failure: FailureRecord, at: float) -> None:
    frame = group.inner
    assert frame is not None
    frame.failure, group.timed_out = frame.failure or failure, True
    state.drop_limits()
    state.move(group, "grouping", at)
    _halt_units(state, list(frame.open), "timeout", at)


def halt(state: RunState, why: Halt, at: float) -> None:
    """Start nothing new in the body, and stop what waits. The first reason stands, but a kill overrules.

    During `finally` it only ends waits, and a kill the steps that are under way; the rest still run.
    """
    if state.undoing is not None:
        undos.halt(state, state.undoing, why)
    if state.is_reopened or (why == "failure" and state.halt is not None):
        return
    if state.body is None:
        state.halt = _overruled(state.halt, why)
        for unit in [unit for unit in state.steps.values() if unit.phase == "ready"]:
            state.move(unit, "pending", at)
    steps = [step for step in state.open if step.frame.owner is None]
    if state.body is None or why == "kill":
        _halt_units(state, steps, why, at)
        return
    for unit in [unit for step in steps for unit in step.walk_open()]:
        if unit.status == "waiting" and unit.phase != "grouping":
            unit.halt = _overruled(unit.halt, why)
            state.review(unit)


def _halt_units(state: RunState, units: list[Unit], why: Halt, at: float) -> None:
    """Halt these and all within them. A step of a group that was only ready doesn't begin."""
    reached = [unit for each in units for unit in each.walk_open()]
    for unit in reached:
        if unit.phase != "ready":
            unit.halt = _overruled(unit.halt, why)
            state.halts += bool(unit.children)
            state.review(unit)
    for unit in reached:
        if unit.phase == "ready":
            state.move(unit, "pending", at)
            _leave(state, unit, at)


def _overruled(first: Halt | None, second: Halt) -> Halt:
    """Only these two end work that is under way."""
    return second if first is None or second == "kill" or (second == "timeout" and first != "kill") else first
