"""The calls that a run made to tools and HTTP endpoints."""

from __future__ import annotations

from collections.abc import Callable

from whyflow import reports
from whyflow.actions import on
from whyflow.explain.wording import one_line, seconds, stop, when
from whyflow.failures import NotFound
from whyflow.items import index_of, path_of
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.values import Json, to_text


def calls(state: RunState) -> list[reports.CallReport]:
    """Every call with its bodies, oldest first."""
    return [_with_bodies(state, call) for call in state.calls]


def call_summary(state: RunState, call: ev.CallLogged) -> reports.CallReport:
    """A call without its bodies."""
    created = state.created
    return {
        "id": call.id,
        "group": call.group,
        "attempt": call.attempt,
        "run": state.id,
        "workflow": created.workflow,
        "version": created.version,
        "project": created.project,
        "mode": created.mode,
        "by": created.by,
        "on_behalf_of": created.on_behalf_of,
        "trigger": created.trigger["kind"],
        "parent": created.parent.run if created.parent else None,
        "step": call.step,
        "item": index_of(call.item),
        "item_path": path_of(call.item),
        "step_type": state.unit(call.step, call.item).step.type,
        "connection": call.connection,
        "tool": call.tool,
        "method": call.method,
        "url": call.url,
        "sent": call.sent,
        "status": call.status,
        "failure": call.failure,
        "reason": None if call.reason is None else one_line(call.reason),
        "at": when(call.at),
        "seconds": seconds(call.seconds),
        "text": call_text(call),
    }


def call_report(
    state: RunState, id: str, command: Callable[[ev.CallLogged], str | None]
) -> reports.CallReport:
    """One call, with the other attempts of its group and a command that repeats it."""
    call = next((each for each in state.calls if each.id == id), None)
    if call is None:
        raise NotFound.advising(
            f"Run {state.id} has no call {id}.", "List its calls with: {}", on("calls", state.id)
        )
    group = [each for each in state.calls if each.group == call.group]
    attempts = [_with_bodies(state, each) | {"curl": command(each)} for each in group]
    return _with_bodies(state, call) | {"attempts": attempts, "curl": command(call)}


def _with_bodies(state: RunState, call: ev.CallLogged) -> reports.CallReport:
    return {
        **call_summary(state, call),
        "reason": call.reason,
        "arguments": call.arguments,
        "request": call.request,
        "media_type": call.media_type,
        "response": call.response,
        "faults": call.faults or [],
        "why_not_sent": None if call.sent else _why_not_sent(call),
    }


def call_text(call: ev.CallLogged) -> str:
    address = f"{call.method or ''} {call.url or ''}".strip()
    what = one_line(call.tool or address or "The call", 200)
    if not call.sent:
        return f"{what} was not sent: {stop(one_line(_why_not_sent(call)))}"
    if call.failure is None:
        return f"{what} succeeded." if call.status is None else f"{what} answered {call.status}."
    if call.status is not None:
        return f"{what} answered {call.status} ({call.failure})."
    reason = one_line(call.reason or call.failure)
    return stop(reason if reason.startswith(f"{what} ") else f"{what} failed: {reason}")


def _why_not_sent(call: ev.CallLogged) -> str:
    if call.reason:
        return to_text(call.reason)
    faults = [each for each in call.faults or () if isinstance(each, dict)]
    return " ".join(map(_fault_text, faults)) or (call.failure or "No reason was recorded.")


def _fault_text(fault: dict[str, Json]) -> str:
    given = one_line(fault.get("given"))
    return f"{fault.get('parameter')} must be {fault.get('expected')}, and was {given}."
