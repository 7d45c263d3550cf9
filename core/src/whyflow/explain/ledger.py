"""A run's writes."""

from __future__ import annotations

from whyflow.explain import recorded
from whyflow.explain.cards import brief_failure
from whyflow.explain.recorded import Repeats
from whyflow.explain.wording import Document, by, gist, name, target, when
from whyflow.failures import FailureRecord
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry


def effects(state: RunState) -> list[Document]:
    """The ledger, oldest entry first."""
    repeats = Repeats(recorded.RUN_ALLOWANCE)
    return [effect(state, entry, repeats) for entry in state.entries.values()]


def effect(state: RunState, entry: Entry, repeats: Repeats) -> Document:
    started, last, left_out = entry.started, entry.history[-1], repeats.left_out
    choice = next((each for each in reversed(entry.history) if isinstance(each, ev.EffectResolved)), None)
    sends = sum(isinstance(each, ev.EffectStarted) and each.state == "in_flight" for each in entry.history)
    return _entry(state, entry, repeats) | {
        "workflow": state.created.workflow,
        "operation": started.operation,
        "repeatable": started.repeatable,
        "state": entry.state,
        "output": repeats.keep(_result(entry)),
        "at": when(entry.history[0].at),
        "ended_at": None if entry.state == "in_flight" else when(last.at),
        "sends": sends,
        "made_by": started.run,
        "reconciled": isinstance(last, ev.EffectEnded) and last.reconciled,
        "resolution": choice and {"choice": choice.choice, "by": choice.by, "at": when(choice.at)},
        "failure": brief_failure(state, _failure(entry)),
        "partial": repeats.left_out > left_out,
    }


def doubt(state: RunState, entry: Entry, repeats: Repeats) -> Document:
    return _entry(state, entry, repeats) | {"since": when(entry.history[-1].at)}


def _entry(state: RunState, entry: Entry, repeats: Repeats) -> Document:
    return {
        "run": state.id,
        "entry": entry.slot,
        "step": entry.unit.step.id,
        "item": entry.unit.item,
        "connector": entry.started.connector,
        "key": entry.started.key,
        "business_key": entry.started.key_hash is not None,
        "input": recorded.sent(state, entry, repeats),
        "text": entry_text(entry),
        "commands": entry_commands(state, entry),
    }


def _result(entry: Entry) -> object:
    ended = entry.attempt.ended
    own = not entry.started.operation and ended is not None and ended.status == "succeeded"
    return ended.output if own and ended else entry.output


def _failure(entry: Entry) -> FailureRecord | None:
    if entry.state not in ("failed", "in_doubt"):
        return None
    last = next((each for each in reversed(entry.history) if isinstance(each, ev.EffectEnded)), None)
    ended = None if entry.started.operation else entry.attempt.ended
    return (last and last.failure) or (ended and ended.failure) or None


def doubt_cause(entry: Entry) -> str:
    """Why nobody knows whether it arrived."""
    failure = _failure(entry)
    return gist(failure) if failure else "Its worker was lost while it was under way."


def entry_text(entry: Entry) -> str:
    write = f"The write of {name(entry.unit)} to {entry.started.connector}"
    if (choice := entry.resolution) is not None and choice.choice != "resend":
        return f"{write} was in doubt, and was marked as {entry.state}{by(choice.by)}."
    if entry.state == "in_doubt":
        return f"{write} may or may not have arrived. {doubt_cause(entry)}"
    if entry.state == "deduplicated":
        return f"{write} was not made again: run {entry.started.run} had made it under the same key."
    if entry.state == "failed":
        failure = _failure(entry)
        return f"{write} failed: {gist(failure)}" if failure else f"{write} was not made."
    endings = {"done": "was made", "in_flight": "is under way", "simulated": "was only simulated"}
    return f"{write} {endings[entry.state]}."


def resolve_commands(where: str, *, resend: bool = True) -> list[str]:
    choices = ("done", "resend", "fail") if resend else ("done", "fail")
    return [f"whyflow resolve {where} --{choice}" for choice in choices]


def entry_commands(state: RunState, entry: Entry) -> list[str]:
    """Nothing while the engine may still send it again by itself."""
    if entry.state != "in_doubt":
        return []
    unit = entry.unit
    waits = unit.wait is not None and unit.wait.entry == entry.slot and unit.wait.key_hash is None
    if not waits and unit.phase != "ended":
        return []
    return resolve_commands(target(state.id, unit.step.id, unit.item), resend=waits)
