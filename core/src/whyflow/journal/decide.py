"""The pure step of the engine: from state and time to what happens next."""

from __future__ import annotations

from collections.abc import Container
from typing import TypeAlias

from whyflow import structs
from whyflow.expressions import render
from whyflow.failures import Failure, FailureRecord
from whyflow.journal import beginning, events, groups, settling, sweeping
from whyflow.journal.reading import over_limit, template_of
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.journal.units import Halt, Unit
from whyflow.times import duration_text


@structs.define
class Launch:
    """Start or replay an attempt of this unit, or look for its write in doubt."""

    unit: Unit


SKEW_SECONDS = 60.0
"""How far the clocks of two machines may differ before one counts as wrong."""

Move: TypeAlias = events.Event | Launch
_Outcome: TypeAlias = tuple[events.Ending, None, FailureRecord | None]


def decide(
    view: View, now: float, *, may_start: bool = True, busy: Container[Unit | None] = (), lead: float = 0.0
) -> Move | None:
    """The next event to record or attempt to launch, or None while there is nothing to do.

    Unless it `may_start` anything, as on a worker that is full or leaving, it only settles what has ended
    or expired. The units that are `busy` are passed over. Nothing falls due in the last `lead` seconds.
    """
    state = view.state
    if state.ended is not None or state.held is not None:
        return None
    if state.keeps_time and (due := _fallen_due(state, now, now - lead, may_start)):
        return due
    if state.started_at is None:
        return _start(state, now, may_start)
    if (undoing := state.undoing) is not None and undoing.due:
        return sweeping.next_move(state, undoing, now)
    for unit in state.agenda if may_start else state.closing:
        if unit not in busy:
            move = _move(view, unit, now)
            return _undoing_first(view, unit, move) if unit.step.undo_on_failure else move
    if state.open or state.agenda or (undoing is not None and undoing.active):
        return None
    if state.is_reopened:
        return sweeping.end_again(view, now)
    move = _finish(view, now)
    return _undoing_first(view, None, move) if state.workflow.undo_on_failure and not state.body else move


def is_occupied(state: RunState) -> bool:
    """A quick look. If true, `decide` has no move before one of the open steps has."""
    return bool(state.open) and not (state.agenda or state.keeps_time or state.undoing)


def _fallen_due(state: RunState, now: float, due: float, may_start: bool) -> Move | None:
    if (deadline := state.deadline) is not None and due >= deadline:
        return events.StopRequested(now, "expire")
    if (limit := state.next_limit) and limit[0] <= due and limit[1] not in state.closing:
        return groups.time_out(limit[1], now)
    timer = state.next_timer if may_start else None
    if timer and not timer[1].halt and (timer[0] <= due or set_ahead(timer[1], now)):
        return events.StepWoke(now, timer[1].step.id, timer[1].item)
    if (expiry := state.next_expiry) and expiry[0] <= due and not expiry[1].halt:
        return _expire(expiry[1], now)
    return None


def _undoing_first(view: View, group: Unit | None, move: Move) -> Move:
    """A loop's move may be the end of an item that never began."""
    if isinstance(move, Launch) or getattr(move, "item", None) != (group and group.item):
        return move
    return sweeping.before_end(view, group, move)


def _expire(unit: Unit, now: float) -> events.Event:
    """A wait for an event takes a last look, since one that came in time counts."""
    if unit.wait is not None and unit.wait.request is not None:
        return events.RequestDecided(now, unit.wait.request, "expired")
    return events.StepWoke(now, unit.step.id, unit.item)


def set_ahead(unit: Unit, now: float) -> bool:
    """Whether its timer was set by a clock that has gone back since, and so would ring far too late."""
    is_timer = unit.wait is not None and unit.wait.kind == "timer"
    return is_timer and (unit.waiting_since or 0) > now + SKEW_SECONDS


def _start(state: RunState, now: float, may_start: bool) -> Move | None:
    if state.halt is not None:
        # Not even `finally` runs: it could undo the work of the run that holds the slot.
        return events.RunEnded(now, *_outcome(state, state.halt))
    return events.RunStarted(now) if state.admitted and may_start else None


def _move(view: View, unit: Unit, now: float) -> Move:
    if unit.phase == "ready":
        return beginning.begin_step(view, unit, now)
    if unit.inner is not None and unit.phase in ("grouping", "settling"):
        return groups.settle_group(view, unit, now)
    if unit.phase == "settling":
        return settling.settle(view, unit, now)
    if unit.phase == "looping":
        return beginning.next_item(view, unit, now) or settling.end_loop(unit, now)
    if unit.phase == "woken" or (unit.wait is not None and unit.owes_a_look):
        return Launch(unit)
    if unit.halt is not None:
        return events.StepEnded(now, unit.step.id, unit.item, "stopped")
    if unit.step.for_each is not None and unit.index is None:
        return beginning.begin_loop(view, unit, now)
    return Launch(unit)


def _finish(view: View, now: float) -> Move:
    state = view.state
    if state.body is None:
        has_finally = bool(state.workflow.steps) and state.workflow.steps[-1].final
        return _end_body(view, events.BodyEnded if has_finally else events.RunEnded, now)
    if state.body.status == "succeeded" and (spoiled := _outcome_of_finally(state)):
        return events.RunEnded(now, *spoiled)
    assert view.shown.body is not None
    output = events.veil(state.body.output, view.shown.body.output)
    body = state.body
    return events.RunEnded(now, body.status, output, body.failure, body.reads, view.shown.body.near_misses)


def _outcome_of_finally(state: RunState) -> _Outcome | None:
    """A run whose clean-up failed or was stopped has not succeeded."""
    if state.failure is not None:
        return "failed", None, state.failure
    if any(unit.ending == "stopped" for unit in state.steps.values() if unit.step.final):
        return _outcome(state, state.stops[-1].kind if state.stops else "failure")
    return None


def _end_body(view: View, event: type[events.BodyEnded | events.RunEnded], now: float) -> Move:
    state = view.state
    if state.halt is not None and not (state.halt == "cancel" and _finished_first(state)):
        return event(now, *_outcome(state, state.halt))
    try:
        output = render(template_of(state.workflow, state.workflow.output), view.scope(None))
        over_limit(output.value, view.limits.value_size, "The workflow's output")
    except Failure as failure:
        return event(now, "failed", None, FailureRecord.of(failure, None, None, ("output",)))
    result = events.veil(output.value, output.shown)
    return event(now, "succeeded", result, None, output.reads, list(output.near_misses) or None)


def _finished_first(state: RunState) -> bool:
    body = (unit for unit in state.steps.values() if not unit.step.final)
    return state.failure is None and all(unit.phase == "ended" and unit.ending != "stopped" for unit in body)


def _outcome(state: RunState, halt: Halt) -> _Outcome:
    if halt == "cancel":
        return "cancelled", None, None
    if halt == "expire":
        cause = f"The run did not end within its timeout of {duration_text(state.workflow.timeout or 0)}."
        return "expired", None, FailureRecord("run_expired", cause, field=("timeout",))
    failure = state.failure or FailureRecord("killed", "The run was killed.")
    return "rejected" if failure.trait == "refusal" else "failed", None, failure
