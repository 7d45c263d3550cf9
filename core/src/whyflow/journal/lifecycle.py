"""What the beginning and end of a step mean for the rest of the run. Part of the fold."""

from __future__ import annotations

from whyflow.journal import events as ev
from whyflow.journal import gates
from whyflow.journal.state import RunState
from whyflow.journal.units import Halt, Unit


def open_section(state: RunState, at: float, *, final: bool) -> None:
    for unit in state.steps.values():
        if unit.step.final == final and not state.blockers[unit.step.id]:
            state.move(unit, "ready", at)


def close_section(state: RunState, at: float, *, final: bool) -> None:
    """What never began is `not_run`. Only cancelling a held run leaves steps open; those are `stopped`."""
    for step in state.steps.values():
        if step.step.final == final and step.phase != "ended":
            for unit in _with_open_items(step):
                unit.ending = "not_run" if unit.started_at is None else "stopped"
                unit.ended_at = None if unit.started_at is None else at
                state.move(unit, "ended", at)
            state.open.pop(step, None)


def begin(state: RunState, event: ev.UnitEvent) -> Unit:
    """The unit of an event, which begins now if this is its first."""
    unit = state.steps[event.step]
    if event.item is not None:
        loop = unit.loop
        assert loop is not None
        if event.item == len(loop.units):
            item = Unit(unit.step, event.item, started_at=event.at)
            loop.units.append(item)
            loop.open[item] = None
            state.review(unit)
        return loop.units[event.item]
    if unit.started_at is None:
        unit.started_at = event.at
        state.open[unit] = None
    return unit


def end(state: RunState, unit: Unit, ending: str, at: float) -> None:
    unit.ending, unit.ended_at = ending, at
    state.move(unit, "ended", at)
    if unit.item is None:
        _end_step(state, unit, at)
    else:
        _end_item(state, unit)


def _end_item(state: RunState, item: Unit) -> None:
    step = state.steps[item.step.id]
    loop = step.loop
    assert loop is not None
    del loop.open[item]
    step.simulated |= item.simulated
    step.unmocked |= item.unmocked
    if item.ending == "failed":
        loop.failed.append(item)
        # A conflict says nothing of the other items, and stopping at it would leave their writes unmade.
        conflict = item.failure is not None and item.failure.code == "key_conflict"
        if item.step.on_item_error == "stop" and not (conflict or loop.gave_up):
            loop.gave_up = True
            for other in loop.open:
                spare_people(state, other)
    state.review(step)


def spare_people(state: RunState, item: Unit) -> None:
    """Nobody is kept asked, and no event awaited, for an item of a loop that has already failed."""
    loop = state.steps[item.step.id].loop
    asks = item.wait is not None and bool(item.wait.request or item.wait.event)
    if asks and loop is not None and loop.gave_up:
        item.halt = item.halt or "failure"
        state.review(item)


def _end_step(state: RunState, unit: Unit, at: float) -> None:
    step = unit.step
    del state.open[unit]
    some_failed = unit.ending == "failed" or bool(unit.loop and unit.loop.failed)
    if unit.ending == "failed" and (step.on_error == "fail" or unit.halt == "kill" or _is_undone(unit)):
        _fail_run(state, unit, at)
    elif some_failed and unit.ending != "stopped":
        state.handled[step.id] = None
    gates.note_end(state, unit)
    for follower in state.graph.followers[step.id]:
        state.blockers[follower] -= 1
        if not state.blockers[follower] and (step.final or state.halt is None):
            state.move(state.steps[follower], "ready", at)


def _is_undone(unit: Unit) -> bool:
    """Not a failure for the step's `on_error` to handle: all that the run has kept is in question."""
    return unit.failure is not None and unit.failure.code == "work_undone" and not unit.attempts


def _fail_run(state: RunState, unit: Unit, at: float) -> None:
    state.failure = state.failure or unit.failure
    if not unit.step.final:
        halt(state, "failure", at)


def halt(state: RunState, why: Halt, at: float) -> None:
    """Start nothing new in the body, and stop what waits. The first reason stands, but a kill overrules.

    During `finally` it only ends waits, and a kill the steps that are under way; the rest still run.
    """
    if why == "failure" and state.halt is not None:
        return
    if state.body is None:
        state.halt = _overruled(state.halt, why)
        for unit in [unit for unit in state.agenda if unit.phase == "ready"]:
            state.move(unit, "pending", at)
    reaches_all = state.body is None or why == "kill"
    for unit in [unit for step in state.open for unit in _with_open_items(step)]:
        if reaches_all or unit.status == "waiting":
            unit.halt = _overruled(unit.halt, why)
            state.review(unit)


def _overruled(first: Halt | None, second: Halt) -> Halt:
    return second if first is None or second == "kill" else first


def _with_open_items(step: Unit) -> list[Unit]:
    return [*(step.loop.open if step.loop else ()), step]
