"""When a run undoes its work by itself, and each next move of a sweep. Part of `decide`."""

from __future__ import annotations

import itertools

from whyflow.journal import events as ev
from whyflow.journal import reversals
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.journal.undos import Sweep, Undo, Undoing
from whyflow.journal.units import Unit


def before_end(view: View, group: Unit | None, end: ev.Event) -> ev.Event:
    """For a group or an item, or with None the run, that has `undo_on_failure`: the end, or a sweep first."""
    state = view.state
    if not isinstance(end, ev.StepEnded | ev.BodyEnded | ev.RunEnded) or end.status == "succeeded":
        return end
    if "kill" in (state.halt, group and group.halt) or not view.undoes:
        return end
    if state.undoing is not None and group in state.undoing.swept:
        return end
    if not (found := reversals.of_units(state, state.all_units() if group is None else group.walk())):
        return end
    step, item = (None, None) if group is None else (group.step.id, group.item)
    id = f"{state.id} {group.slot() if group else ''}".rstrip()
    return ev.UndoStarted(end.at, id=id, reversals=found, step=step, item=item)


def next_move(state: RunState, undoing: Undoing, now: float) -> ev.Event:
    sweep = next(iter(undoing.due))
    id = sweep.started.id
    if not sweep.queue or sweep.halt is not None:
        return ev.UndoEnded(now, id)
    undo = sweep.queue[0]
    if outcome := _without_work(state, sweep, undo):
        return ev.UndoSettled(now, *undo.reversal.name, *outcome)
    # Only a person has a failed undo tried again.
    if undo is sweep.tried or undo.doubt is not None or (_has_failed(undo) and sweep.started.by is None):
        return ev.UndoEnded(now, id)
    return ev.UndoBegan(now, _unit_id(undoing, undo), undo.owner.item, id, _batch(sweep, undo))


def _has_failed(undo: Undo) -> bool:
    return undo.unit is not None and undo.unit.ending != "succeeded"


def _without_work(state: RunState, sweep: Sweep, undo: Undo) -> tuple[ev.UndoOutcome, str | None] | None:
    reversal, entry, started = undo.reversal, undo.entry, sweep.started
    name = write_name(state.id, reversal)
    if name in sweep.leave:
        return "left", started.by
    if undo.doubt is not None or reversal.run is not None:
        return None
    if entry is not None and not reversals.was_made(entry):
        return "nothing", None
    if name in sweep.done or reversal.assumed:
        return "undone", started.by if name in sweep.done else None
    return (
        ("nothing", None)
        if entry is not None and (entry.stands_for_step or not reversals.has_undo(entry))
        else None
    )


def write_name(run: str, reversal: ev.Reversal) -> str:
    """How a person's word on a write names it, in whichever run that is."""
    return f"{run}/{reversal.slot}"


def _unit_id(undoing: Undoing, undo: Undo) -> str:
    number = undoing.of_owner[undo.owner].index(undo) + 1
    return f"{undo.owner.step.id}.undo{number if number > 1 else ''}"


def _batch(sweep: Sweep, undo: Undo) -> int:
    """Steps in a row that were kept from one run go to it in one request."""

    def is_alike(other: Undo) -> bool:
        theirs, ours = other.reversal, undo.reversal
        return theirs.kept and (theirs.run, theirs.assumed) == (ours.run, ours.assumed)

    return sum(1 for _ in itertools.takewhile(is_alike, sweep.queue)) or 1


def end_again(view: View, now: float) -> ev.RunEnded:
    """A run that was reopened for a sweep ends as it did the first time."""
    true, shown = (each.undoing.reopened if each.undoing else None for each in (view.state, view.shown))
    assert true is not None and shown is not None
    output = ev.veil(true.output, shown.output)
    return ev.RunEnded(now, true.status, output, true.failure, true.reads, shown.near_misses)


def answer_for(undoing: Undoing, now: float) -> tuple[str, ev.UndoAnswered] | None:
    """As a run ends: the run that asked for its last sweep, and what to tell that."""
    sweep = undoing.sweeps[next(reversed(undoing.sweeps))]
    if (asker := sweep.started.asker) is None:
        return None
    kept = set(sweep.started.kept)
    asked = [
        each
        for each in undoing.undos.values()
        if not kept or (each.reversal.step, each.reversal.item) in kept
    ]
    answer = ev.UndoAnswered(now, asker.step, asker.item, sweep.started.id)
    answer.changed = any(each.has_touched for each in asked)
    answer.left = any(each.outcome == "left" for each in asked)
    answer.stuck = any(each.outcome is None for each in asked)
    return asker.run, answer
