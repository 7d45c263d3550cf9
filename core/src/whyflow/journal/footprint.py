"""How much a run holds, less the rounds of a poll that no expression can read any more."""

from __future__ import annotations

import sys

from whyflow.failures import Failure
from whyflow.items import Item
from whyflow.journal import events as ev
from whyflow.journal.forgetting import empty_frame, is_spent, last_ended
from whyflow.journal.reversals import has_undo
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.values import size_of
from whyflow.words import size_text
from whyflow.workflow.definition import Step

# By event, the fields that can be large and that matter only to their own round and the next.
_OF_A_ROUND: dict[type[ev.Event], tuple[str, ...]] = {
    ev.AttemptStarted: ("received",),
    ev.AttemptEnded: ("output",),
    ev.OutputMade: ("output",),
    ev.Remembered: ("value",),
    ev.EventReceived: ("value",),
    ev.Logged: ("text",),
    ev.CallLogged: ("arguments", "request", "response"),
}
_COUNTED = {kind: kind.DATA + kind.SHOWN for kind in ev.KINDS} | _OF_A_ROUND


class Footprint:
    """The `size` of a run's values and logs, less those of rounds before the last that has ended."""

    def __init__(self) -> None:
        self.size = 0
        # By unit: the events of the last round that has ended, and of the present one.
        self._rounds: dict[tuple[str, Item], tuple[list[ev.Event], list[ev.Event]]] = {}

    def add(self, state: RunState, event: ev.Event) -> list[ev.Event]:
        """Count an event that has been folded. Returns those of a round that it puts out of reach."""
        for name in _COUNTED[type(event)]:
            if (value := getattr(event, name)) is not None:
                self.size += size_of(value, sys.maxsize)
        if not state.workflow.repeats:
            return []
        if not isinstance(event, ev.UnitEvent) or (step := state.workflow.by_id.get(event.step)) is None:
            return []
        if step.repeat is None and step.group is None:
            return []
        if isinstance(event, ev.RoundEnded):
            return self._end_round(state.unit(event.step, event.item))
        if type(event) in _OF_A_ROUND:
            self._join_round(state, step, event.item, [event], own=step.repeat is not None)
        elif step.repeat is not None and isinstance(event, ev.StepEnded):
            last, present = self._rounds.pop((event.step, event.item), ([], []))
            self._join_round(state, step, event.item, last + present, own=False)
        return []

    def _join_round(
        self, state: RunState, step: Step, item: Item, events: list[ev.Event], *, own: bool
    ) -> None:
        """Put events in the step's `own` round, or else in that of the nearest group that repeats."""
        if not own:
            if "#" not in str(item):
                return
            group = next(each for each in state.unit(step.id, item).enclosing() if each.step.repeat)
            step, item = group.step, group.item
        self._rounds.setdefault((step.id, item), ([], []))[1].extend(events)

    def _end_round(self, unit: Unit) -> list[ev.Event]:
        key = unit.step.id, unit.item
        last, present = self._rounds.pop(key, ([], []))
        if any(map(has_undo, unit.entries[-1:])):
            return []  # Each round's undo reads what that round gave.
        self._rounds[key] = present, []
        if unit.inner is not None and not is_spent(last_ended(unit).before):
            return []
        self.size -= sum(_size(each, _OF_A_ROUND[type(each)]) for each in last)
        return last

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
    values = (getattr(event, name) for name in fields)
    return sum(size_of(value, sys.maxsize) for value in values if value is not None)


def empty_round(unit: Unit, events: list[ev.Event]) -> None:
    """Take the large values out of the round before last. Only for events that nobody else has."""
    unit.rounds[-2].output = None
    if unit.inner is not None and (frame := last_ended(unit).before) is not None:
        empty_frame(frame)
    for event in events:
        for name in _OF_A_ROUND[type(event)]:
            setattr(event, name, "" if isinstance(event, ev.Logged) else None)
