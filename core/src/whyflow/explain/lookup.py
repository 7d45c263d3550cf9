"""Finds the step or item that a person asked about."""

from __future__ import annotations

from whyflow import reports
from whyflow.actions import amending, command_text
from whyflow.failures import FailureRecord, NotFound
from whyflow.journal.state import RunState
from whyflow.journal.units import Loop, Unit
from whyflow.words import count, suggestion


def find_unit(state: RunState, step: str, item: int | None = None) -> Unit:
    """An item whose turn hasn't come is given as a unit that has done nothing. Raises NotFound."""
    unit = state.steps.get(step)
    if unit is None:
        raise NotFound(f"Run {state.id} has no step {step}.", suggestion(step, state.steps))
    if item is None:
        return unit
    if unit.step.for_each is None:
        raise NotFound(
            f"{step} has no items, since it has no for_each.",
            "Leave out --item.",
            actions=[amending(item=[None])],
        )
    if unit.loop is None or not size(unit.loop):
        why: reports.Action = {"kind": "why", "run": state.id, "step": step}
        raise NotFound(
            f"{step} has no items in this run.", f"See why with: {command_text(why)}", actions=[why]
        )
    total = size(unit.loop)
    if not 0 <= item < total:
        choices = (
            "Its only item is 0."
            if total == 1
            else f"Its {count(total, 'item')} count from 0 to {total - 1}."
        )
        raise NotFound(f"{step} has no item {item}.", choices)
    if item < len(unit.loop.units):
        return unit.loop.units[item]
    if unit.phase != "ended":
        return Unit(unit.step, unit.frame, item, item)
    return Unit(unit.step, unit.frame, item, item, "ended", "not_run", halt=unit.halt or "failure")


def failed_unit(state: RunState, failure: FailureRecord) -> Unit | None:
    unit = state.steps.get(failure.step or "")
    if unit is None or failure.item is None or unit.loop is None or failure.item >= len(unit.loop.units):
        return unit
    return unit.loop.units[failure.item]


def size(loop: Loop) -> int:
    """Of a list that is hidden as a whole, only the items that have begun can be counted."""
    return len(loop.items if isinstance(loop.items, list) else loop.units)


def with_items(unit: Unit) -> list[Unit]:
    return [unit, *unit.loop.units] if unit.loop else [unit]
