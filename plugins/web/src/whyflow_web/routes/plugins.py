"""The routes that other plugins add."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

import whyflow
from whyflow_web.answers import answer
from whyflow_web.plugin_routes import Route, RouteRequest, plugin_routes
from whyflow_web.request_keys import once


def make_router(engine: whyflow.Engine) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    for route in plugin_routes(engine):
        router.add_api_route(route.address, _endpoint(engine, route), methods=[route.method])
    return router


def _endpoint(engine: whyflow.Engine, route: Route) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        caller = None if route.role == "public" else request.state.caller
        if caller is not None:
            caller.must_act_as(route.role, "This route")
            if caller.projects is not None and not route.checks_projects:
                raise whyflow.Refused("This route takes a token for all projects.", code="not_allowed")
        body = await request.body()
        asked = RouteRequest(engine, caller, request.path_params, request.query_params, request.headers, body)
        with engine.acting_as(caller.name if caller else "anonymous"):
            return answer(await run_in_threadpool(once, request, body.hex, lambda: route.handle(asked)))

    return endpoint
