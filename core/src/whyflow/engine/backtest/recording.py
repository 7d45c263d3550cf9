"""A recorded run as a backtest consults it: in what order things happened, and what each request was told."""

from __future__ import annotations

from typing import Literal, TypeAlias

from whyflow import structs
from whyflow.expressions import Scope
from whyflow.failures import FailureRecord
from whyflow.items import Item
from whyflow.journal import events as ev
from whyflow.journal.artifact_values import as_list
from whyflow.journal.scope import View, frame_of
from whyflow.journal.units import AttemptState, Unit
from whyflow.values import Json

Moment: TypeAlias = Literal["begin", "list", "request", "answer", "end"]


@structs.frozen
class Answer:
    """How a request ended: with an output, or with a failure."""

    output: Json = None
    failure: FailureRecord | None = None
    artifacts: Json = None


class Recording:
    """A run's two states, with the place in its journal of each moment of each unit.

    finished: it came to its end step by step, and wasn't cancelled while it was held.
    turns: the places of the run's own moves, by their events. waited: the units that waited in an attempt.
    """

    def __init__(self, view: View) -> None:
        self.view = view
        self.state = view.state
        self.turns: dict[type[ev.Event], int] = {}
        self.stops: list[tuple[int, ev.StopRequested]] = []
        self.timeouts: list[tuple[int, ev.GroupTimedOut]] = []
        self.waited: set[tuple[str, Item]] = set()
        self._places: dict[tuple[str, Item, Moment, int], int] = {}
        self._attempts: dict[tuple[Unit, int], list[AttemptState]] = {}
        rounds: dict[tuple[str, Item], int] = {}
        for place, event in enumerate(self.state.events):
            if isinstance(event, ev.UnitEvent):
                self._note(place, event, rounds)
            elif isinstance(event, ev.StopRequested):
                self.stops.append((place, event))
            else:
                self.turns[type(event)] = place
            if isinstance(event, ev.RunEnded):
                break  # An undo may follow.
        if self.turns.get(ev.RunHeld, 0) > self.turns.get(ev.RunResumed, 0):
            self.turns.pop(ev.RunEnded, None)
        self.finished = ev.RunEnded in self.turns

    def _note(self, place: int, event: ev.UnitEvent, rounds: dict[tuple[str, Item], int]) -> None:
        if isinstance(event, ev.ResultCarried | ev.CheckpointCarried):
            return
        unit = event.step, event.item
        self._places.setdefault((*unit, "begin", 1), place)
        if isinstance(event, ev.LoopStarted):
            self._places[*unit, "list", 1] = place
        elif isinstance(event, ev.AttemptStarted):
            self._places.setdefault((*unit, "request", rounds.get(unit, 1)), place)
        elif isinstance(event, ev.AttemptWaiting):
            self.waited.add(unit)
        elif isinstance(event, ev.GroupTimedOut):
            self.timeouts.append((place, event))
        elif isinstance(event, ev.RoundEnded):
            self._places[*unit, "answer", rounds.get(unit, 1)] = place
            rounds[unit] = rounds.get(unit, 1) + 1
        elif isinstance(event, ev.StepEnded | ev.StepSkipped):
            self._places[*unit, "end", 1] = place

    def place(self, unit: Unit, moment: Moment, round: int = 1) -> int | None:
        """Where the moment stands in the journal, or else the unit's end. None if neither has come."""
        key = unit.step.id, unit.item
        if unit.reused:
            return self._places.get((*key, "begin", 1), 0)
        return self._places.get((*key, moment, round), self._places.get((*key, "end", 1)))

    def attempts(self, unit: Unit, round: int) -> list[AttemptState]:
        if unit.attempts and (unit, 1) not in self._attempts:
            for attempt in unit.attempts:
                self._attempts.setdefault((unit, attempt.round), []).append(attempt)
        return self._attempts.get((unit, round), [])

    def shown(self, unit: Unit) -> Unit:
        return self.view.shown.unit(unit.step.id, unit.item)

    def answer(self, unit: Unit, round: int) -> Answer | None:
        """What the round came to, after any retries and people's word on its write. None if it never did."""
        attempts = self.attempts(unit, round)
        ended = attempts[-1].ended if attempts else None
        artifacts = as_list(attempts[-1].artifacts if attempts else unit.own_artifacts)
        if round <= len(unit.rounds):
            return Answer(unit.rounds[round - 1].output, unit.rounds[round - 1].failure, artifacts)
        if ended is not None and ended.status == "succeeded":
            return Answer(ended.output, None, artifacts)
        return (
            Answer(unit.output, unit.failure, artifacts) if unit.ending in ("succeeded", "failed") else None
        )

    def as_then(self, scope: Scope, unit: Unit | None, round: int, *, at_end: bool = False) -> Scope:
        """A scope of the ended run, with the roots that have moved on as the unit saw them in that round."""
        for each, state in ((scope, self.state), (scope.shown, self.view.shown)):
            if each is None:
                continue
            each.roots = roots = dict(each.roots)
            if unit is None or not unit.step.final:
                roots["run"] = state.run_value
            if unit is not None and at_end and unit.inner is not None:
                frame = frame_of(state, state.unit(unit.step.id, unit.item), round)
                each.step, each.group, each.lenient = frame.find, frame.roots, True
            if unit is not None and unit.step.repeat is not None:
                outputs = [done.output for done in state.unit(unit.step.id, unit.item).rounds[:round][-2:]]
                roots["output"] = outputs.pop() if round <= len(unit.rounds) else None
                roots["previous"] = outputs[-1] if outputs else None
        return scope


def requests_of(unit: Unit) -> int:
    """In how many rounds a step or item made its request, in this run or the one that it was reused from."""
    if unit.reused:
        return int(unit.loop is None and unit.ending in ("succeeded", "failed"))
    return unit.attempts[-1].round if unit.attempts else 0
