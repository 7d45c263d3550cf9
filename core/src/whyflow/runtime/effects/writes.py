"""A write that a node makes through its context, guarded by the ledger."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from whyflow import structs
from whyflow.contracts.connectors import Tool
from whyflow.contracts.nodes import Reconciled
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.journal.settling import given_up, wait_for_settling
from whyflow.journal.units import Entry
from whyflow.runtime.attempts import operations
from whyflow.runtime.attempts.attempt import Attempt, Suspend, as_failure
from whyflow.runtime.effects import admission, ledger, shipped
from whyflow.values import Json, as_json

Reconcile = Callable[[Entry], Reconciled | None]


@structs.frozen
class Write:
    """A write as a node asked for it.

    `key` remembers a failure. `operation` names the ledger entry, which several keys may share.
    """

    key: str
    operation: str
    send: Callable[[str], Json]
    connector: str
    input: Json
    idempotent: bool
    tool: Tool | None = None


def make(attempt: Attempt, write: Write, reconcile: Reconcile) -> Json:
    """Its turn on the connection comes first, so that a write which waits is not yet in the ledger."""
    with attempt.permit_for(write.connector if _may_leave(attempt, write) else None):
        return _make(attempt, write, reconcile)


def _may_leave(attempt: Attempt, write: Write) -> bool:
    if write.key in attempt.unit.operations:
        return False
    entry = attempt.writer.state.entries.get(attempt.unit.slot(write.operation))
    return entry is None or entry.state != "done"


def _make(attempt: Attempt, write: Write, reconcile: Reconcile) -> Json:
    state, slot = attempt.writer.state, attempt.unit.slot(write.operation)
    key = _plugins_key(attempt, write)
    while True:
        with attempt.recording(commit=True):
            entry = state.entries.get(slot)
            if operations.recorded(attempt, write.key) is None and (
                entry is None or _needs_sending(attempt, write, entry)
            ):
                _open(attempt, write, key)
            if (known := operations.recorded(attempt, write.key)) is not None:
                return operations.result_of(attempt, known)
            entry = state.entries[slot]
        if not _withdraw(attempt, entry):
            break
    if entry.state == "in_flight":
        _send(attempt, write, entry, reconcile)
    return as_json(entry.output)


def _plugins_key(attempt: Attempt, write: Write) -> str | None:
    """The key of a write that has no entry yet, if that takes a plugin, which is asked without the lock."""
    writer, unit = attempt.writer, attempt.unit
    if not writer.host.registry.implements("whyflow_idempotency_key"):
        return None
    with attempt.recording():
        if operations.recorded(attempt, write.key) or unit.slot(write.operation) in writer.state.entries:
            return None
        operations.begin(attempt)
    sent = operations.checked(attempt, write.input, "What a write sends")
    for_hook = writer.run_tree.redactor.without_secrets(sent)
    return ledger.key_for(
        writer.host.registry, writer.state, unit, write.operation, write.connector, for_hook
    )


def _withdraw(attempt: Attempt, entry: Entry) -> bool:
    with attempt.recording():
        if overtaken := bool(admission.overtaken(attempt.writer, [entry])):
            _close(attempt, admission.withdrawal(attempt.writer, entry))
            # The other run must see this before it is judged again, or each would wait for the other.
            attempt.writer.commit()
    return overtaken


def _needs_sending(attempt: Attempt, write: Write, entry: Entry) -> bool:
    choice = None if entry.state == "withheld" else entry.resolution
    if choice is not None and choice.choice == "fail":
        attempt.record(ev.Remembered(*attempt.here, write.key, failure=given_up(attempt.unit, choice)))
        return False
    if entry.state == "in_doubt" and choice is None and not entry.started.repeatable:
        raise _in_doubt(entry)
    if entry.state == "in_flight":
        raise operations.misused(write.key)
    return entry.state not in ("done", "simulated")


def _in_doubt(entry: Entry) -> Suspend:
    return Suspend(wait_for_settling(entry))


def _open(attempt: Attempt, write: Write, key: str | None) -> None:
    operations.begin(attempt)
    writer = attempt.writer
    sent = operations.checked(attempt, write.input, "What a write sends")
    slot = attempt.unit.slot(write.operation)
    started = ev.EffectStarted(
        *attempt.here,
        connector=write.connector,
        key=ledger.kept_key(writer.state, slot) or key or ledger.default_key(writer.state, slot),
        operation=write.operation,
        input=sent,
        repeatable=write.idempotent,
        state="in_flight" if writer.state.created.mode == "live" else "simulated",
        sends_key=write.tool.sends_key if write.tool else None,
    )
    shipped.declare(attempt, started, write.tool)
    verdict = admission.judge(attempt, started, sent)
    if wait := admission.enter(attempt, started, verdict):
        raise Suspend(wait)
    if isinstance(verdict, admission.AlreadyDone):
        attempt.record(ev.Remembered(*attempt.here, write.key, verdict.output))
    elif started.state == "in_flight":
        attempt.in_flight.add(write.operation)


def _send(attempt: Attempt, write: Write, entry: Entry, reconcile: Reconcile) -> None:
    try:
        check_in_time(attempt, entry)
        output = operations.checked(attempt, write.send(entry.started.key), "A write's result", done=True)
    except Exception as error:
        _failed(attempt, write, entry, unanswered(as_failure(error)), reconcile)
    else:
        with attempt.recording(commit=True):
            _close(attempt, ev.EffectEnded(*attempt.here, write.operation, "done", output))


def check_in_time(attempt: Attempt, entry: Entry | None) -> None:
    """A worker that wakes from a freeze must not send what another may have sent again since."""
    if entry is not None and (watch := entry.started.watch) and attempt.writer.now() >= watch.until:
        raise Failure("timeout", "Its worker was held up past its timeout, so it was not sent.", sent=False)


def ended_unseen(
    attempt: Attempt, operation: str, state: Literal["done", "failed", "in_doubt"]
) -> ev.EffectEnded:
    """The end of a write, recorded by a thread that may not be its sender."""
    watched = attempt.writer.state.entries[attempt.unit.slot(operation)].started.watch is not None
    return ev.EffectEnded(*attempt.here, operation, state, adrift=watched and not attempt.returned)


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
    attempt.explain(failure)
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
