"""Puts the routes, the guard and the pages' files together."""

from __future__ import annotations

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

import whyflow
from whyflow_web import cli_calls
from whyflow_web.answers import error, refusal
from whyflow_web.guard import Guard
from whyflow_web.openapi import describe_answers
from whyflow_web.routes import (
    accounts,
    actions,
    artifacts,
    audit,
    backfills,
    calls,
    causes,
    edits,
    events,
    health,
    hooks,
    links,
    overview,
    pages,
    plugins,
    runs,
    sessions,
    workflows,
)
from whyflow_web.routes.bodies import Error
from whyflow_web.routes.results import Me
from whyflow_web.visit import Visit, Visiting, shown
from whyflow_web.watches import Watches


class _App(FastAPI):
    def openapi(self) -> dict[str, whyflow.Json]:
        return describe_answers(super().openapi())


def make_app(engine: whyflow.Engine) -> FastAPI:
    app = _App(
        title="whyflow",
        version="1",
        description="Runs, calls and workflows. A field that the token's role may not see is null, or `[]`.",
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            whyflow.Refused: _refused,
            RequestValidationError: _malformed,
            HTTPException: _unroutable,
        },
    )
    app.state.engine, app.state.watches = engine, Watches(engine)
    app.include_router(plugins.make_router(engine))
    app.include_router(cli_calls.router)
    for router in (pages.make_router(), _api(), hooks.router, links.router, sessions.router, health.router):
        app.include_router(router)
    app.include_router(events.callbacks)
    app.add_middleware(Guard, engine)
    return app


@shown
def get_me(visit: Visiting) -> Me:
    """The caller."""
    caller = visit.caller
    projects = None if caller.projects is None else list(caller.projects)
    return {"name": caller.name, "role": caller.role, "projects": projects}


def _api() -> APIRouter:
    api = APIRouter(
        prefix="/api/v1",
        # The guard checks the token. This puts the scheme in the OpenAPI document.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": Error, "description": "Refused. Nothing was changed."}},
    )
    api.add_api_route("/me", get_me, tags=["access"])
    for module in (
        runs,
        artifacts,
        actions,
        causes,
        calls,
        events,
        audit,
        backfills,
        accounts,
        overview,
        edits,
        workflows,
    ):
        api.include_router(module.router)
    return api


async def _refused(request: Request, refused: whyflow.Refused) -> Response:
    """The engine's reasons may tell of a parent or a child."""
    if hasattr(request.state, "caller"):
        refused = await run_in_threadpool(Visit(request).lens.refusal, refused)
    return refusal(refused)


async def _malformed(request: Request, invalid: RequestValidationError) -> Response:
    problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in invalid.errors()]
    as_json = "json" in request.headers.get("content-type", "json")
    return error(422, "invalid", " ".join(problems), "" if as_json else "Send application/json.", problems)


async def _unroutable(request: Request, fault: HTTPException) -> Response:
    if fault.status_code == 404 and pages.is_browsing(request):
        return pages.shell_page(request, 404)
    code = {404: "not_found", 405: "method_not_allowed", 413: "too_large", 422: "invalid"}.get(
        fault.status_code, "bad_request"
    )
    return error(fault.status_code, code, fault.detail, headers=fault.headers)
