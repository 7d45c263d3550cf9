"""A run's writes."""

from __future__ import annotations

from whyflow import reports
from whyflow.actions import next_steps, resolving
from whyflow.explain import concerns, recorded
from whyflow.explain.cards import brief_failure
from whyflow.explain.recorded import Repeats
from whyflow.explain.wording import by, gist, name, stop, when
from whyflow.failures import FailureRecord
from whyflow.items import item_fields
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry
from whyflow.words import count


def effects(state: RunState) -> list[reports.EffectReport]:
    """The ledger, oldest entry first."""
    repeats = Repeats(recorded.RUN_ALLOWANCE)
    return [effect(state, entry, repeats) for entry in state.entries.values()]


def effect(state: RunState, entry: Entry, repeats: Repeats) -> reports.EffectReport:
    started, last, left_out = entry.started, entry.history[-1], repeats.left_out
    choice = next((each for each in reversed(entry.history) if isinstance(each, ev.EffectResolved)), None)
    sends = entry.sendings - sum(
        isinstance(each, ev.EffectEnded) and each.withdrawn for each in entry.history
    )
    return {
        **_entry(state, entry, repeats),
        "workflow": state.created.workflow,
        "operation": started.operation,
        "repeatable": started.repeatable,
        "state": entry.state,
        "output": repeats.keep(entry.result),
        "at": when(entry.history[0].at),
        "ended_at": None if entry.state == "in_flight" else when(last.at),
        "sends": sends,
        "made_by": started.run if entry.state == "deduplicated" else None,
        "reconciled": isinstance(last, ev.EffectEnded) and last.reconciled,
        "resolution": {"choice": choice.choice, "by": choice.by, "at": when(choice.at)} if choice else None,
        "failure": brief_failure(state, _failure(entry)),
        "partial": repeats.left_out > left_out,
    }


def doubt(state: RunState, entry: Entry, repeats: Repeats) -> reports.DoubtReport:
    return {**_entry(state, entry, repeats), "since": when(entry.history[-1].at)}


def _entry(state: RunState, entry: Entry, repeats: Repeats) -> reports.WriteReport:
    return {
        "run": state.id,
        "entry": entry.slot,
        "step": entry.unit.step.id,
        **item_fields(entry.unit.item),
        "connector": entry.started.connector,
        "key": entry.started.key,
        "business_key": entry.started.key_hash is not None,
        "input": recorded.sent(state, entry, repeats),
        "text": entry_text(entry),
        "doubt": entry.doubt(state.id),
        "resend_note": resend_note(entry) if entry.awaited else None,
        "concerns": entry_concerns(state, entry),
        **next_steps(entry_actions(state, entry)),
    }


def _failure(entry: Entry) -> FailureRecord | None:
    if entry.state not in ("failed", "in_doubt"):
        return None
    last = next((each for each in reversed(entry.history) if isinstance(each, ev.EffectEnded)), None)
    ended = None if entry.started.operation else entry.attempt.ended
    return (last and last.failure) or (ended and ended.failure) or None


def doubt_cause(entry: Entry) -> str:
    """Why nobody knows whether it arrived."""
    failure = _failure(entry)
    cause = gist(failure) if failure else "Its worker was lost while it was under way."
    if not entry.looks:
        return cause
    last = entry.looks[-1]
    found = f"The last look failed: {gist(last.failure)}" if last.failure else "It did not find it."
    alive = "" if last.sender_gone else " Whatever sent it may still be at work."
    return f"{stop(cause)} Its verify made {count(len(entry.looks), 'look')}. {stop(found)}{alive}"


def entry_text(entry: Entry) -> str:
    write = f"The write of {name(entry.unit)} to {entry.started.connector}"
    if entry.state == "withheld":
        return f"{write} was not sent, since it would repeat one of run {entry.started.run}."
    if (choice := entry.resolution) is not None and choice.choice != "resend":
        return f"{write} was in doubt, and was marked as {entry.state}{by(choice.by)}."
    if entry.state == "in_doubt":
        return f"{write} may or may not have arrived. {doubt_cause(entry)}"
    if entry.state == "deduplicated":
        return f"{write} was not made again: {made_elsewhere(entry.started)}."
    if entry.state == "failed":
        failure = _failure(entry)
        return f"{write} failed: {gist(failure)}" if failure else f"{write} was not made."
    if entry.state == "undone":
        return f"{write} was made, and has been undone."
    endings = {"done": "was made", "in_flight": "is under way", "simulated": "was only simulated"}
    return f"{write} {endings[entry.state]}."


def made_elsewhere(write: ev.EffectStarted) -> str:
    return f"run {write.run} had made it{' under the same key' if write.key_hash else ''}"


def key_note(entry: Entry) -> str:
    """What the other side can tell of a second sending. It speaks of a key only if one is sent."""
    if entry.started.sends_key:
        return "It keeps its idempotency key."
    verb = "can't" if entry.started.sends_key is False else "may not"
    return f"The other side {verb} recognise it as a repeat."


def resend_note(entry: Entry) -> str:
    """What a person should know before they choose `resend`."""
    if entry.state == "withheld":
        return f"If run {entry.started.run} made this write, it will be made twice."
    return f"If the write did arrive, it may be made twice. {key_note(entry)}"


def entry_concerns(state: RunState, entry: Entry) -> list[str] | None:
    return concerns.joined([entry.started.run], concerns.of_failure(state, _failure(entry)))


def entry_actions(state: RunState, entry: Entry) -> list[reports.Action]:
    """Nothing while the engine may still send it again by itself."""
    if not entry.can_resolve:
        return []
    # A write whose step has ended is never sent again, so no later doubt can take the place of this one.
    doubt = entry.doubt(state.id) if entry.awaited or len(entry.unit.entries) > 1 else None
    choices = ("done", "resend", "fail") if entry.awaited else ("done", "fail")
    return [resolving(state.id, entry.unit.step.id, entry.unit.item, each, doubt) for each in choices]
