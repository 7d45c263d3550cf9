"""Finds the step or item that a person asked about."""

from __future__ import annotations

import re
from collections.abc import Iterator

from whyflow import reports
from whyflow.actions import amending, command_text
from whyflow.explain.overviews import not_begun, overview, units_below
from whyflow.failures import FailureRecord, NotFound
from whyflow.items import Item, ItemChoice, chosen, fits, of_path, path_of, within
from whyflow.journal.state import RunState
from whyflow.journal.units import Frame, Loop, Unit
from whyflow.words import count, suggestion
from whyflow.workflow.definition import Step


def chosen_item(choice: ItemChoice) -> Item:
    try:
        return chosen(choice)
    except ValueError as error:
        raise NotFound(str(error)) from None


def find_unit(state: RunState, step: str, item: ItemChoice = None) -> Unit:
    """An item whose turn hasn't come is given as a unit that has done nothing. Raises NotFound.

    A step in a group that repeats is that of the last round, unless `item` names another. Where `item`
    doesn't choose among the items of a group, they are all in one `Overview`.
    """
    if item is None and (top := state.steps.get(step)) is not None:
        return top
    if state.undoing is not None and (undo := _undo_at(state.undoing.units, step, chosen_item(item))):
        return undo
    if step not in state.workflow.by_id:
        raise NotFound(f"Run {state.id} has no step {step}.", suggestion(step, state.workflow.by_id))
    item, lineage = chosen_item(item), state.workflow.lineage(step)
    path, rounds = path_of(item), iter(re.findall("#([0-9]+)", str(item)))
    _check_depth(lineage, path)
    unit = state.steps[lineage[0].id]
    for depth, each in enumerate(lineage, 1):
        if each.for_each is not None and path:
            unit = _item_of(state, unit, path.pop(0))
        if depth == len(lineage):
            break
        if unit.loop is not None:
            return overview(unit, lineage[-1], list(units_below(unit, lineage[depth:])))
        frame = _pass_of(unit, rounds)
        unit = frame.steps[lineage[depth].id] if frame else not_begun(unit, lineage[depth])
    if next(rounds, None):
        raise NotFound(f"{step} doesn't stand in so many groups that repeat.", "Leave out the round.")
    return unit


def _undo_at(undos: dict[tuple[str, Item], Unit], step: str, item: Item) -> Unit | None:
    """Of several that fit, the one that began last."""
    return next(
        (unit for unit in reversed(undos.values()) if unit.step.id == step and fits(item, unit.item)), None
    )


def _check_depth(lineage: list[Step], path: list[int]) -> None:
    step, loops = lineage[-1].id, sum(each.for_each is not None for each in lineage)
    if path and not loops:
        message = f"{step} has no items, since it has no for_each."
        raise NotFound(message, "Leave out --item.", actions=[amending(item=[None])])
    if len(path) > loops:
        message, meant = f"{step} stands in {count(loops, 'loop')}.", of_path(path[:loops])
        raise NotFound(message, f"Did you mean --item {meant}?", actions=[amending(item=[meant])])


def _pass_of(group: Unit, rounds: Iterator[str]) -> Frame | None:
    if group.step.repeat is None or (number := next(rounds, None)) is None:
        return group.inner
    frames = group.frames
    if not 1 <= int(number) <= len(frames):
        raise NotFound(f"{group.step.id} has no round {number}.", f"It had {count(len(frames), 'round')}.")
    return frames[int(number) - 1]


def _item_of(state: RunState, unit: Unit, index: int) -> Unit:
    step = unit.step.id
    if unit.loop is None or not size(unit.loop):
        why: reports.Action = {"kind": "why", "run": state.id, "step": step}
        raise NotFound(
            f"{step} has no items in this run.", f"See why with: {command_text(why)}", actions=[why]
        )
    total = size(unit.loop)
    if not 0 <= index < total:
        choices = (
            "Its only item is 0."
            if total == 1
            else f"Its {count(total, 'item')} count from 0 to {total - 1}."
        )
        raise NotFound(f"{step} has no item {index}.", choices)
    if index < len(unit.loop.units):
        return unit.loop.units[index]
    item = Unit(unit.step, unit.frame, within(unit.item, index), index)
    if unit.phase == "ended":
        item.phase, item.ending, item.halt = "ended", "not_run", unit.halt or "failure"
    return item


def every_step(state: RunState) -> Iterator[Unit]:
    """One unit for each step of the file, in its order."""
    return (find_unit(state, step.id) for step in state.workflow.steps)


def failed_unit(state: RunState, failure: FailureRecord) -> Unit | None:
    return state.find(failure.step, failure.item) or state.steps.get(failure.step or "")


def size(loop: Loop) -> int:
    """Of a list that is hidden as a whole, only the items that have begun can be counted."""
    return len(loop.items if isinstance(loop.items, list) else loop.units)


def waiters(unit: Unit) -> Iterator[Unit]:
    """What waits, of a unit and all that is within it."""
    return (each for each in unit.walk_open() if each.wait is not None)


def last_round(unit: Unit) -> int:
    return unit.inner.round if unit.inner else unit.attempts[-1].round if unit.attempts else 1
