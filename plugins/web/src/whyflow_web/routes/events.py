"""Events for `receive` steps: from a caller with a token, or from whoever has a callback address."""

from __future__ import annotations

from typing import Any, NoReturn, TypedDict

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

import whyflow
from whyflow import reports
from whyflow.access import Open
from whyflow_web.answers import answer
from whyflow_web.routes.bodies import Body, Error, ExactRoute
from whyflow_web.visit import ANSWERS, Visit, Visiting, shown
from whyflow_web.webhooks.events import read_body

router = APIRouter(tags=["events"], route_class=ExactRoute)
callbacks = APIRouter(tags=["events"])


class Event(Body):
    key: str = Field(min_length=1)
    data: Any = None
    project: str | None = Field(None, min_length=1, description="By default the token's, if it has just one.")
    typed: Any = Field(None, description="In place of `data`: texts, which are read as `-i` reads them.")
    run: str | None = Field(None, description="A run that waits for it, by whose schema `typed` is read.")


class Receipt(TypedDict):
    """Whether a callback was the first, and so counts."""

    first: Open[bool]


ANSWERS["call_back"] = Receipt


@router.post("/events")
@shown
def emit(visit: Visiting, body: Event) -> reports.EmitReport:
    """Send an event to the `receive` steps of a project. Only a key's first one counts."""
    project = visit.event_project(body.project)
    data = body.data if body.typed is None else whyflow.read_typed_value(_schema(visit, body), body.typed)
    return visit.engine.emit(body.key, data, project=project)


def _schema(visit: Visit, body: Event) -> whyflow.Json:
    if body.run is None:
        return None
    with visit.watch(body.run) as watch:
        for wait in watch.report(brief=True)["waiting"]:
            if wait["event"] == body.key:
                return wait["schema"]
    raise whyflow.Refused(f"Nothing was sent, since run {body.run} no longer waits for it.", code="stale")


@callbacks.post(
    "/callbacks/{token}",
    status_code=202,
    responses={200: {"description": "An earlier event counts."}, "4XX": {"model": Error}},
)
async def call_back(request: Request, token: str) -> Response:
    """The address that `run.callbacks.ID` gives. It is all the proof, and the body may have up to 1 MiB."""
    engine: whyflow.Engine = request.app.state.engine
    body = await request.body()
    first = await run_in_threadpool(
        lambda: engine.call_back(token, read_body(request, [body], None, _no_files))
    )
    return answer({"first": first}, 202 if first else 200)


def _no_files(*_: object) -> NoReturn:
    raise whyflow.Refused(
        "A callback can't bring files.", "Send an address to fetch them from.", code="bad_request"
    )
