"""The table of calls, and the one route that serves them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import attrs
import pydantic
from fastapi import APIRouter, Request, Response

import whyflow
from whyflow import Json, reports
from whyflow.access import wire
from whyflow_web.answers import status_of
from whyflow_web.cli_calls.asking import Asking
from whyflow_web.request_keys import once

F = TypeVar("F", bound=Callable[..., object])

_SAME_RELEASE = "Use the same release of whyflow, with the same plugins, as the server."

router = APIRouter(include_in_schema=False)


@attrs.frozen(slots=False)
class Call:
    """A function that checks what its caller may do, and asks the engine. Its annotations do the rest."""

    function: Callable[..., Any]
    acts: bool
    starts: bool = False

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function, eval_str=True)

    @functools.cached_property
    def _model(self) -> type[pydantic.BaseModel]:
        fields: dict[str, Any] = {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in list(self.signature.parameters.items())[1:]
        }
        return pydantic.create_model("Arguments", __config__={"extra": "forbid", "strict": True}, **fields)

    def checked(self, arguments: dict[str, Json]) -> dict[str, Json]:
        try:
            return dict(self._model.model_validate(arguments))
        except pydantic.ValidationError as invalid:
            faults = " ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in invalid.errors()[:5])
            message = f"The server can't take this request. {faults}"
            raise whyflow.Refused(message, _SAME_RELEASE, code="invalid") from None


CALLS: dict[str, Call] = {}


def reads(function: F) -> F:
    """Enter a call that can be made twice with no harm."""
    CALLS[function.__name__] = Call(function, acts=False)
    return function


def acts(function: F) -> F:
    """Enter a call that is carried out once for each request key."""
    CALLS[function.__name__] = Call(function, acts=True)
    return function


def starts(function: F) -> F:
    """As `acts`, for one whose result is the run that it starts."""
    CALLS[function.__name__] = Call(function, acts=True, starts=True)
    return function


@router.post("/api/cli/{name}")
def serve_call(request: Request, name: str) -> Response:
    if name not in CALLS:
        raise whyflow.Refused(f"This server can't {name}.", _SAME_RELEASE, code="not_on_server")
    visit, status = Asking(request), 200
    try:
        with visit.engine.acting_as(visit.caller.name):
            answer = _answer(visit, CALLS[name])
    except whyflow.StoreError:
        raise
    except whyflow.Refused as refused:
        refused = visit.lens.refusal(refused)
        answer, status = {"refusal": wire.refusal_to_json(refused)}, status_of(refused)
    if isinstance(answer, Response):
        return answer
    return Response(wire.encode(answer), status, media_type="application/json")


def _answer(visit: Asking, call: Call) -> Json:
    arguments, kind = call.checked(visit.body.arguments), call.signature.return_annotation

    def act() -> Json:
        return _shown(visit, kind, call.function(visit, **arguments))

    def recover(started: list[str], told: list[str]) -> Json:
        runs = started if call.starts else told
        return _shown(visit, kind, visit.engine.get(runs[-1])) if runs and kind is whyflow.Run else None

    return once(visit.request, lambda: visit.body.arguments, act, recover) if call.acts else act()


def _shown(visit: Asking, kind: Any, result: Any) -> Json:
    if isinstance(result, Response):
        return result
    if not isinstance(result, whyflow.Run):
        return {"result": visit.show(kind, result)}
    if (summary := visit.show(reports.Summary, result.summary)) is None:
        raise whyflow.Refused("That is done, and concerns a run outside your projects.", code="not_allowed")
    stall = result.stall
    if stall is not None and visit.lens.is_foreign(stall.run):
        stall = attrs.evolve(stall, run=result.id)
    hidden = result.output_hidden and summary["output"] is not None
    return {"run": wire.run_to_json(attrs.evolve(result, summary=summary, stall=stall, output_hidden=hidden))}
