"""Running an attempt's node on a thread of its own, and recording how it ended."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeAlias

from whyflow import lazy, structs
from whyflow.contracts.context import Context
from whyflow.contracts.nodes import Outcome, Reconciled
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.journal.reading import over_limit
from whyflow.journal.units import Entry, Unit
from whyflow.runtime.attempts import operations
from whyflow.runtime.attempts.attempt import Attempt, Halted, Interrupted, Suspend, Unwinding, as_failure
from whyflow.runtime.attempts.context import AttemptContext
from whyflow.runtime.runs.signals import answer_call
from whyflow.runtime.runs.writer import Writer
from whyflow.values import Json

if TYPE_CHECKING:
    import pluggy

    from whyflow.runtime.effects import admission, ledger, writes
else:
    admission = lazy.module("whyflow.runtime.effects.admission")
    ledger = lazy.module("whyflow.runtime.effects.ledger")
    writes = lazy.module("whyflow.runtime.effects.writes")


@structs.define
class Succeeded:
    """The result of an attempt that gave an output."""

    output: Json


@structs.define
class Failed:
    """The result of an attempt that failed. `found` is what a reconciler said of the step's own write."""

    failure: Failure
    found: Reconciled | None = None


Result: TypeAlias = Succeeded | Failed | Unwinding
_Closed: TypeAlias = Literal["done", "failed", "in_doubt"]


def execute(attempt: Attempt) -> Result:
    """Never raises. The lock is not held."""
    ctx = AttemptContext(attempt)
    try:
        if attempt.permits is not None:
            attempt.permits.begin_all()
        if attempt.is_new and attempt.writer.state.entries:
            writes.check_in_time(attempt, _own_entry(attempt.writer, attempt.unit))
        output = output_of(attempt, ctx)
        if attempt.permits is not None:
            attempt.permits.end_all(None)
        return Succeeded(output)
    except Unwinding as unwinding:
        return unwinding
    except BaseException as error:
        failure = as_failure(error)
        if attempt.permits is not None:
            attempt.permits.end_all(failure)
        ctx.files.give_up()
        if attempt.read_only:
            from whyflow.runtime.attempts.project_files import advise

            advise(failure, attempt.read_only)
        if ctx.processes:
            ctx.processes.advise(failure)
        entry = _own_entry(attempt.writer, attempt.unit)
        doubtful = entry and not entry.started.repeatable and ledger.state_after(entry, failure) == "in_doubt"
        found = ctx.reconcile(entry) if entry and doubtful and not failure.stopped else None
        attempt.explain(failure)
        return Failed(failure, found)
    finally:
        attempt.returned = True
        ctx.close()
        attempt.resources.close()


def _through_hook(hook: pluggy.HookCaller, attempt: Attempt, ctx: Context) -> object:
    outcome = hook(node_type=attempt.node, config=attempt.config, ctx=ctx)
    if not isinstance(outcome, Outcome):
        raise TypeError("whyflow_execute_node must return a whyflow.Outcome")
    if outcome.failure is not None:
        raise outcome.failure
    return outcome.output


def output_of(attempt: Attempt, ctx: Context) -> Json:
    """Run the attempt's node, and give its output as it is to be recorded."""
    registry = attempt.writer.host.registry
    if registry.implements("whyflow_execute_node"):
        given = _through_hook(registry.manager.hook.whyflow_execute_node, attempt, ctx)
    else:
        given = attempt.node.run(attempt.config, ctx)  # Core's own implementation does no more than this.
    if attempt.stop not in (None, "shutdown"):
        raise attempt.stop_error(done=True)
    received = attempt.received
    if received is not None and given is received.value:
        # The node handed on what it got, so what was hidden in that stays hidden.
        over_limit(received.value, attempt.writer.view.limits.value_size, "Its output", done=True)
        return ev.veil(received.value, received.shown)
    output = operations.checked(attempt, given, "Its output", done=True)
    if (child := attempt.child_output) is not None and given is child.true:
        # So does what a child hid, which may be too short to recognise, or computed from what is hidden.
        return ev.veil(output, child.shown)
    return output


def _own_entry(writer: Writer, unit: Unit) -> Entry | None:
    entry = writer.state.entries.get(unit.slot()) if writer.state.entries else None
    return entry if entry is not None and entry.state == "in_flight" else None


def abandoned(attempt: Attempt) -> Result:
    """The result of an attempt that didn't heed its stop. Its write may yet be under way."""
    error = attempt.stop_error()
    if isinstance(error, Interrupted):
        return error
    error.stopped = attempt.stop != "timeout"
    return Failed(error)


def conclude(attempt: Attempt, result: Result) -> None:
    """Under the lock. The first result counts: an abandoned attempt's thread may still bring one."""
    if attempt.over:
        return
    attempt.over = True
    for event in last_logs(attempt) if attempt.log else ():
        attempt.writer.record(event)
    for operation in attempt.in_flight:
        attempt.record(writes.ended_unseen(attempt, operation, "in_doubt"))
    if isinstance(result, Succeeded):
        _end(attempt, ev.AttemptEnded(*attempt.here, "succeeded", result.output), "done")
    elif isinstance(result, Failed):
        _end_failed(attempt, result)
    elif isinstance(result, Suspend):
        suspend(attempt, result.wait)
    elif isinstance(result, Halted):
        _end(attempt, ev.AttemptEnded(*attempt.here, "stopped"), _unfinished(attempt.effect, attempt.unit))
    else:
        interrupt(attempt, None)


def last_logs(attempt: Attempt) -> list[ev.Logged]:
    try:
        return attempt.log.take(attempt.writer.now(), last=True) if attempt.log else []
    except Failure as failure:
        return [ev.Logged(*attempt.here, "log", f"The rest of the log is withheld. {failure.message}\n")]


def _unfinished(effect: str | None, unit: Unit) -> _Closed:
    """The entry of a step of another class only holds its key, and keeps it while a part is in doubt."""
    if effect in ("write", "idempotent") or any(entry.state == "in_doubt" for entry in unit.entries):
        return "in_doubt"
    return "in_doubt" if any(not each.ended or each.ended.in_doubt for each in unit.children) else "failed"


def _end(
    attempt: Attempt, ended: ev.AttemptEnded, entry_state: _Closed, found: Reconciled | None = None
) -> None:
    entry = _own_entry(attempt.writer, attempt.unit)
    attempt.record(ended)
    if entry is not None and found is not None:
        attempt.record(writes.reconciled(attempt, "", found))
    elif entry is not None:
        attempt.record(writes.ended_unseen(attempt, "", entry_state))


def _end_failed(attempt: Attempt, result: Failed) -> None:
    failure, entry = result.failure, _own_entry(attempt.writer, attempt.unit)
    entry_state: _Closed = ledger.state_after(entry, failure) if entry else "failed"
    if entry_state == "in_doubt" or (entry and entry.only_holds_key and entry_state == "failed"):
        entry_state = _unfinished(attempt.effect, attempt.unit)
    doubtful = entry_state == "in_doubt" and attempt.effect == "write" and result.found is None
    if doubtful or (failure.done and entry) or attempt.in_flight:
        failure.retry = "never"
    raised, key = attempt.failed_operation or (None, None)
    ended = ev.AttemptEnded(
        *attempt.here,
        "failed",
        failure=attempt.failure_record(failure),
        policy=attempt.policy,
        redo=key if raised is failure else None,
        needs_settling=doubtful and not failure.stopped,
        dead_end=attempt.past_checkpoint and not failure.stopped,
    )
    _end(attempt, ended, entry_state, result.found)


def interrupt(attempt: Attempt, found: Reconciled | None) -> None:
    effect = attempt.unit.attempts[-1].started.effect
    doubtful = effect == "write" and found is None and _own_entry(attempt.writer, attempt.unit) is not None
    ended = ev.AttemptEnded(*attempt.here, "interrupted", needs_settling=doubtful)
    if effect in ("write", "idempotent"):
        _end(attempt, ended, "in_doubt", found)
    else:
        # It keeps its business key: the next attempt goes on from the writes that this one has made.
        attempt.record(ended)


def withdraw(attempt: Attempt, entry: Entry) -> None:
    """End an attempt that hasn't begun its work, since its write was overtaken. The next is judged anew."""
    attempt.over = True
    attempt.record(ev.AttemptEnded(*attempt.here, "interrupted"))
    attempt.record(admission.withdrawal(attempt.writer, entry))
    attempt.resources.close()


def call_off(attempt: Attempt) -> None:
    """End an attempt that hasn't begun its work, since its run was stopped as its start was being stored."""
    attempt.over = True
    entry = _own_entry(attempt.writer, attempt.unit)
    attempt.record(ev.AttemptEnded(*attempt.here, "stopped"))
    if entry is not None and (entry.only_holds_key or entry.unanswered):
        close_own_entry(attempt.writer, attempt.unit)
    elif entry is not None:
        # An earlier sending that failed must still be told of.
        attempt.record(ev.EffectEnded(*attempt.here, "", "failed", withdrawn=entry.sendings == 1))
    attempt.resources.close()


def suspend(attempt: Attempt, wait: ev.Wait) -> None:
    """Record the wait of an attempt, or of a unit whose next attempt has not started."""
    waiting = ev.AttemptWaiting if attempt.unit.phase == "working" else ev.StepParked
    attempt.record(waiting(*attempt.here, wait))
    for event in answer_call(attempt.writer, attempt.unit):
        attempt.record(event)
    child = attempt.writer.state.children.get(wait.run or "")
    if wait.kind == "child" and not wait.reason and child is not None and child.ended is not None:
        # It ended while this thread was on its way here.
        attempt.record(ev.StepWoke(*attempt.here))


def close_own_entry(writer: Writer, unit: Unit) -> None:
    """A step can end without its attempt having a say: while it waited, or as it was being resumed."""
    if (entry := _own_entry(writer, unit)) is not None:
        entry_state = _unfinished(entry.attempt.started.effect, unit)
        writer.record(ev.EffectEnded(writer.now(), unit.step.id, unit.item, "", entry_state))
    elif unit.entries and unit.entries[-1].state == "in_doubt":
        writer.note_key(unit.entries[-1])  # Its verify no longer looks for it.
