"""The checkpoints from which a retry goes on with a step or item that didn't finish."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from whyflow.journal import events as ev
from whyflow.journal.scope import SAME_IN_RETRIES, View
from whyflow.journal.units import Unit


def checkpoints_of(origin: View, step: str, now: float) -> Iterator[ev.CheckpointCarried]:
    """Those that the step and its items reached, and those that the origin was itself handed."""
    units = [unit for whole in origin.state.units_of(step) for unit in whole.walk()]
    spent = {unit.item for unit in units if not _can_go_on(unit)}
    for slot, true in origin.state.checkpoints.items():
        if true.step == step and true.item not in spent:
            yield attrs.evolve(true, value=ev.veil(true.value, origin.shown.checkpoints[slot].value))
    for unit in units:
        if unit.item not in spent:
            yield from _reached(origin, unit, now)


def _can_go_on(unit: Unit) -> bool:
    ended = unit.attempts[-1].ended if unit.attempts else None
    around = (each for part in (unit, *unit.enclosing()) for each in (part, part.whole))
    return not (ended and ended.dead_end) and not any(map(_reads_what_moves, around))


def _reads_what_moves(unit: Unit) -> bool:
    reads = unit.reads + (unit.attempts[0].started.reads if unit.attempts else ())
    return any(path[0] == "run" and SAME_IN_RETRIES.isdisjoint(path[1:2]) for path in reads)


def _reached(origin: View, unit: Unit, now: float) -> Iterator[ev.CheckpointCarried]:
    for key, true in unit.operations.items():
        if isinstance(true, ev.Remembered) and true.covers is not None:
            shown = origin.shown.unit(unit.step.id, unit.item).operations[key]
            assert isinstance(shown, ev.Remembered)
            yield ev.CheckpointCarried(
                now,
                unit.step.id,
                unit.item,
                slot=unit.slot(key),
                run=origin.state.id,
                value=ev.veil(true.value, shown.value),
                covers=true.covers,
                replay_version=unit.attempts[0].started.replay_version,
            )
