"""Puts the routes, the guard and the pages' files together."""

from __future__ import annotations

from pathlib import Path

import attrs
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

import whyflow
from whyflow_web.answers import answer, error, refusal
from whyflow_web.guard import Guard
from whyflow_web.routes import actions, calls, health, hooks, runs, sessions, workflows
from whyflow_web.routes.bodies import Error
from whyflow_web.visit import Visiting
from whyflow_web.watches import Watches

_STATIC = Path(__file__).with_name("static")
_PAGES = (
    "/", "/runs", "/runs/{run}", "/compare/{a}", "/compare/{a}/{b}", "/calls", "/calls/{call}",
    "/workflows", "/workflows/{name}", "/inbox",
)  # fmt: skip


def make_app(engine: whyflow.Engine) -> FastAPI:
    app = FastAPI(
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
    for router in (_api(), hooks.router, sessions.router, health.router, _pages()):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(Guard, engine)
    return app


def _api() -> APIRouter:
    api = APIRouter(
        prefix="/api/v1",
        # The guard checks the token. This puts the scheme in the OpenAPI document.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"4XX": {"model": Error, "description": "Refused. Nothing was changed."}},
    )

    @api.get("/me", tags=["access"])
    def get_me(visit: Visiting) -> Response:
        """The caller's `{name, role, projects}`."""
        return answer(attrs.asdict(visit.caller))

    for module in (runs, actions, calls, workflows):
        api.include_router(module.router)
    return api


def _pages() -> APIRouter:
    """Every page is the same empty shell, which asks the API for all that it shows."""
    shell = (_STATIC / "index.html").read_text(encoding="utf-8")
    # Named up front, the modules load side by side rather than import by import.
    modules = sorted(path.relative_to(_STATIC).as_posix() for path in _STATIC.glob("js/**/*.js"))
    preloads = "".join(f'<link rel="modulepreload" href="/static/{path}">\n' for path in modules)
    shell = shell.replace("</head>", f"{preloads}</head>")
    pages = APIRouter(include_in_schema=False)

    async def page() -> Response:
        return HTMLResponse(shell)

    for path in _PAGES:
        pages.add_api_route(path, page)
    return pages


async def _refused(request: Request, refused: whyflow.Refused) -> Response:
    return refusal(refused)


async def _malformed(request: Request, invalid: RequestValidationError) -> Response:
    problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in invalid.errors()]
    as_json = "json" in request.headers.get("content-type", "json")
    return error(422, "invalid", " ".join(problems), "" if as_json else "Send application/json.", problems)


async def _unroutable(request: Request, fault: HTTPException) -> Response:
    code = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}.get(
        fault.status_code, "bad_request"
    )
    return error(fault.status_code, code, fault.detail, headers=fault.headers)
