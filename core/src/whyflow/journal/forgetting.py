"""Letting go of the parts of a state that its run is done with: a poll's old rounds, and finished items."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from whyflow.journal import events as ev
from whyflow.journal.reversals import has_undo
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry, Frame, Unit

# Forgetting costs a driver a second state, which a group of few rounds would never make up for.
KEPT_ROUNDS = 10


def last_ended(group: Unit) -> Frame:
    """The frame of the round that has just ended. The next may have begun in the same event."""
    frame = group.inner
    assert frame is not None
    return frame.before if frame.round > len(group.rounds) and frame.before else frame


def is_spent(frame: Frame | None) -> bool:
    """Whether no undo, business key or person can want the values of a round that is out of reach."""
    if frame is None or frame.round <= KEPT_ROUNDS:
        return False
    return not any(unit.children or unit.carried or any(map(_lasts, unit.entries)) for unit in _within(frame))


def _lasts(entry: Entry) -> bool:
    return has_undo(entry) or entry.started.key_hash is not None or entry.state == "in_doubt"


def _within(frame: Frame) -> Iterator[Unit]:
    return (unit for step in frame.steps.values() for unit in step.walk())


def empty_frame(frame: Frame) -> None:
    frame.previous = frame.made = None
    for unit in _within(frame):
        unit.drop_output()
        for each in unit.rounds:
            each.output = None
        if unit.inner is not None:
            unit.inner.previous = unit.inner.made = None


def drop_frame_before(state: RunState, later: Frame) -> None:
    """Take a spent round out of its group, unless the ledger refers to it."""
    frame = later.before
    if frame is not None and not any(unit.entries for unit in _within(frame)):
        later.before = frame.before
        _unlist(state, [frame, *(each for unit in _within(frame) for each in unit.frames)])


def _unlist(state: RunState, frames: list[Frame]) -> None:
    for frame in frames:
        assert frame.owner is not None
        state.frames[frame.owner.step.id].pop(frame.item, None)


def left_no_trace(item: Unit) -> bool:
    """Whether all that there is to say of an item that has ended is that it succeeded, and what it gave."""
    return item.ending == "succeeded" and not any(
        unit.failure or unit.entries or unit.children or unit.carried or unit.own_artifacts
        for unit in item.walk()
    )


def forget_item(state: RunState, item: Unit) -> None:
    """Keep only the end and the output of one that `left_no_trace`."""
    _unlist(state, frames := [frame for unit in item.walk() for frame in unit.frames])
    for frame in frames:
        frame.steps = {}  # They point back at it, and a cycle would wait for the collector.
    item.inner, item.attempts, item.rounds = None, (), ()


def forget_run(state: RunState) -> None:
    """Take apart a state that nobody will read again, whose cycles would wait for the collector."""
    for frames in state.frames.values():
        for frame in frames.values():
            frame.steps.clear()


def forget_round(state: RunState, unit: Unit) -> None:
    """Drop the round before last, and the state's events, from a state that only drives its run.

    Rounds, attempts and calls are numbered by their places, so an earlier one stands in each of those.
    """
    del state.events[:-1]
    rounds, attempts = unit.rounds, unit.attempts
    assert isinstance(rounds, list)
    rounds[-2].output = None
    if len(rounds) > 2 and not (rounds[-2].ended.collected or rounds[-3].ended.collected):
        rounds[-2] = rounds[-3]
    if unit.inner is not None:
        _forget_frame_before(state, last_ended(unit))
    first = len(attempts)
    while first and attempts[first - 1].round >= len(rounds) - 1:
        first -= 1
    for index in range(first, len(attempts)):
        if attempts[index].round < len(rounds):
            _forget_attempt(state, unit, index)


def _forget_frame_before(state: RunState, later: Frame) -> None:
    assert later.before is not None
    empty_frame(later.before)
    for unit in _within(later.before):
        for index in range(len(unit.attempts)):
            _forget_attempt(state, unit, index)
    drop_frame_before(state, later)


def _forget_attempt(state: RunState, unit: Unit, index: int) -> None:
    assert isinstance(unit.attempts, list)
    attempt = unit.attempts[index]
    for call in (each for each in attempt.extras if isinstance(each, ev.CallLogged)):
        state.call_groups.pop(call.group, None)
        state.calls[int(call.id.rpartition("-")[2]) - 1] = state.calls[0]
    # A ledger entry may still refer to it. Its events are copied, since observers may not have had them yet.
    attempt.started = attrs.evolve(attempt.started, received=None)
    attempt.ended = attempt.ended and attrs.evolve(attempt.ended, output=None)
    attempt.extras = ()
    if index and unit.attempts[index - 1].started.effect == attempt.started.effect:
        unit.attempts[index] = unit.attempts[index - 1]
