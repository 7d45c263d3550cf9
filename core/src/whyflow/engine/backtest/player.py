"""The driver of a backtest: `decide` makes the moves, in the order in which the recorded run made them."""

from __future__ import annotations

import math
from collections import deque

import attrs

from whyflow import structs
from whyflow.engine.backtest import outcomes
from whyflow.engine.backtest.changes import same_step
from whyflow.engine.backtest.recording import Moment
from whyflow.engine.backtest.requests import PlayChild, Requests
from whyflow.engine.backtest.stage import Stage
from whyflow.explain.lookup import every_step
from whyflow.failures import FailureRecord
from whyflow.journal import events as ev
from whyflow.journal.decide import Launch, decide
from whyflow.journal.state import may_start_item
from whyflow.journal.units import Unit

# The turn of a move that the record lacks: a new one, and one that the recorded run never got to.
_AT_ONCE, _LAST = -1.0, math.inf


@structs.frozen
class _AllBut:
    unit: Unit | None

    def __contains__(self, other: object) -> bool:
        return other is not self.unit


class Player:
    """Plays one run. Keeping to the recorded order makes each race, and each cancel, come out as it did.

    Time stands still, so the run expires only where the record's times say that it would.
    """

    def __init__(self, stage: Stage, play_child: PlayChild) -> None:
        self._stage = stage
        self._state = stage.state
        self._recording = stage.recording
        self._requests = Requests(stage, play_child)
        self._now = stage.state.created.at
        self._stops: deque[tuple[int, ev.StopRequested | ev.GroupTimedOut]] = deque(
            sorted([*self._stops_ahead(), *self._recording.timeouts], key=lambda each: each[0])
        )

    def play(self) -> None:
        stage, state = self._stage, self._state
        while state.ended is None and None not in stage.stuck:
            units = [unit for unit in (*state.agenda, *state.working) if unit not in stage.stuck]
            turn, unit = min(
                ((self._turn(each), each) for each in units), key=lambda pair: pair[0], default=(_LAST, None)
            )
            is_runs_move = not (state.open or state.agenda)
            if is_runs_move:
                turn = self._runs_turn()
            if self._stops and self._stops[0][0] <= turn:
                self._stop(self._stops.popleft()[1])
            elif (unit is None and not is_runs_move) or (turn == _LAST and not self._may_go_past_record()):
                break
            else:
                self._move(unit)
        outcomes.note_rest(stage)

    def _may_go_past_record(self) -> bool:
        """What was never got to is played only once it is sure that nothing will stop the run this time."""
        return self._recording.finished and not self._stage.stuck

    def _stops_ahead(self) -> list[tuple[int, ev.StopRequested]]:
        old, stops = self._recording.state, self._recording.stops
        if (timeout := self._state.workflow.timeout) == old.workflow.timeout:
            return stops
        stops = [each for each in stops if not self._is_own_expiry(each[1])]
        late = (
            place for place, event in enumerate(old.events) if event.at >= self._now + (timeout or math.inf)
        )
        if (place := next(late, None)) is not None:
            stops.append((place, ev.StopRequested(math.inf, "expire")))
        return sorted(stops, key=lambda each: each[0])

    def _is_own_expiry(self, stop: ev.StopRequested) -> bool:
        """A child is also told when its parent expires. An expiry under a changed timeout has no time."""
        return stop.kind == "expire" and stop.at >= self._now + (
            self._recording.state.workflow.timeout or math.inf
        )

    def _stop(self, stop: ev.StopRequested | ev.GroupTimedOut) -> None:
        stage = self._stage
        if isinstance(stop, ev.GroupTimedOut):
            self._time_out(stop)
        elif not self._is_own_expiry(stop):
            stage.record(stop)
        elif self._state.deadline is not None and not stage.stuck:
            if stage.findings or self._has_dropped_requests():
                stage.cannot_tell(None, "it would take another time, and might expire")
            else:
                stage.record(stop)

    def _time_out(self, event: ev.GroupTimedOut) -> None:
        stage, old = self._stage, self._recording.state.unit(event.step, event.item)
        wholes = (each for each in self._state.open if each.step.id == event.step)
        for unit in [each for whole in wholes for each in (whole.open_parts if whole.loop else [whole])]:
            if unit.inner is None or stage.old(unit) is not old:
                continue
            if unit.step.timeout != old.step.timeout:
                stage.cannot_tell(unit, "it timed out, and its timeout has changed")
            elif stage.findings:
                stage.cannot_tell(unit, "it would take another time, and might time out")
            else:
                failure = attrs.evolve(event.failure, item=unit.item)
                stage.record(attrs.evolve(event, item=unit.item, failure=failure))

    def _has_dropped_requests(self) -> bool:
        steps = {unit.step.id: unit for unit in every_step(self._state)}
        old = (unit for unit in every_step(self._recording.state) if unit.attempts or unit.loop)
        return any(each.step.id not in steps or (steps[each.step.id].skip and not each.skip) for each in old)

    # Whose turn it is

    def _runs_turn(self) -> float:
        turns, state = self._recording.turns, self._state
        if state.started_at is None:
            return turns.get(ev.RunStarted, _LAST)
        if self._stage.changed:
            return _AT_ONCE
        ending = turns.get(ev.RunEnded, _LAST)
        return ending if state.body else turns.get(ev.BodyEnded, ending)

    def _turn(self, unit: Unit) -> float:
        old, round = self._stage.old(unit), len(unit.rounds) + 1
        if unit.phase == "ready" and old is not None and old.started_at is None:
            return _LAST if self._is_reached_as_then(unit) else _AT_ONCE
        if unit.phase == "looping" and unit.loop is not None and may_start_item(unit):
            return self._items_turn(unit, len(unit.loop.units), old)
        if old is None or old.started_at is None:
            return _AT_ONCE
        if unit.phase == "settling" and _ends_round(unit):
            return _AT_ONCE
        moments: dict[str, Moment] = {
            "ready": "begin",
            "due": "request",
            "working": "answer",
            "grouping": "answer",
        }
        moment = "list" if unit.phase == "due" and _is_loop(unit) else moments.get(unit.phase, "end")
        if moment == "request" and old.phase != "ended" and round == len(old.rounds) + 1:
            # An unfinished run is told of what it is about to send.
            return self._recording.place(old, moment, round) or len(self._recording.state.events)
        place = self._recording.place(old, moment, round if moment in ("request", "answer") else 1)
        return _LAST if place is None else place

    def _items_turn(self, unit: Unit, index: int, old: Unit | None) -> float:
        if (item := self._stage.old_item(unit, index)) is not None:
            return self._recording.place(item, "begin") or _AT_ONCE
        listed = old is not None and old.loop is not None
        return _LAST if listed and self._stage.old_index(unit, index) is not None else _AT_ONCE

    def _is_reached_as_then(self, unit: Unit) -> bool:
        step = unit.step
        above = self._state.graph.waits_for[step.id]
        if step.final and self._stage.changed:
            return False
        return above == self._recording.state.graph.waits_for[step.id] and self._stage.changed.isdisjoint(
            above
        )

    # Moves

    def _move(self, unit: Unit | None) -> None:
        if unit is not None and unit.phase == "working":
            self._requests.end(unit)
            return
        if unit is not None and self._fail_as_undone(unit):
            return
        if unit is not None and unit.phase == "ready":
            self._carry(unit)
        if not self._may_evaluate(unit):
            return
        move = decide(self._stage.view, self._now, busy=_AllBut(unit))
        assert move is not None
        if isinstance(move, Launch):
            self._requests.launch(move.unit)
            if move.unit.phase == "ended":
                outcomes.note_end(self._stage, move.unit)
        else:
            self._record(move)

    def _may_evaluate(self, unit: Unit | None) -> bool:
        stage, state = self._stage, self._state
        if unit is None:
            gives_output = (
                state.started_at is not None and state.body is None and state.halt in (None, "cancel")
            )
            return not gives_output or stage.may_evaluate(None, "output")
        if (
            unit.phase == "ready"
            and not unit.step.per_item
            and (unit.step.id, unit.item) not in state.carried
        ):
            return stage.may_evaluate(unit, "if")
        if unit.phase == "looping" and unit.step.per_item and unit.loop and may_start_item(unit):
            return stage.may_evaluate(unit, "if", len(unit.loop.units))
        if unit.phase == "due" and _is_loop(unit):
            return stage.may_evaluate(unit, "for_each")
        if unit.phase == "grouping":
            return self._may_end_pass(unit)
        if unit.phase == "settling" and _ends_round(unit) and unit.step.repeat:
            return stage.may_evaluate(unit, "repeat")
        return True

    def _may_end_pass(self, group: Unit) -> bool:
        stage, old, frame, timeout = self._stage, self._stage.old(group), group.inner, group.step.timeout
        assert frame is not None
        took = old.ended_at - old.started_at if old and old.ended_at and old.started_at else 0.0
        if old and timeout is not None and timeout != old.step.timeout and took > timeout:
            stage.cannot_tell(group, "it took longer than its new timeout")
            return False
        if frame.failure is not None or frame.cut_short:
            return True
        return stage.may_evaluate(
            group, "output" if group.step.output is not None and not frame.made else "repeat"
        )

    def _record(self, event: ev.Event) -> None:
        stage = self._stage
        if isinstance(event, ev.StepEnded | ev.BodyEnded | ev.RunEnded) and event.failure is not None:
            event.failure = self._as_worded_then(event.failure)
        if getattr(event, "failure", None) or any(getattr(event, name) is not None for name in event.DATA):
            stage.record_new(
                event,
                self._state.workflow.by_id[event.step].mask if isinstance(event, ev.UnitEvent) else None,
            )
        else:
            stage.record(event)
        if not isinstance(event, ev.UnitEvent):
            return
        unit = self._state.unit(event.step, event.item)
        if isinstance(event, ev.LoopStarted):
            stage.pair_items(unit)
        elif unit.phase == "parked" and not self._times_out_here(unit):
            stage.record(ev.StepWoke(self._now, event.step, event.item))
        elif unit.phase == "ended":
            outcomes.note_end(stage, unit)

    def _times_out_here(self, unit: Unit) -> bool:
        """Whether it is a group that timed out as it waited for its next round."""
        old = self._stage.old(unit)
        return old is not None and old.timed_out and len(old.frames) == len(unit.rounds)

    def _as_worded_then(self, failure: FailureRecord) -> FailureRecord:
        """Steps can read a failure's words, which plugins and releases may have changed since."""
        old = self._stage.old_at(failure)
        then = old.failure if old else self._recording.state.failure
        alike = then and (then.code, then.item) == (failure.code, failure.item)
        return then if then and alike and failure.cause in (then.cause, then.words()["cause"]) else failure

    def _carry(self, unit: Unit) -> None:
        """A retry keeps a result as it did, unless the change bears on it. Then the result is checked."""
        stage, step, old = self._stage, unit.step, self._recording.state
        if step.id not in old.steps or step.group or (step.id, None) not in old.carried or stage.inputs:
            return
        family, before = self._state.workflow.family(step.id), old.workflow.family(step.id)
        if len(family) != len(before) or not all(map(same_step, before, family)):
            return
        above = self._state.graph.upstream(step.id)
        if above != old.graph.upstream(step.id) or not stage.changed.isdisjoint(above):
            return
        configs = [each.config for each in family if each.type not in outcomes.COMPUTED]
        if not stage.changes.behind(configs, stage.inputs):
            ids = {each.id for each in family}
            for place, carried in old.carried.items():
                if place[0] in ids:
                    stage.record(carried, self._recording.view.shown.carried[place])

    def _fail_as_undone(self, unit: Unit) -> bool:
        """That a related run undid the work which this one kept is no matter of the workflow."""
        old = self._stage.old(unit)
        if (
            old is None
            or old.attempts
            or old.inner
            or old.failure is None
            or old.failure.code != "work_undone"
        ):
            return False
        if unit.phase not in ("ready", "due") or old.loop is not None:
            return False
        self._stage.record(ev.StepEnded(self._now, unit.step.id, unit.item, "failed", old.failure))
        return True


def _is_loop(unit: Unit) -> bool:
    return unit.step.for_each is not None and unit.index is None


def _ends_round(unit: Unit) -> bool:
    return bool(unit.attempts) and len(unit.rounds) < unit.attempts[-1].round
