"""The work that a retry must not keep, since it has been undone."""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from whyflow.actions import undoing
from whyflow.failures import Failure, Refused
from whyflow.items import Item
from whyflow.journal.state import RunState
from whyflow.journal.undos import Undo
from whyflow.runtime.effects.relatives import Members

# For each run, how far it has looked into each other, so that a write doesn't pay for every undo.
_seen: WeakKeyDictionary[RunState, dict[str, int]] = WeakKeyDictionary()


def undone_work(origin: RunState, others: Members) -> set[tuple[str, Item]]:
    """The steps and items of a run that must run again. Raises `Refused` while an undo waits for a person."""
    line = {each.id: each for each in others.states if each.created.root_id == origin.created.root_id}
    line[origin.id] = origin
    gone = set()
    for state in line.values():
        if state.undoing is not None and (state.undoing.owed or state.undoing.active):
            raise Refused.advising(
                f"Run {state.id} is only partly undone, so a retry can't tell what to keep.",
                "Finish that with `{}`, or add --leave all to give it up.",
                undoing(state.id, pending=True),
                code="undo_unfinished",
            )
        for undo in _touched(state):
            # Of work that it kept, the run that made it knows best.
            is_own = state is origin and not (undo.reversal.kept and undo.reversal.run in line)
            if is_own or _keeps(origin, state, undo):
                gone.add((undo.reversal.step, undo.reversal.item))
    return gone


def check_not_undone(state: RunState, others: Members) -> None:
    """Raises `work_undone` if another run has undone what this one keeps, since it was planned."""
    own = state.undoing.of_owner if state.undoing else {}
    seen = _seen.setdefault(state, {})
    for other in others.states:
        for undo in _touched(other) if seen.get(other.id) != len(other.events) else ():
            reversal = undo.reversal
            child = reversal.run in state.children or (undo.under_way and _may_reuse_child(state, undo))
            if (child or _keeps(state, other, undo)) and state.find(reversal.step, reversal.item) not in own:
                cause = f"It builds on the work of {reversal.step}, which run {other.id} has undone since."
                fix = "A retry does that work again."
                raise Failure("work_undone", cause, fix=fix, sent=False, retry="never")
        seen[other.id] = len(other.events)


def _may_reuse_child(state: RunState, undo: Undo) -> bool:
    return (
        undo.reversal.run is not None and state.earlier_children.get(undo.reversal.slot) == undo.reversal.run
    )


def _touched(state: RunState) -> Iterator[Undo]:
    return (each for each in state.undoing.undos.values() if each.has_touched) if state.undoing else iter(())


def _keeps(state: RunState, maker: RunState, undo: Undo) -> bool:
    carried = state.carried.get((undo.reversal.step, undo.reversal.item))
    return (carried is not None and carried.run == maker.id) or (
        maker.id,
        undo.reversal.slot,
    ) in state.covered


def was_undone_for_parent(child: RunState) -> bool:
    """Then its output no longer stands, even if it succeeded."""
    return any(undo.sweep.started.asker is not None for undo in _touched(child))
