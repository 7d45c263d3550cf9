"""A write that a node makes through its context, guarded by the ledger."""

from __future__ import annotations

from collections.abc import Callable

import attrs

from whyflow.contracts.nodes import Reconciled
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.journal.settling import given_up, wait_for_settling
from whyflow.journal.units import Entry
from whyflow.runtime import ledger, operations
from whyflow.runtime.attempt import Attempt, Suspend, as_failure
from whyflow.values import Json, as_json

Reconcile = Callable[[Entry], Reconciled | None]


@attrs.frozen
class Write:
    """`key` remembers a failure. `operation` names the ledger entry, which several keys may share."""

    key: str
    operation: str
    send: Callable[[str], Json]
    connector: str
    input: Json
    idempotent: bool


def make(attempt: Attempt, write: Write, reconcile: Reconcile) -> Json:
    state, slot = attempt.writer.state, attempt.unit.slot(write.operation)
    with attempt.recording(commit=True):
        if (known := operations.recorded(attempt, write.key)) is not None:
            return operations.result_of(attempt, known)
        entry = state.entries.get(slot)
        if entry is None or _needs_sending(attempt, write, entry):
            _open(attempt, write)
        entry = state.entries[slot]
    if entry.state == "in_flight":
        _send(attempt, write, entry, reconcile)
    return as_json(entry.output)


def _needs_sending(attempt: Attempt, write: Write, entry: Entry) -> bool:
    choice = entry.resolution
    if choice is not None and choice.choice == "fail":
        failure = ev.Remembered(*attempt.here, write.key, failure=given_up(attempt.unit, choice))
        attempt.record(failure)
        operations.result_of(attempt, failure)
    if entry.state == "in_doubt" and choice is None and not entry.started.repeatable:
        raise _in_doubt(entry)
    if entry.state == "in_flight":
        raise operations.misused(write.key)
    return entry.state not in ("done", "simulated")


def _in_doubt(entry: Entry) -> Suspend:
    return Suspend(wait_for_settling(entry))


def _open(attempt: Attempt, write: Write) -> None:
    operations.begin(attempt)
    writer = attempt.writer
    sent = operations.checked(attempt, write.input, "What a write sends")
    for_hook = writer.family.redactor.without_secrets(sent)
    registry = writer.host.registry
    key = ledger.key_for(registry, writer.state, attempt.unit, write.operation, write.connector, for_hook)
    live = writer.state.created.mode == "live"
    attempt.record(
        ev.EffectStarted(
            *attempt.here,
            connector=write.connector,
            key=key,
            operation=write.operation,
            input=sent,
            repeatable=write.idempotent,
            state="in_flight" if live else "simulated",
        )
    )
    if live:
        attempt.in_flight.add(write.operation)


def _send(attempt: Attempt, write: Write, entry: Entry, reconcile: Reconcile) -> None:
    try:
        output = operations.checked(attempt, write.send(entry.started.key), "A write's result", done=True)
    except Exception as error:
        _failed(attempt, write, entry, unanswered(as_failure(error)), reconcile)
    else:
        with attempt.recording(commit=True):
            _close(attempt, ev.EffectEnded(*attempt.here, write.operation, "done", output))


def unanswered(failure: Failure) -> Failure:
    """A request that ran out of time can't be called back as a script can, so it wasn't stopped."""
    failure.stopped &= failure.code != "timeout"
    return failure


def _failed(attempt: Attempt, write: Write, entry: Entry, failure: Failure, reconcile: Reconcile) -> None:
    ended = ev.EffectEnded(*attempt.here, write.operation, ledger.state_after(entry, failure))
    doubtful = ended.state == "in_doubt" and not write.idempotent
    if doubtful and not failure.stopped and (found := reconcile(entry)) is not None:
        ended, doubtful = reconciled(attempt, write.operation, found), False
        if found.happened:
            with attempt.recording(commit=True):
                return _close(attempt, ended)
    if doubtful or failure.done:
        failure.retry = "never"
    ended.failure = attempt.failure_record(failure)
    waits = doubtful and not failure.stopped
    with attempt.recording(commit=True):
        _close(attempt, ended)
        if not waits:
            attempt.record(ev.Remembered(*attempt.here, write.key, failure=ended.failure))
    raise _in_doubt(entry) if waits else operations.failing(attempt, write.key, failure)


def reconciled(attempt: Attempt, operation: str, found: Reconciled) -> ev.EffectEnded:
    state, output = ("done", found.output) if found.happened else ("failed", None)
    return ev.EffectEnded(*attempt.here, operation, state, output, reconciled=True)  # type: ignore[arg-type]


def _close(attempt: Attempt, ended: ev.EffectEnded) -> None:
    attempt.record(ended)
    attempt.in_flight.discard(ended.operation)
