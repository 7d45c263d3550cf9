"""One request's way to the engine, and the way back for its answer."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from pydantic import BaseModel

import whyflow
from whyflow import Json, reports
from whyflow.access import Access
from whyflow_web.answers import answer
from whyflow_web.expectations import expecting
from whyflow_web.request_keys import once
from whyflow_web.watches import Watches

# The type of each route's answer, by the route's name.
ANSWERS: dict[str, Any] = {}


class Visit(Access):
    """A caller's access to the engine, for one HTTP request."""

    def __init__(self, request: Request) -> None:
        super().__init__(request.app.state.engine, request.state.caller)
        self.request = request

    @contextlib.contextmanager
    def watch(self, id: str, deed: str = "read") -> Iterator[whyflow.Watch]:
        watches: Watches = self.request.app.state.watches
        with watches.of(self.run(id, deed)["id"]) as watch:
            yield watch


async def _visit(request: Request) -> Visit:
    return Visit(request)


Visiting = Annotated[Visit, Depends(_visit)]


def shown(route: Callable[..., object]) -> Callable[..., Response]:
    """Answers with what the caller may see of a route's result, going by the type that it returns."""
    signature = inspect.signature(route, eval_str=True)
    kind = ANSWERS[route.__name__] = signature.return_annotation

    @functools.wraps(route)
    def answering(visit: Visit, **given: object) -> Response:
        status = visit.request.scope["route"].status_code or 200

        def act() -> Json:
            with expecting(visit):
                return visit.lens.show(kind, route(visit, **given))

        def recover(started: list[str], told: list[str]) -> Json:
            """The one commit that starts a run, or tells one, is all that such a route has to do."""
            run = next(reversed(started), None) if status == 201 else told and given.get("run")
            if kind is not reports.Summary or not isinstance(run, str):
                return None
            return visit.lens.show(kind, visit.engine.get(run).summary)

        with visit.engine.acting_as(visit.caller.name):
            return answer(once(visit.request, lambda: _said(given), act, recover), status)

    vars(answering)["__signature__"] = signature.replace(return_annotation=Response)
    return answering


def _said(given: Json) -> Json:
    """A route's arguments as JSON."""
    if isinstance(given, BaseModel | dict):
        return {name: _said(value) for name, value in dict(given).items()}
    return [_said(each) for each in given] if isinstance(given, list | tuple) else given
