"""What there is to undo in a run or a part of it, last first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from whyflow.items import Item
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry, Unit

# With whether it reverses anything.
_Found = tuple[bool, ev.Reversal]


def of_units(
    state: RunState, units: Iterable[Unit], *, assumed: bool = False, pending: bool = False
) -> tuple[ev.Reversal, ...]:
    """Those that haven't been seen to. A write in doubt is among them if it stands in the way of another.

    assumed: a step above has been undone as a whole, so every write counts, with or without an undo.
    pending: it goes on with an earlier undo, so what a person has left stays.
    """
    found: list[_Found] = []
    wanted = (None,) if pending else (None, "left")
    for unit in units:
        known = state.undoing.of_owner.get(unit, ()) if state.undoing else ()
        names = {undo.reversal.name for undo in known}
        found += (each for each in _of_unit(state, unit, assumed) if each[1].name not in names)
        # Whatever has become of it since, only a sweep ends one that is owed.
        found += ((True, undo.reversal) for undo in known if undo.outcome in wanted)
    found.sort(key=lambda each: each[1].place)
    first = next((place for place, each in enumerate(found) if each[0]), len(found))
    return tuple(each[1] for each in reversed(found[first:]))


def requested_units(state: RunState, kept: Iterable[tuple[str, Item]]) -> list[Unit]:
    """What another run asks for: the steps that it kept, or else everything."""
    places = list(kept)
    return list(filter(None, (state.find(*each) for each in places)) if places else state.all_units())


def _of_unit(state: RunState, unit: Unit, assumed: bool) -> Iterator[_Found]:
    step, item = unit.step.id, unit.item
    if (carried := unit.carried) is not None and unit.reused:
        if carried.undoable or (assumed and not unit.parts and unit.ending != "skipped"):
            yield True, ev.Reversal(step, item, unit.slot(), carried.run, kept=True, assumed=assumed)
        return
    if not unit.attempts:
        return
    kept_from = _checkpoint_runs(state, unit)
    whole = not assumed and _is_undone_whole(unit, bool(kept_from))
    if whole:
        places = [*(each.place for each in unit.entries), *(each.place for each in unit.children)]
        last = max(places, default=len(state.entries) + len(state.children))
        yield True, ev.Reversal(step, item, unit.slot(), place=last + 0.5, whole=True)
    for entry in () if whole else unit.entries:
        reverses = not entry.stands_for_step and (assumed or has_undo(entry))
        if entry.state == "in_doubt" or (reverses and was_made(entry)):
            yield reverses, ev.Reversal(step, item, entry.slot, place=entry.place, assumed=assumed)
    assumed |= whole
    for child in unit.children:
        if (ended := child.ended) is not None and (assumed or ended.undoable or ended.in_doubt):
            reversal = ev.Reversal(step, item, child.slot, ended.run, child.place, assumed=assumed)
            yield assumed or ended.undoable, reversal
    for run in kept_from:
        yield True, ev.Reversal(step, item, unit.slot(), run, kept=True, assumed=assumed)


def _checkpoint_runs(state: RunState, unit: Unit) -> dict[str, None]:
    own = (each for each in state.checkpoints.values() if (each.step, each.item) == (unit.step.id, unit.item))
    return {each.run: None for each in own if each.covers}


def _is_undone_whole(unit: Unit, has_kept_work: bool) -> bool:
    """Whether it wrote through a child or its operations, and its own `undo` stands for all of that."""
    if unit.step.undo is None or unit.ending != "succeeded":
        return False
    if unit.attempts[-1].started.effect in ("write", "idempotent") and not unit.children:
        return False
    return bool(unit.children or unit.simulated or has_kept_work) or any(map(was_made, unit.entries))


def has_undo(entry: Entry) -> bool:
    return entry.started.undoable or (not entry.started.operation and entry.unit.step.undo is not None)


def was_made(entry: Entry) -> bool:
    if entry.state != "simulated":
        return entry.state == "done"
    return entry.attempt.ended is not None and entry.attempt.ended.status == "succeeded"


def is_undoable(unit: Unit) -> bool:
    """Whether an undo could ever take back any of its own work."""
    if unit.carried is not None and unit.reused:
        return unit.carried.undoable
    if unit.step.undo is not None and unit.attempts:
        return True
    below = (child.ended is not None and child.ended.undoable for child in unit.children)
    return any(entry.started.undoable for entry in unit.entries) or any(below)


def has_any(state: RunState) -> bool:
    """The same for a run."""
    owners = [
        *(each.unit for each in state.entries.values()),
        *(each.unit for each in state.children.values()),
    ]
    return any(map(is_undoable, owners)) or any(each.undoable for each in state.carried.values())
