"""Calling tools, and the call log."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from whyflow.contracts.connectors import Call, Tool
from whyflow.contracts.context import Context
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.jsontext import to_stored
from whyflow.runtime.attempts import operations
from whyflow.runtime.attempts.attempt import Attempt, Unwinding, as_failure
from whyflow.runtime.effects import writes
from whyflow.runtime.effects.business_keys import digest
from whyflow.schemas import faults
from whyflow.values import Json, as_json, dig, fits, path_text


@contextlib.contextmanager
def logged(
    attempt: Attempt,
    connection: str | None,
    key: str | None,
    tool: Tool | None = None,
    arguments: Json = None,
    group: str | None = None,
) -> Iterator[Call]:
    remaining = attempt.deadline - time.monotonic()
    call, began = Call(key, min(remaining, (tool and tool.timeout) or remaining)), time.monotonic()
    call.effect = tool.effect if tool and group else attempt.effect  # Without a group, it is the step's own.
    call.business_key = attempt.unit.step.idempotency_key is not None
    failure: Failure | None = None
    try:
        with attempt.call_on(connection):
            yield call
    except Unwinding:
        failure = Failure("interrupted", "Its worker stopped before an answer came.")
        raise
    except Exception as error:
        failure = writes.unanswered(as_failure(error))
        raise failure from None
    finally:
        with attempt.recording():
            event = _event(attempt, connection, tool.name if tool else None, arguments, group, failure)
            event.seconds, event.method, event.status = time.monotonic() - began, call.method, call.status
            event.media_type = call.media_type
            event.url, event.request, event.response = (
                _body(attempt, each) for each in (call.url, call.request, call.response)
            )
            attempt.record(event)


def _body(attempt: Attempt, value: object) -> Json:
    with contextlib.suppress(ValueError):
        if fits(plain := as_json(value), attempt.writer.view.limits.value_size):
            return plain
    return "(not recorded: too large, or not JSON)"


def _event(
    attempt: Attempt,
    connection: str | None,
    tool: str | None,
    arguments: Json,
    group: str | None,
    failure: Failure | None,
) -> ev.CallLogged:
    state = attempt.writer.state
    group = attempt.unit.slot(operations.stored_key(attempt, group or tool or ""))
    return ev.CallLogged(
        *attempt.here,
        id=f"{state.id}-{len(state.calls) + 1}",
        group=group,
        attempt=state.call_groups.get(group, 0) + 1,
        seconds=0.0,
        sent=failure is None or failure.sent is not False,
        connection=connection,
        tool=tool,
        arguments=_body(attempt, arguments),
        failure=failure.code if failure else None,
        reason=failure.message if failure else None,
    )


def _check(attempt: Attempt, tool: Tool, arguments: Json, group: str | None) -> None:
    found = faults(tool.schema, arguments)
    if not found:
        return
    message = " ".join([f"{tool.full_name} was not called.", *(fault.message for fault in found)])
    failure = Failure("arguments_invalid", message, sent=False, retry="never")
    # Taken from the arguments as people see them, where a rule for the parameter's name applies.
    shown = attempt.writer.run_tree.redactor.value(arguments, attempt.resources.rules)
    with attempt.recording():
        event = _event(attempt, tool.connection, tool.name, arguments, group, failure)
        event.faults = [
            {"parameter": path_text(fault.path), "expected": fault.expected, "given": dig(shown, fault.path)}
            for fault in found
        ]
        attempt.record(event)
    raise failure


def _call(
    attempt: Attempt, ctx: Context, tool: Tool, arguments: Json, key: str | None, group: str | None
) -> Json:
    with logged(attempt, tool.connection, key, tool, arguments, group) as call:
        return tool.call(as_json(arguments), call, ctx)


def send_call(attempt: Attempt, ctx: Context, tool: Tool, arguments: Json) -> Json:
    _check(attempt, tool, arguments, None)
    return _call(attempt, ctx, tool, arguments, own_key(attempt), None)


def own_key(attempt: Attempt) -> str | None:
    entry = attempt.writer.state.entries.get(attempt.unit.slot())
    return str(entry.started.key) if entry else None


def call_tool(
    attempt: Attempt,
    ctx: Context,
    key: str,
    tool: Tool,
    arguments: Json,
    group: str | None,
    reconcile: writes.Reconcile,
) -> Json:
    with attempt.recording():
        if (known := operations.recorded(attempt, key)) is not None:
            return operations.result_of(attempt, known)
    group = group or key
    with _remembering_failure(attempt, key):
        _check(attempt, tool, arguments, group)
    if tool.effect in ("write", "idempotent"):
        return writes.make(attempt, _write(attempt, ctx, key, tool, arguments, group), reconcile)
    if attempt.writer.state.created.mode == "test" and tool.effect != "none":
        return None
    with _remembering_failure(attempt, key), attempt.permit_for(tool.connection):
        return operations.remember(attempt, key, lambda: _call(attempt, ctx, tool, arguments, None, group))


def _write(attempt: Attempt, ctx: Context, key: str, tool: Tool, arguments: Json, group: str) -> writes.Write:
    def send(idempotency_key: str) -> Json:
        return _call(attempt, ctx, tool, arguments, idempotency_key, group)

    repeatable, operation = tool.effect == "idempotent", key
    if repeatable:
        # Another attempt at the same call must carry the same idempotency key, so it shares the entry.
        call = digest(to_stored([tool.full_name, arguments], spaces=True, sort_keys=True))[:12]
        operation = operations.stored_key(attempt, f"{group}/{call}")
    sent = {"tool": tool.full_name, "arguments": arguments}
    return writes.Write(key, operation, send, tool.connection, sent, repeatable, tool)


@contextlib.contextmanager
def _remembering_failure(attempt: Attempt, key: str) -> Iterator[None]:
    """A node may have acted on a failure, so a replay must meet the same one."""
    try:
        yield
    except Failure as failure:
        attempt.explain(failure)
        with attempt.recording(commit=True):
            attempt.record(ev.Remembered(*attempt.here, key, failure=attempt.failure_record(failure)))
        raise operations.failing(attempt, key, failure) from None


def refuse_call(
    attempt: Attempt, key: str, name: str, arguments: Json, reason: str, group: str | None
) -> None:
    connection, _, tool = name.partition(".")
    # A model may have made the name up, and only what is known to be a connection goes unredacted.
    known = connection in attempt.writer.state.workflow.connections | attempt.writer.host.settings.connections
    failure = Failure("arguments_invalid", reason, sent=False)
    with attempt.recording():
        if operations.recorded(attempt, key) is None:
            event = _event(attempt, None, name, arguments, group or key, failure)
            if known:
                event.connection, event.tool = connection, tool
            attempt.record(event)
            attempt.record(ev.Remembered(*attempt.here, key))
