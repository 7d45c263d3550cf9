"""The calls that a run made to tools and HTTP endpoints."""

from __future__ import annotations

import json
import shlex
from urllib.parse import urlencode

from whyflow.explain.wording import Document, one_line, seconds, stop, when
from whyflow.failures import NotFound
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.values import Json, to_text


def calls(state: RunState) -> list[Document]:
    """Every call with its bodies, oldest first."""
    return [_with_bodies(state, call) for call in state.calls]


def call_summary(state: RunState, call: ev.CallLogged) -> Document:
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
        "trigger": created.trigger["kind"],
        "parent": created.parent and created.parent.run,
        "step": call.step,
        "item": call.item,
        "step_type": state.steps[call.step].step.type,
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


def call_report(state: RunState, id: str) -> Document:
    """One call, with the other attempts of its group and a command that repeats it."""
    call = next((each for each in state.calls if each.id == id), None)
    if call is None:
        raise NotFound(f"Run {state.id} has no call {id}.", f"List its calls with: whyflow calls {state.id}")
    group = [each for each in state.calls if each.group == call.group]
    attempts = [_with_bodies(state, each) | {"curl": _curl(each)} for each in group]
    return _with_bodies(state, call) | {"attempts": attempts, "curl": _curl(call)}


def _with_bodies(state: RunState, call: ev.CallLogged) -> Document:
    return call_summary(state, call) | {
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


def _curl(call: ev.CallLogged) -> str | None:
    """Request headers are never recorded, so credentials have to be added by hand."""
    if not call.method or not isinstance(call.url, str):
        return None
    words = ["curl", "--globoff", *(["--head"] if call.method == "HEAD" else ["--request", call.method])]
    body = [] if call.request is None else _body(call.request, call.media_type)
    return None if body is None else shlex.join([*words, *body, "--url", call.url])


def _body(request: Json, media_type: str | None) -> list[str] | None:
    """curl's options for a body, or None for bytes, which a command line can't hold."""
    media_type = media_type or ("text/plain" if isinstance(request, str) else "application/json")
    essence = media_type.partition(";")[0].strip().lower()
    is_json = essence.endswith(("/json", "+json"))
    if not is_json and _is_bytes(request):
        return None
    if essence == "multipart/form-data" and isinstance(request, dict):
        if any(_is_bytes(value) for _, value in _fields(request)):
            return None
        return [
            word for key, value in _fields(request) for word in ("--form-string", f"{key}={to_text(value)}")
        ]
    if essence == "application/x-www-form-urlencoded" and isinstance(request, dict):
        text = urlencode([(key, to_text(value)) for key, value in _fields(request)], errors="replace")
    else:
        text = json.dumps(request) if is_json else to_text(request)
    # Unlike --data, this never reads a file for a body that starts with @.
    return ["--header", f"Content-Type: {media_type}", "--data-raw", text]


def _is_bytes(value: Json) -> bool:
    return isinstance(value, dict) and list(value) == ["base64"]


def _fields(form: dict[str, Json]) -> list[tuple[str, Json]]:
    pairs = (
        (key, each) for key, value in form.items() for each in (value if isinstance(value, list) else [value])
    )
    return [(key, value) for key, value in pairs if value is not None]
