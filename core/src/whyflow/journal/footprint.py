"""How much a run holds, and letting go of the rounds of a poll that no expression can read any more."""

from __future__ import annotations

import sys

import attrs

from whyflow.failures import Failure
from whyflow.items import Item
from whyflow.journal import events as ev
from whyflow.journal.reversals import has_undo
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.values import size_of
from whyflow.words import size_text

# By event, the fields that can be large and that matter only to their own round and the next.
_OF_A_ROUND: dict[type[ev.Event], tuple[str, ...]] = {
    ev.AttemptStarted: ("received",),
    ev.AttemptEnded: ("output",),
    ev.Remembered: ("value",),
    ev.EventReceived: ("value",),
    ev.Logged: ("text",),
    ev.CallLogged: ("arguments", "request", "response"),
}


class Footprint:
    """The `size` of a run's values and logs, less those of rounds before the last that has ended."""

    def __init__(self) -> None:
        self.size = 0
        # By unit: the events of the last round that has ended, and of the present one.
        self._rounds: dict[tuple[str, Item], tuple[list[ev.Event], list[ev.Event]]] = {}

    def add(self, state: RunState, event: ev.Event) -> list[ev.Event]:
        """Count an event that has been folded. Returns those of a round that it puts out of reach."""
        self.size += _size(event, _OF_A_ROUND.get(type(event)) or event.DATA + event.SHOWN)
        if not isinstance(event, ev.UnitEvent) or (step := state.workflow.by_id.get(event.step)) is None:
            return []
        if step.repeat is None:
            return []
        key = event.step, event.item
        last, present = self._rounds.pop(key, ([], []))
        if isinstance(event, ev.RoundEnded):
            if any(map(has_undo, state.unit(*key).entries[-1:])):
                return []  # Each round's undo reads what that round gave.
            self._rounds[key] = present, []
            self.size -= sum(_size(each, _OF_A_ROUND[type(each)]) for each in last)
            return last
        if type(event) in _OF_A_ROUND:
            present.append(event)
        if not isinstance(event, ev.StepEnded):
            self._rounds[key] = last, present
        return []

    def check(self, limit: int, *, done: bool = False) -> None:
        if self.size > limit:
            raise Failure(
                "limit_exceeded",
                f"The run's values and logs are larger than the limit of {size_text(limit)} for one run.",
                fix="Pass large data in files, or raise limits.run_size in the settings.",
                sent=False,
                retry="never",
                done=done,
            )


def _size(event: ev.Event, fields: tuple[str, ...]) -> int:
    size = 0
    for name in fields:
        if (value := getattr(event, name)) is not None:
            size += size_of(value, sys.maxsize)
    return size


def empty_round(unit: Unit, events: list[ev.Event]) -> None:
    """Take the large values out of the round before last. Only for events that nobody else has."""
    unit.rounds[-2].output = None
    for event in events:
        for name in _OF_A_ROUND[type(event)]:
            setattr(event, name, "" if isinstance(event, ev.Logged) else None)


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
    first = len(attempts)
    while first and attempts[first - 1].round >= len(rounds) - 1:
        first -= 1
    for index in range(first, len(attempts)):
        if attempts[index].round < len(rounds):
            _forget_attempt(state, unit, index)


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
