"""The timeline: what happened in a run, in plain words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from whyflow import lazy, reports
from whyflow.explain import concerns
from whyflow.explain.reasons import Reasons
from whyflow.explain.wording import (
    HANDED_OVER,
    by,
    clock,
    condition_clause,
    gist,
    name,
    one_line,
    status_verb,
    stop,
    when,
)
from whyflow.items import item_fields, round_field
from whyflow.journal import events as ev
from whyflow.journal.codec import type_name
from whyflow.journal.state import RunState
from whyflow.journal.units import AttemptState, Unit
from whyflow.times import duration_text
from whyflow.words import count

if TYPE_CHECKING:
    from whyflow.explain import call_log, ledger, waits
else:
    call_log = lazy.module("whyflow.explain.call_log")
    ledger = lazy.module("whyflow.explain.ledger")
    waits = lazy.module("whyflow.explain.waits")


class _Told(NamedTuple):
    """An entry. `unit` is needed only where the event itself names no step.

    concerns: the other runs that `text` tells of, besides those of the event's failure.
    """

    text: str
    status: str | None = None
    level: str = "info"
    run_status: str | None = None
    unit: Unit | None = None
    concerns: Sequence[str | None] | None = ()


class _Story:
    """Looks up what an event leaves unsaid. It uses only facts that later events can't change."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self.reasons = Reasons(state)
        self.checkpoint_runs = sorted({each.run for each in state.checkpoints.values()})
        self._attempts: dict[int, AttemptState] = {}
        self._rounds: dict[int, int] = {}

    def unit(self, event: ev.UnitEvent) -> Unit:
        return self.state.unit(event.step, event.item)

    def name(self, event: ev.UnitEvent) -> str:
        return name(self.unit(event))

    def attempt(self, event: ev.AttemptStarted | ev.AttemptEnded) -> AttemptState:
        if id(event) not in self._attempts:
            for attempt in self.unit(event).attempts:
                self._attempts[id(attempt.started)] = self._attempts[id(attempt.ended)] = attempt
        return self._attempts[id(event)]

    def round(self, event: ev.RoundEnded) -> int:
        if id(event) not in self._rounds:
            rounds = enumerate(self.unit(event).rounds, 1)
            self._rounds.update((id(round.ended), number) for number, round in rounds)
        return self._rounds[id(event)]


Teller = TypeVar("Teller", bound=Callable[[_Story, Any], _Told | None])
_tellers: dict[type[ev.Event], tuple[str, Callable[[_Story, Any], _Told | None]]] = {}


def timeline(state: RunState, start: int = 0) -> list[reports.EventReport]:
    """The entries for the events from the index `start` on."""
    story, entries = _Story(state), []
    for index in range(max(0, start), len(state.events)):
        event = state.events[index]
        if (teller := _tellers.get(type(event))) and (told := teller[1](story, event)):
            entries.append(_entry(state, index, teller[0], event, told))
    return entries


def _entry(state: RunState, index: int, kind: str, event: ev.Event, told: _Told) -> reports.EventReport:
    step, item = (told.unit.step.id, told.unit.item) if told.unit else (None, None)
    if isinstance(event, ev.UnitEvent):
        step, item = event.step, event.item
    failure = event.failure if isinstance(event, ev.AttemptEnded | ev.StepEnded | ev.RunEnded) else None
    condition = getattr(event, "condition", None)
    return {
        "index": index,
        "at": when(event.at),
        "type": kind,
        "step": step,
        **item_fields(item),
        **round_field(item),
        "text": stop(told.text),
        "concerns": concerns.joined(told.concerns, concerns.of_failure(state, failure, event.at)),
        "status": told.status,
        "run_status": told.run_status,
        "level": told.level,
        "condition": condition and condition.result,
    }


def _tells(*kinds: type[ev.Event]) -> Callable[[Teller], Teller]:
    def register(teller: Teller) -> Teller:
        _tellers.update({kind: (type_name(kind), teller) for kind in kinds})
        return teller

    return register


# The run


@_tells(ev.RunCreated)
def _created(story: _Story, event: ev.RunCreated) -> _Told:
    kind = "test run" if event.mode == "test" else "run"
    what = f"A {kind} of {event.workflow} v{event.version} was created"
    if event.trigger["kind"] == "backfill":
        how = f"{by(event.by)} in a backfill, for {event.day}"
        how += f", after run {event.origin.run}" if event.origin else ""
    elif origin := event.origin:
        how = f"{by(event.by)} as a {origin.kind} of {origin.run}"
        how += f", from {origin.from_step}" if origin.from_step else ""
    elif event.parent:
        how = f" by the step {event.parent.step} of run {event.parent.run}"
    elif (trigger := event.trigger["kind"]) in ("manual", "api"):
        how = by(event.by) + (" through the API" if trigger == "api" else "")
    elif event.by:
        how = f"{by(event.by)} through their {trigger}"
    else:
        how = f" by its {trigger} trigger"
    how += f", on behalf of {event.on_behalf_of}" if event.on_behalf_of else ""
    return _Told(
        what + how, run_status="queued", concerns=[each.run for each in (event.origin, event.parent) if each]
    )


@_tells(ev.RunAdmitted)
def _admitted(story: _Story, event: ev.RunAdmitted) -> _Told:
    return _Told("Its turn came in the queue")


@_tells(ev.RunStarted)
def _started(story: _Story, event: ev.RunStarted) -> _Told:
    return _Told("The run started", run_status="running")


@_tells(ev.RunHandedOver)
def _handed_over(story: _Story, event: ev.RunHandedOver) -> _Told:
    return _Told(HANDED_OVER[event.reason], None, "warning", "interrupted")


@_tells(ev.RunRestarted)
def _restarted(story: _Story, event: ev.RunRestarted) -> _Told:
    fate = "was lost" if event.reason == "worker_lost" else "had stopped"
    return _Told(f"The run was taken up again after its worker {fate}", None, "warning", "running")


@_tells(ev.RunHeld)
def _held(story: _Story, event: ev.RunHeld) -> _Told:
    children = [run for run, each in story.state.children.items() if each.started.at <= event.at]
    return _Told(f"The run was held: {one_line(event.reason)}", None, "error", "held", concerns=children)


@_tells(ev.RunResumed)
def _resumed(story: _Story, event: ev.RunResumed) -> _Told:
    return _Told(f"The run was resumed{by(event.by)}", run_status="running")


@_tells(ev.StopRequested)
def _stop_requested(story: _Story, event: ev.StopRequested) -> _Told:
    if event.kind == "expire":
        return _Told("The run passed its deadline", level="warning")
    return _Told(f"{event.by or 'Someone'} asked to {event.kind} {event.step or 'the run'}", level="warning")


@_tells(ev.BodyEnded)
def _body_ended(story: _Story, event: ev.BodyEnded) -> _Told:
    return _Told(f"The steps ended as {event.status}, and those under finally begin")


@_tells(ev.RunEnded)
def _ended(story: _Story, event: ev.RunEnded) -> _Told:
    text = f"The run {status_verb(event.status)}"
    if failure := event.failure:
        text += f" at {failure.step}" if failure.step else f": {gist(failure)}"
    level = {"succeeded": "info", "cancelled": "warning"}.get(event.status, "error")
    return _Told(text, None, level, event.status)


# Steps and items


@_tells(ev.StepStarted)
def _step_started(story: _Story, event: ev.StepStarted) -> _Told | None:
    unit = story.unit(event)
    if unit.skip is not None or unit.supplied_by is not None:
        return None
    because = f" because {condition_clause(event.condition)}" if event.condition else ""
    return _Told(f"{name(unit)} started{because}", "running")


@_tells(ev.StepSkipped)
def _skipped(story: _Story, event: ev.StepSkipped) -> _Told:
    unit = story.unit(event)
    return _Told(story.reasons.why(unit), "skipped", concerns=story.reasons.concerns(unit))


@_tells(ev.StepReused)
def _reused(story: _Story, event: ev.StepReused) -> _Told:
    carried = story.state.carried[event.step, event.item]
    words = {None: "goes on from where run {} left it", "succeeded": "reused its result from run {}"}
    text = words.get(carried.status, f"stays {carried.status}, as in run {{}}").format(carried.run)
    return _Told(f"{story.name(event)} {text}", carried.status or "running", concerns=[carried.run])


@_tells(ev.LoopStarted)
def _loop_started(story: _Story, event: ev.LoopStarted) -> _Told:
    unit = story.unit(event)
    if unit.loop is None or not isinstance(unit.loop.items, list):
        return _Told(f"{name(unit)} goes through a hidden list")
    total = len(unit.loop.items)
    at_once = f", {unit.step.parallel:,} at a time" if min(total, unit.step.parallel) > 1 else ""
    return _Told(f"{name(unit)} has {count(total, 'item')}{at_once}")


@_tells(ev.StepParked, ev.AttemptWaiting)
def _waits(story: _Story, event: ev.StepParked | ev.AttemptWaiting) -> _Told:
    level = "warning" if event.wait.kind == "in_doubt" else "info"
    return _Told(
        f"{story.name(event)} {waits.wait_words(story.state, event.wait)}",
        "waiting",
        level,
        concerns=[event.wait.run],
    )


@_tells(ev.AttemptResumed)
def _goes_on(story: _Story, event: ev.AttemptResumed) -> _Told:
    return _Told(f"{story.name(event)} went on", "running")


@_tells(ev.RoundEnded)
def _round_ended(story: _Story, event: ev.RoundEnded) -> _Told:
    found = (
        condition_clause(event.condition, "its until")
        if event.condition
        else "it failed, which counts as not yet"
    )
    text = stop(f"{story.name(event)} ended round {story.round(event)}, and {found}")
    if event.next_at is None or event.next_at <= event.at:
        return _Told(text)
    return _Told(f"{text} The next is due at {clock(event.next_at)}", "waiting")


@_tells(ev.GroupTimedOut)
def _timed_out(story: _Story, event: ev.GroupTimedOut) -> _Told:
    return _Told(f"{story.name(event)} passed its timeout, so its steps are stopped", level="warning")


@_tells(ev.StepEnded)
def _step_ended(story: _Story, event: ev.StepEnded) -> _Told:
    unit = story.unit(event)
    if event.status != "succeeded":
        level = "error" if event.failure else "warning"
        return _Told(story.reasons.why(unit), event.status, level, concerns=story.reasons.concerns(unit))
    if unit.supplied_by is not None:
        return _Told(story.reasons.why(unit), "succeeded")
    took = duration_text(max(0.0, event.at - (event.at if unit.started_at is None else unit.started_at)))
    failed = f", with {count(len(unit.loop.failed), 'failed item')}" if unit.loop and unit.loop.failed else ""
    remark = " (simulated)" if unit.simulated else ""
    if spared := story.reasons.deduplicated(unit):
        remark = f", without repeating {count(spared, 'earlier write')}"
    return _Told(f"{name(unit)} succeeded in {took}{failed}{remark}", "succeeded")


# Attempts


@_tells(ev.AttemptStarted)
def _attempt_started(story: _Story, event: ev.AttemptStarted) -> _Told | None:
    unit, attempt = story.unit(event), story.attempt(event)
    if attempt.number == 1:
        return None
    new_round = unit.attempts[attempt.number - 2].round != attempt.round
    return _Told(
        f"{name(unit)} began {f'round {attempt.round}' if new_round else f'attempt {attempt.number}'}",
        "running",
    )


@_tells(ev.AttemptEnded)
def _attempt_ended(story: _Story, event: ev.AttemptEnded) -> _Told | None:
    unit, attempt = story.unit(event), story.attempt(event)
    which = f"Attempt {attempt.number} of {name(unit)}"
    if event.status == "interrupted":
        return _Told(f"{which} was interrupted", level="warning")
    last_word = attempt is unit.attempts[-1] and unit.ending == "failed" and unit.failure == event.failure
    if event.failure is None or last_word:
        return None
    if event.needs_settling:
        return _Told(f"{which} ended without a clear result: {gist(event.failure)}", level="warning")
    return _Told(f"{which} failed: {gist(event.failure)}", level="warning")


@_tells(ev.Noted)
def _noted(story: _Story, event: ev.Noted) -> _Told | None:
    if event.kind not in ("remark", "activity") or not isinstance(event.data, str):
        return None
    # A node type may say anything that it has learned, from its children or from a checkpoint.
    children = [each.started.run for each in story.unit(event).children if each.started.at <= event.at]
    return _Told(f"{story.name(event)}: {one_line(event.data)}", concerns=[*children, *story.checkpoint_runs])


@_tells(ev.ArtifactsKept)
def _artifacts_kept(story: _Story, event: ev.ArtifactsKept) -> _Told:
    what = count(len(event.artifacts), "artifact") if isinstance(event.artifacts, list) else "artifacts"
    return _Told(f"{story.name(event)} kept {what}")


@_tells(ev.CallLogged)
def _called(story: _Story, event: ev.CallLogged) -> _Told:
    return _Told(
        f"{story.name(event)}: {call_log.call_text(event)}", level="warning" if event.failure else "info"
    )


# The ledger


@_tells(ev.EffectStarted)
def _effect_started(story: _Story, event: ev.EffectStarted) -> _Told | None:
    if event.state == "deduplicated":
        return _Told(
            f"{story.name(event)} did not repeat its write: {ledger.made_elsewhere(event)}",
            concerns=[event.run],
        )
    return None


@_tells(ev.EffectEnded)
def _effect_ended(story: _Story, event: ev.EffectEnded) -> _Told | None:
    write = f"The write of {story.name(event)}{f' ({event.operation})' if event.operation else ''}"
    if event.withdrawn:
        ends = (each.ended for each in story.unit(event).attempts if each.ended and each.ended.at <= event.at)
        stopped = any(each.status == "stopped" for each in ends)
        cause = "the run was stopped" if stopped else "a related run came to it"
        return _Told(f"{write} was taken back unsent, since {cause} at the same moment")
    if event.reconciled:
        return _Told(f"{write} was looked up, and had {'' if event.state == 'done' else 'not '}arrived")
    if event.state == "in_doubt":
        return _Told(f"{write} is in doubt: it may or may not have arrived", level="warning")
    return _Told(f"{write} was made") if event.state == "done" else None


@_tells(ev.EffectSought)
def _effect_sought(story: _Story, event: ev.EffectSought) -> _Told:
    found = f"couldn't tell: {gist(event.failure)}" if event.failure else "did not find it"
    return _Told(f"{story.name(event)} looked for its write, and {found}", level="warning")


@_tells(ev.EffectResolved)
def _effect_resolved(story: _Story, event: ev.EffectResolved) -> _Told:
    unit = story.state.entries[event.entry].unit
    choices = {"done": "marked {} as done", "resend": "chose to send {} again", "fail": "marked {} as failed"}
    return _Told(
        f"{event.by or 'Someone'} {choices[event.choice].format(f'the write of {name(unit)}')}", unit=unit
    )


@_tells(ev.ConsentGiven)
def _consented(story: _Story, event: ev.ConsentGiven) -> _Told | None:
    created = story.state.created
    if created.parent is not None:
        return None
    writes = count(len(event.writes), "earlier write")
    return _Told(f"{created.by or 'Someone'} consented to a plan that named {writes}")


@_tells(ev.ConflictKept)
def _kept(story: _Story, event: ev.ConflictKept) -> _Told:
    return _Told(f"{event.by or 'Someone'} let the earlier write with its key stand for {story.name(event)}")


# Undoing


@_tells(ev.UndoStarted)
def _undo_started(story: _Story, event: ev.UndoStarted) -> _Told:
    if event.asker is not None:
        text = f"Run {event.asker.run} asked for its writes to be undone"
        return _Told(text, None, "warning", "running", concerns=[event.asker.run])
    if event.by is not None:
        return _Told(f"{event.by} asked for its writes to be undone", None, "warning", "running")
    group = None if event.step is None else story.state.unit(event.step, event.item)
    return _Told(
        f"{name(group) if group else 'The run'} did not succeed, so its writes are undone",
        None,
        "warning",
        unit=group,
    )


@_tells(ev.UndoBegan)
def _undo_began(story: _Story, event: ev.UndoBegan) -> _Told:
    return _Told(f"{story.name(event)} started", "running")


@_tells(ev.UndoSettled)
def _undo_settled(story: _Story, event: ev.UndoSettled) -> _Told | None:
    assert story.state.undoing is not None
    owner = story.state.undoing.undos[event.slot, event.run].owner
    words = {"undone": "counts as undone", "left": "is left as it is", "nothing": "needs no undo"}
    says = f", says {event.by}" if event.by else ""
    return _Told(f"The write of {name(owner)} {words[event.outcome]}{says}", unit=owner)


@_tells(ev.UndoEnded)
def _undo_ended(story: _Story, event: ev.UndoEnded) -> _Told:
    assert story.state.undoing is not None
    sweep = story.state.undoing.sweeps[event.sweep]
    undo = f"The undo of {name(sweep.group)}" if sweep.group else "The undo"
    if sweep.owed:
        return _Told(f"{undo} stopped, and left {count(sweep.owed, 'write')} to a person", level="error")
    return _Told(f"{undo} is done")


# People and child runs


@_tells(ev.RequestVoted)
def _voted(story: _Story, event: ev.RequestVoted) -> _Told:
    request = story.state.requests[event.request]
    comment = f": {one_line(event.comment)}" if event.comment else ""
    text = f"{name(request.unit)} got approval {event.number + 1} of {request.opened.quorum} from {event.by}"
    return _Told(text + comment, unit=request.unit)


@_tells(ev.RequestDecided)
def _decided(story: _Story, event: ev.RequestDecided) -> _Told:
    request = story.state.requests[event.request]
    unit = request.unit
    if event.verdict == "expired":
        return _Told(f"The request of {name(unit)} expired", level="warning", unit=unit)
    declined = event.verdict == "rejected" and request.opened.kind == "question"
    comment = f": {one_line(event.comment)}" if event.comment else ""
    text = f"{name(unit)} was {'declined' if declined else event.verdict}{by(event.by)}{comment}"
    return _Told(text, level="warning" if event.verdict == "rejected" else "info", unit=unit)


@_tells(ev.ChildStarted)
def _child_started(story: _Story, event: ev.ChildStarted) -> _Told:
    verb = "reused" if event.reused else "started"
    return _Told(
        f"{story.name(event)} {verb} the child run {event.run} of {event.workflow}", concerns=[event.run]
    )


@_tells(ev.ChildEnded)
def _child_ended(story: _Story, event: ev.ChildEnded) -> _Told:
    text = f"The child run {event.run} {status_verb(event.status)}"
    level = "info" if event.status == "succeeded" else "warning"
    return _Told(text, level=level, unit=story.state.children[event.run].unit, concerns=[event.run])


# Events from outside


@_tells(ev.EventAwaited)
def _event_awaited(story: _Story, event: ev.EventAwaited) -> _Told:
    return _Told(
        f"{story.name(event)} expects the event {one_line(event.name, 200)} by {clock(event.expires_at)}"
    )


@_tells(ev.EventReceived)
def _event_received(story: _Story, event: ev.EventReceived) -> _Told:
    if event.sent_at is None:
        return _Told(f"The event of {story.name(event)} did not come in time", level="warning")
    return _Told(f"{story.name(event)} received its event, which {event.by} sent at {clock(event.sent_at)}")
