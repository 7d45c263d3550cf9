"""What each event does to a run's state."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import attrs

from whyflow.items import in_round, within
from whyflow.journal import callbacks, lifecycle, undos, verifying
from whyflow.journal import events as ev
from whyflow.journal.artifact_values import as_list, by_name
from whyflow.journal.scope import look_up
from whyflow.journal.state import RunState
from whyflow.journal.units import (
    AttemptState,
    Child,
    Entry,
    Loop,
    Reception,
    Request,
    Round,
    Unit,
    add_costs,
    appended,
)
from whyflow.workflow.definition import Workflow

Handler = TypeVar("Handler", bound=Callable[[RunState, Any], None])
_handlers: dict[type[ev.Event], Callable[[RunState, Any], None]] = {}


def fold(workflow: Workflow, events: Iterable[ev.Event]) -> RunState:
    remaining = iter(events)
    created = next(remaining)
    assert isinstance(created, ev.RunCreated)
    state = RunState(workflow, created)
    for event in remaining:
        apply(state, event)
    return state


def apply(state: RunState, event: ev.Event) -> None:
    _handlers[type(event)](state, event)
    state.events.append(event)


def _on(*kinds: type[ev.Event]) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _handlers.update(dict.fromkeys(kinds, handler))
        return handler

    return register


# The run


@_on(ev.RunAdmitted)
def _admitted(state: RunState, event: ev.RunAdmitted) -> None:
    state.admitted = True


@_on(ev.RunStarted)
def _started(state: RunState, event: ev.RunStarted) -> None:
    state.started_at = event.at
    lifecycle.open_section(state, event.at, final=False)


@_on(ev.RunHandedOver)
def _handed_over(state: RunState, event: ev.RunHandedOver) -> None:
    state.handed_over = event.reason


@_on(ev.RunRestarted)
def _restarted(state: RunState, event: ev.RunRestarted) -> None:
    state.handed_over = None
    state.restarts.append(event)
    state.crashes += event.reason == "worker_lost"


@_on(ev.RunHeld)
def _held(state: RunState, event: ev.RunHeld) -> None:
    state.held = event
    state.restored |= event.restored


@_on(ev.RunResumed)
def _resumed(state: RunState, event: ev.RunResumed) -> None:
    state.held, state.crashes, state.restored = None, 0, False
    if state.handed_over != "stopped":
        state.handed_over = None


@_on(ev.StopRequested)
def _stop_requested(state: RunState, event: ev.StopRequested) -> None:
    state.stops.append(event)
    lifecycle.halt(state, event.kind, event.at)


@_on(ev.BodyEnded)
def _body_ended(state: RunState, event: ev.BodyEnded) -> None:
    state.body, state.failure = event, event.failure
    lifecycle.close_section(state, event.at, final=False)
    lifecycle.open_section(state, event.at, final=True)


@_on(ev.RunEnded)
def _ended(state: RunState, event: ev.RunEnded) -> None:
    state.ended, state.failure, state.held = event, event.failure, None
    if state.undoing is not None:
        undos.close(state, state.undoing, event.at)
    for final in (False, True):
        lifecycle.close_section(state, event.at, final=final)


@_on(ev.ResultCarried)
def _result_carried(state: RunState, event: ev.ResultCarried) -> None:
    state.carried[event.step, event.item] = event
    state.keeps_work |= event.status == "succeeded"


@_on(ev.OutputSupplied)
def _output_supplied(state: RunState, event: ev.OutputSupplied) -> None:
    state.supplied[event.step, event.item] = event


@_on(ev.LinksCarried)
def _links_carried(state: RunState, event: ev.LinksCarried) -> None:
    state.carried_keys.update(event.keys)
    state.earlier_children.update(event.children)
    state.callback_runs.update(event.callbacks)


@_on(ev.CheckpointCarried)
def _checkpoint_carried(state: RunState, event: ev.CheckpointCarried) -> None:
    state.checkpoints[event.slot] = event
    state.covered.update((event.run, slot) for slot in event.covers)
    state.keeps_work |= bool(event.covers)


@_on(ev.ConsentGiven)
def _consent_given(state: RunState, event: ev.ConsentGiven) -> None:
    state.consent = event.writes


# Steps and items


@_on(ev.StepSkipped)
def _skipped(state: RunState, event: ev.StepSkipped) -> None:
    unit = lifecycle.begin(state, event)
    unit.skip, unit.condition = event.skip, event.condition or unit.condition
    unit.reads += event.reads
    lifecycle.end(state, unit, "skipped", event.at)


@_on(ev.StepReused)
def _reused(state: RunState, event: ev.StepReused) -> None:
    unit = lifecycle.begin(state, event)
    carried = unit.carried = state.carried[event.step, event.item]
    unit.condition, unit.reads, unit.simulated = carried.condition, carried.reads, carried.simulated
    unit.output, unit.failure, unit.skip = carried.output, carried.failure, carried.skip
    unit.own_artifacts = carried.artifacts and by_name({}, carried.artifacts)
    unit.supplied_by = carried.supplied_by
    if carried.items is not None:
        unit.loop = Loop(carried.items)
    if carried.status is None:
        if unit.loop is None:
            lifecycle.make_due(state, unit, event.at)
        else:
            state.move(unit, "looping", event.at)
        return
    if unit.loop is not None:
        while (event.step, item := within(unit.item, len(unit.loop.units))) in state.carried:
            _reused(state, ev.StepReused(event.at, event.step, item))
        unit.output = _output(unit) if carried.status == "succeeded" else unit.output
    elif unit.step.is_group:
        _restore_passes(state, unit, event.at)
        unit.output = unit.output if carried.of_steps else carried.output
    lifecycle.end(state, unit, carried.status, event.at)


def _restore_passes(state: RunState, group: Unit, at: float) -> None:
    """Put back the steps of a group that had finished, in each of its rounds."""
    steps = state.workflow.inside[group.step.id]
    for number in itertools.count(1) if group.step.repeat else [0]:
        item = in_round(group.item, number) if number else group.item
        if not (kept := [step.id for step in steps if (step.id, item) in state.carried]):
            return
        frame = lifecycle.open_frame(state, group, at)
        for step in kept:
            _reused(state, ev.StepReused(at, step, item))
        lifecycle.close_frame(state, frame, at)


@_on(ev.StepStarted)
def _step_started(state: RunState, event: ev.StepStarted) -> None:
    unit = lifecycle.begin(state, event)
    unit.condition, unit.reads, unit.unavailable = event.condition, event.reads, event.unavailable
    if state.supplied and (supplied := state.supplied.get((event.step, event.item))):
        unit.supplied_by = supplied.by
    lifecycle.make_due(state, unit, event.at)


@_on(ev.LoopStarted)
def _loop_started(state: RunState, event: ev.LoopStarted) -> None:
    unit = state.unit(event.step, event.item)
    unit.loop = Loop(event.items if event.link is None else look_up(state, unit, event.link))
    unit.loop.unavailable, unit.loop.near_misses = event.unavailable, event.near_misses
    unit.reads += event.reads
    state.move(unit, "looping", event.at)


@_on(ev.StepParked)
def _parked(state: RunState, event: ev.StepParked) -> None:
    state.move(state.unit(event.step, event.item), "parked", event.at, event.wait)


@_on(ev.StepWoke)
def _woke(state: RunState, event: ev.StepWoke) -> None:
    unit = state.unit(event.step, event.item)
    if unit.wait is not None and unit.wait.reason == "verify":
        state.move(unit, unit.phase, event.at, attrs.evolve(unit.wait, until=None))
    elif unit.phase == "waiting":
        state.move(unit, "woken", event.at)
    else:
        lifecycle.make_due(state, unit, event.at)


@_on(ev.RoundEnded)
def _round_ended(state: RunState, event: ev.RoundEnded) -> None:
    unit = state.unit(event.step, event.item)
    began = unit.inner.started_at if unit.inner else _first_of_round(unit).started.at
    unit.rounds = appended(unit.rounds, Round(event, began, unit.output, unit.failure))
    unit.failures, unit.operations = 0, {}
    if event.next_at is None:
        state.move(unit, "settling", event.at)
    elif event.next_at <= event.at:
        lifecycle.make_due(state, unit, event.at)
    else:
        state.move(unit, "parked", event.at, ev.Wait("timer", "poll", event.next_at))


def _first_of_round(unit: Unit) -> AttemptState:
    first = len(unit.attempts) - 1
    while first and unit.attempts[first - 1].round == unit.attempts[-1].round:
        first -= 1
    return unit.attempts[first]


@_on(ev.OutputMade)
def _output_made(state: RunState, event: ev.OutputMade) -> None:
    unit = state.unit(event.step, event.item)
    assert unit.inner is not None
    unit.inner.made, unit.output = event, event.output


@_on(ev.GroupTimedOut)
def _group_timed_out(state: RunState, event: ev.GroupTimedOut) -> None:
    lifecycle.time_out(state, state.unit(event.step, event.item), event.failure, event.at)


@_on(ev.StepEnded)
def _step_ended(state: RunState, event: ev.StepEnded) -> None:
    unit = lifecycle.begin(state, event)
    unit.failure = event.failure
    unit.output = _output(unit) if event.status == "succeeded" else None
    lifecycle.end(state, unit, event.status, event.at)


def _output(unit: Unit) -> Any:
    if unit.loop is not None:
        return [item.output for item in unit.loop.units]
    if unit.step.repeat and unit.step.repeat.collect and unit.supplied_by is None:
        lists = [each.ended.collected for each in unit.rounds]
        # What people see of a masked round is not a list.
        return [value for each in lists for value in (each if isinstance(each, list) else [each])]
    return unit.output


# Attempts


@_on(ev.AttemptStarted)
def _attempt_started(state: RunState, event: ev.AttemptStarted) -> None:
    unit = state.unit(event.step, event.item)
    unit.attempts = appended(unit.attempts, AttemptState(len(unit.attempts) + 1, len(unit.rounds) + 1, event))
    unit.simulated = event.simulated
    state.move(unit, "working", event.at)


@_on(ev.AttemptWaiting)
def _attempt_waiting(state: RunState, event: ev.AttemptWaiting) -> None:
    unit = state.unit(event.step, event.item)
    state.crashes = 0
    state.move(unit, "waiting", event.at, event.wait)
    lifecycle.spare_people(state, unit, event.at)
    if unit.undo is not None and unit.undo.answer is not None:
        state.move(unit, "woken", event.at)  # The answer came while its thread was on its way here.
    if event.wait.event and (reception := state.receptions[event.wait.event][unit]).announced:
        reception.announced = False
        state.move(unit, "woken", event.at)


@_on(ev.AttemptResumed)
def _attempt_resumed(state: RunState, event: ev.AttemptResumed) -> None:
    unit = state.unit(event.step, event.item)
    unit.attempts[-1].resumed = True
    state.move(unit, "working", event.at)


@_on(ev.AttemptEnded)
def _attempt_ended(state: RunState, event: ev.AttemptEnded) -> None:
    unit = state.unit(event.step, event.item)
    attempt = unit.attempts[-1]
    attempt.ended = event
    unit.output, unit.failure, unit.unmocked = event.output, event.failure, event.unmocked
    if attempt.artifacts and event.status == "succeeded":
        unit.own_artifacts = by_name(unit.artifacts, as_list(attempt.artifacts))
    state.move(unit, "settling", event.at)
    if event.status != "interrupted":
        state.crashes = 0
    if event.failure is not None and event.failure.retry != "free":
        renew_after = event.policy and event.policy.renew_after
        unit.failures = 1 if renew_after and attempt.worked >= renew_after else unit.failures + 1
    if event.redo is not None and isinstance(earlier := unit.operations.pop(event.redo, None), Child):
        state.earlier_children[earlier.slot] = earlier.started.run


@_on(ev.Remembered)
def _remembered(state: RunState, event: ev.Remembered) -> None:
    state.unit(event.step, event.item).operations[event.key] = event
    state.crashes = 0


@_on(ev.ArtifactsKept)
def _artifacts_kept(state: RunState, event: ev.ArtifactsKept) -> None:
    attempt = state.unit(event.step, event.item).attempts[-1]
    attempt.artifacts = by_name(attempt.artifacts or {}, event.artifacts)


@_on(ev.Logged, ev.Noted, ev.CostReported, ev.CallLogged)
def _extra(state: RunState, event: ev.UnitEvent) -> None:
    unit = state.unit(event.step, event.item)
    unit.attempts[-1].extras = appended(unit.attempts[-1].extras, event)
    if isinstance(event, ev.Noted):
        unit.operations[event.key] = event
    elif isinstance(event, ev.CostReported):
        _charge(state, unit, event.usd)
    elif isinstance(event, ev.CallLogged):
        state.calls.append(event)
        state.call_groups[event.group] = event.attempt


def _charge(state: RunState, unit: Unit, cost: float | None) -> None:
    payers: set[AttemptState | Unit | RunState] = {unit.attempts[-1], unit, unit.whole, state}
    payers.update(each for group in unit.enclosing() for each in (group, group.whole))
    for payer in payers:
        payer.cost = add_costs(payer.cost, cost)


# The ledger


@_on(ev.EffectStarted)
def _effect_started(state: RunState, event: ev.EffectStarted) -> None:
    unit = state.unit(event.step, event.item)
    slot = unit.slot(event.operation)
    if (entry := state.entries.get(slot)) is None:
        entry = state.entries[slot] = Entry(slot, unit, unit.attempts[-1], event, event.state, [])
        entry.place = len(state.entries) + len(state.children)
        unit.entries = appended(unit.entries, entry)
    if event.state == "deduplicated" and event.run is not None:
        callbacks.adopt(state, unit, event.run, event.callbacks or {})
    entry.sendings += event.state == "in_flight"
    entry.unanswered = entry.state == "in_doubt" and entry.resolution is None
    entry.attempt, entry.started, entry.state, entry.resolution = unit.attempts[-1], event, event.state, None
    entry.looks = ()
    entry.history.append(event)


@_on(ev.EffectEnded)
def _effect_ended(state: RunState, event: ev.EffectEnded) -> None:
    unit = state.unit(event.step, event.item)
    entry = state.entries[unit.slot(event.operation)]
    entry.state, entry.output = event.state, event.output
    entry.history.append(event)
    state.review_doubt(entry)
    if event.state == "done":
        state.crashes = 0
    if event.reconciled:
        _stop_waiting_for(state, entry, event.at)
        _take_result(entry)


@_on(ev.EffectSought)
def _effect_sought(state: RunState, event: ev.EffectSought) -> None:
    unit = state.unit(event.step, event.item)
    entry = state.entries[unit.slot(event.operation)]
    entry.looks += (event,)
    state.crashes = 0
    if event.next_at is None:
        _stop_waiting_for(state, entry, event.at)
    else:
        state.move(unit, unit.phase, event.at, verifying.wait_for_look(entry, event.next_at))


def _stop_waiting_for(state: RunState, entry: Entry, at: float) -> None:
    if entry.awaited:
        state.move(entry.unit, "woken" if entry.unit.phase == "waiting" else "settling", at)


def _take_result(entry: Entry) -> None:
    """A step's own write turned out to have been made, so its result stands in for the attempt's."""
    if entry.state == "done" and not entry.started.operation and entry.unit.phase == "settling":
        entry.unit.output, entry.unit.failure = entry.output, None


@_on(ev.EffectResolved)
def _effect_resolved(state: RunState, event: ev.EffectResolved) -> None:
    entry = state.entries[event.entry]
    entry.resolution, entry.output = event, event.output
    entry.history.append(event)
    if entry.state == "withheld":
        entry.consent += entry.started.repeats if event.choice == "resend" else ()
    elif event.choice != "resend":
        entry.state = "done" if event.choice == "done" else "failed"
    state.review_doubt(entry)
    if entry.unit.undo is not None:
        undos.review(state, entry)
    if entry.awaited:
        _stop_waiting_for(state, entry, event.at)
        _take_result(entry)


@_on(ev.KeyConflicted)
def _key_conflicted(state: RunState, event: ev.KeyConflicted) -> None:
    state.unit(event.step, event.item).conflict = event


@_on(ev.ConflictKept)
def _conflict_kept(state: RunState, event: ev.ConflictKept) -> None:
    state.unit(event.step, event.item).kept = event


# People and child runs


@_on(ev.RequestOpened)
def _request_opened(state: RunState, event: ev.RequestOpened) -> None:
    unit = state.unit(event.step, event.item)
    unit.operations[event.key] = state.requests[event.id] = Request(unit, event)


@_on(ev.RequestVoted)
def _request_voted(state: RunState, event: ev.RequestVoted) -> None:
    state.requests[event.request].votes.append(event)


@_on(ev.RequestDecided)
def _request_decided(state: RunState, event: ev.RequestDecided) -> None:
    request = state.requests[event.request]
    if request.open:
        state.move(request.unit, "woken", event.at)
    request.decided = event


@_on(ev.ChildStarted)
def _child_started(state: RunState, event: ev.ChildStarted) -> None:
    unit = state.unit(event.step, event.item)
    child = Child(unit, unit.slot(event.key), state.child_job(unit, event.key), event)
    unit.operations[event.key] = state.children[event.run] = child
    child.place = len(state.entries) + len(state.children)
    unit.children = appended(unit.children, child)


@_on(ev.ChildEnded)
def _child_ended(state: RunState, event: ev.ChildEnded) -> None:
    child = state.children[event.run]
    child.ended = event
    unit = child.unit
    _charge(state, unit, event.cost)
    if unit.wait is not None and unit.wait.kind == "child" and unit.wait.run == event.run:
        state.move(unit, "woken", event.at)


# Events from outside


@_on(ev.EventAwaited)
def _event_awaited(state: RunState, event: ev.EventAwaited) -> None:
    unit = state.unit(event.step, event.item)
    unit.operations[event.key] = state.receptions.setdefault(event.id, {})[unit] = Reception(unit, event)


@_on(ev.EventAnnounced)
def _event_announced(state: RunState, event: ev.EventAnnounced) -> None:
    for unit, reception in state.receptions.get(event.id, {}).items():
        if unit.wait is not None and unit.wait.event == event.id:
            state.move(unit, "woken", event.at)
        else:
            reception.announced = True


@_on(ev.EventReceived)
def _event_received(state: RunState, event: ev.EventReceived) -> None:
    unit = state.unit(event.step, event.item)
    reception = unit.operations[event.key]
    assert isinstance(reception, Reception)
    reception.ended, state.crashes = event, 0
    others = state.receptions[reception.began.id]
    del others[unit]
    if not others:
        del state.receptions[reception.began.id]


# Undoing

_on(ev.UndoStarted)(undos.start)
_on(ev.UndoBegan)(undos.begin)
_on(ev.UndoSettled)(undos.settle)
_on(ev.UndoAnswered)(undos.answer)
_on(ev.UndoEnded)(undos.end)
