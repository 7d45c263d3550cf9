"""The state of a run's undoing, and what its events do to it. Part of the fold.

A *sweep* goes through a list of undos, one at a time, and ends at the first that needs a person. Each undo is
done by a unit of its own, such as `book.undo`, which stands in no list of steps. A write is always undone in
the run that made it: for a child's, or one that a retry kept, the unit asks that run and waits.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs

from whyflow import structs
from whyflow.journal import events as ev
from whyflow.journal.units import Entry, Halt, Phase, Unit
from whyflow.values import Json
from whyflow.workflow.definition import Step

if TYPE_CHECKING:
    from whyflow.items import Item
    from whyflow.journal.state import RunState


@structs.define(eq=False)
class Undo:
    """The reversing of one write, of a step as a whole, or of what another run did for a step.

    owner: the step or item whose work it is. entry: its write, if it is about one.
    outcome: `nothing` if there turned out to be nothing to undo. by: the person who gave it its outcome.
    unit: what last worked on it. along: the undos that this works on, which are several if it asks a run.
    request, answer: for one that asks a run. changed: that run has undone something, or may have.
    """

    reversal: ev.Reversal
    owner: Unit
    entry: Entry | None
    sweep: Sweep
    outcome: ev.UndoOutcome | None = None
    by: str | None = None
    unit: Unit | None = None
    along: list[Undo] = attrs.Factory(list)
    request: str = ""
    answer: ev.UndoAnswered | None = None
    changed: bool = False

    @property
    def is_written(self) -> bool:
        """Whether the step's own `undo` does it."""
        part = self.reversal.run is not None or (self.entry is not None and self.entry.started.operation)
        return self.owner.step.undo is not None and not part

    @property
    def writes(self) -> Sequence[Entry]:
        if self.reversal.run is not None:
            return []
        return self.owner.entries if self.entry is None else [self.entry]

    @property
    def result(self) -> Json:
        return self.owner.output if self.entry is None else self.entry.result

    @property
    def under_way(self) -> bool:
        return self.unit is not None and self.unit.phase != "ended"

    @property
    def doubt(self) -> Entry | None:
        """What must be settled first: the write itself, or an earlier try at undoing it."""
        entries = (*self.writes, *(self.unit.entries if self.unit else ()))
        return next((each for each in entries if each.state == "in_doubt"), None)

    @property
    def is_unsure(self) -> bool:
        """Whether it isn't known how much of the work is still there."""
        if self.under_way or (self.changed and self.outcome is None):
            return True
        doubts = (each.state == "in_doubt" for each in (self.unit.entries if self.unit else ()))
        return self.outcome != "undone" and any(doubts)

    @property
    def has_touched(self) -> bool:
        """Whether nothing may build on the work any more."""
        return self.outcome == "undone" or self.changed or self.is_unsure


@structs.define(eq=False)
class Sweep:
    """group: the group or item that waits for it, in place of going on from the phase `before`."""

    started: ev.UndoStarted
    group: Unit | None
    before: Phase = "ended"
    queue: deque[Undo] = attrs.Factory(deque)
    tried: Undo | None = None
    halt: Halt | None = None
    ended: ev.UndoEnded | None = None
    owed: int = 0  # How many it left to a person.
    done: frozenset[str] = frozenset()
    leave: frozenset[str] = frozenset()
    consent: frozenset[str] = frozenset()


@structs.define(eq=False)
class Undoing:
    """All of a run's undoing. It is made with the first sweep.

    due: the sweeps that need a move. owed: the undos that a sweep has left to a person.
    reopened: how the run had ended, while a sweep that came later is under way.
    news: the steps and items whose business keys may have to follow. The run's writer empties it.
    """

    undos: dict[tuple[str, str | None], Undo] = attrs.Factory(dict)
    of_owner: dict[Unit, list[Undo]] = attrs.Factory(dict)
    units: dict[tuple[str, Item], Unit] = attrs.Factory(dict)
    sweeps: dict[str, Sweep] = attrs.Factory(dict)
    active: dict[Sweep, None] = attrs.Factory(dict)
    due: dict[Sweep, None] = attrs.Factory(dict)
    swept: set[Unit | None] = attrs.Factory(set)
    owed: dict[Undo, None] = attrs.Factory(dict)
    reopened: ev.RunEnded | None = None
    is_whole: bool = False
    news: dict[Unit, None] = attrs.Factory(dict)


def _of(state: RunState) -> Undoing:
    assert state.undoing is not None
    return state.undoing


def start(state: RunState, event: ev.UndoStarted) -> None:
    undoing = state.undoing = state.undoing or Undoing()
    group = None if event.step is None else state.unit(event.step, event.item)
    sweep = undoing.sweeps[event.id] = Sweep(event, group)
    sweep.done, sweep.leave, sweep.consent = map(frozenset, (event.done, event.leave, event.consent))
    undoing.active[sweep] = undoing.due[sweep] = None
    for reversal in event.reversals:
        sweep.queue.append(undo := _undo_of(state, undoing, reversal, sweep))
        undo.sweep, undo.outcome, undo.by = sweep, None, None
        undoing.owed.pop(undo, None)
    undoing.is_whole |= group is None and not (event.pending or event.kept)
    state.doubt_changes += 1
    if state.ended is not None:
        undoing.reopened, state.ended, state.handed_over = state.ended, None, None
        return
    undoing.swept.add(group)
    if group is not None:
        sweep.before = group.phase
        state.move(group, "undoing", event.at)
        state.drop_limits()


def _undo_of(state: RunState, undoing: Undoing, reversal: ev.Reversal, sweep: Sweep) -> Undo:
    if (undo := undoing.undos.get(reversal.name)) is None:
        entry = None if reversal.run or reversal.whole else state.entries[reversal.slot]
        undo = Undo(reversal, state.unit(reversal.step, reversal.item), entry, sweep)
        undoing.undos[reversal.name] = undo
        undoing.of_owner.setdefault(undo.owner, []).append(undo)
    return undo


def begin(state: RunState, event: ev.UndoBegan) -> None:
    """Another try goes on with the same unit, so that its write keeps its entry and its key."""
    undoing = _of(state)
    sweep = undoing.sweeps[event.sweep]
    undo = sweep.tried = sweep.queue[0]
    if (unit := undoing.units.get((event.step, event.item))) is None:
        unit = Unit(_step_for(undo, event.step), undo.owner.frame, event.item, started_at=event.at)
        undoing.units[event.step, event.item] = unit
    unit.undo, unit.ending, unit.ended_at, unit.halt, unit.failures = undo, "", None, None, 0
    undo.along = [sweep.queue[place] for place in range(event.count)]
    undo.request, undo.answer = f"{state.id} {unit.slot()} {len(unit.attempts)}", None
    for each in undo.along:
        each.unit = unit
    del undoing.due[sweep]
    state.move(unit, "due", event.at)


def _step_for(undo: Undo, id: str) -> Step:
    """It counts as a step of `finally`, which also runs whatever has become of the run."""
    owner = undo.owner.step
    own: dict[str, Any] = {
        "verify": None,
        "effect": None,
        "retry": None,
        "mock": None,
        "places": {},
        "reads": (),
    }
    if undo.is_written and (written := owner.undo) is not None:
        own = {name: getattr(written, name) for name in (*own, "type", "config", "timeout")}
        own["mask"] = owner.mask if written.mask is None else written.mask.merged(owner.mask)
    elif undo.entry is None or undo.entry.started.operation:
        own |= {"type": "workflow" if undo.entry is None else "tool", "config": None, "timeout": None}
    own |= dict.fromkeys(("name", "needs", "condition", "else_of", "for_each", "repeat", "idempotency_key"))
    return attrs.evolve(owner, id=id, final=True, gate=False, undo=None, **own)


def answer(state: RunState, event: ev.UndoAnswered) -> None:
    unit = state.unit(event.step, event.item)
    assert unit.undo is not None
    unit.undo.answer = event
    if unit.phase == "waiting":
        state.move(unit, "woken", event.at)


def end_unit(state: RunState, unit: Unit) -> None:
    undo, undoing = unit.undo, _of(state)
    assert undo is not None
    asked = undo.reversal.run is not None
    for each in undo.along:
        undoing.news[each.owner] = None
        # A request that was never answered may still be carried out.
        each.changed |= asked and (undo.answer.changed if undo.answer else bool(unit.operations))
        if unit.ending == "succeeded" and undo.answer is not None and undo.answer.left:
            conclude(state, each, "left")
        elif unit.ending == "succeeded":
            conclude(state, each, "undone" if each.changed or not asked else "nothing")
    if undo.sweep in undoing.active:
        undoing.due[undo.sweep] = None


def settle(state: RunState, event: ev.UndoSettled) -> None:
    undoing = _of(state)
    undo = undoing.undos[event.slot, event.run]
    undo.by = event.by
    conclude(state, undo, event.outcome)


def review(state: RunState, entry: Entry) -> None:
    """An undo that was left in doubt has been settled."""
    undo = entry.unit.undo
    assert undo is not None
    _of(state).news[undo.owner] = None
    if entry.state == "done" and entry.unit.phase == "ended" and not entry.started.operation:
        conclude(state, undo, "undone")


def conclude(state: RunState, undo: Undo, outcome: ev.UndoOutcome) -> None:
    undoing = _of(state)
    undo.outcome, undoing.news[undo.owner] = outcome, None
    if undoing.owed.pop(undo, False) is None:
        state.doubt_changes += 1
    while undo.sweep.queue and undo.sweep.queue[0].outcome is not None:
        undo.sweep.queue.popleft()
    gone = list(undo.writes) if outcome == "undone" else []
    parts = undoing.of_owner[undo.owner]
    if all(each.outcome for each in parts) and any(
        each.outcome == "undone" or each.changed for each in parts
    ):
        gone += (each for each in undo.owner.entries if each.stands_for_step)
    for entry in gone:
        if entry.state in ("done", "simulated"):
            entry.state = "undone"


def end(state: RunState, event: ev.UndoEnded) -> None:
    undoing = _of(state)
    sweep = undoing.sweeps[event.sweep]
    sweep.ended, sweep.owed = event, len(sweep.queue)
    del undoing.active[sweep]
    undoing.due.pop(sweep, None)
    undoing.owed |= {undo: None for undo in sweep.queue if undo.outcome is None}
    undoing.news |= {undo.owner: None for undo in sweep.queue if undo.changed}
    state.doubt_changes += 1
    if sweep.group is not None and sweep.group.phase == "undoing":
        state.move(sweep.group, sweep.before, event.at)


def halt(state: RunState, undoing: Undoing, why: Halt) -> None:
    """A first cancel is itself a reason to undo, so it stops only a sweep that somebody asked for."""
    insisted = undoing.reopened is not None or sum(stop.kind == "cancel" for stop in state.stops) > 1
    for sweep in undoing.active if why == "kill" or (why == "cancel" and insisted) else ():
        sweep.halt = "kill" if sweep.halt == "kill" else why
        if sweep.tried is not None and sweep.tried.under_way and (unit := sweep.tried.unit) is not None:
            unit.halt = sweep.halt
            state.review(unit)


def close(state: RunState, undoing: Undoing, at: float) -> None:
    """The run ends. Sweeps are still under way only if it was cancelled while it was held."""
    for sweep in list(undoing.active):
        if sweep.tried is not None and sweep.tried.under_way and (unit := sweep.tried.unit) is not None:
            unit.ending, unit.ended_at = "stopped", at
            state.move(unit, "ended", at)
            end_unit(state, unit)
        sweep.halt = "cancel"
        end(state, ev.UndoEnded(at, sweep.started.id))
    if undoing.reopened is not None:
        state.ended, state.failure, undoing.reopened = undoing.reopened, undoing.reopened.failure, None
