"""The call log."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, cast

from fastapi import APIRouter, Query

import whyflow
from whyflow import reports
from whyflow_web.routes import results
from whyflow_web.routes.bodies import Limit
from whyflow_web.visit import Visit, Visiting, shown

router = APIRouter(tags=["calls"])

_BODIES = ("arguments", "request", "response", "faults")
_SEARCHED_AT_ONCE = 200


@router.get("/calls")
@shown
def list_calls(
    visit: Visiting,
    run: str | None = None,
    tool: Annotated[str | None, Query(description="A tool, a connection, or `CONNECTION.TOOL`.")] = None,
    tool_has: Annotated[str, Query(description="A part of `CONNECTION.TOOL`, in any case.")] = "",
    run_has: Annotated[str, Query(description="A part of the run's id.")] = "",
    failed: bool = False,
    cursor: Annotated[str | None, Query(pattern="^[ -~]*$", description="`next` of the page before.")] = None,
    limit: Limit = 50,
) -> results.CallPage:
    """Calls without bodies: everyone's, newest first, or one run's in order."""
    if run:
        calls = _calls_of(visit, run, tool or None, failed, cursor)[: limit + 1]
    elif tool_has or run_has:
        calls = list(islice(_search(visit, tool_has, run_has, failed, cursor or None), limit + 1))
    else:
        calls = visit.engine.calls(
            tool=tool or None,
            failed=failed,
            before=cursor or None,
            projects=visit.caller.projects,
            limit=limit + 1,
        )
    following = calls[limit - 1]["cursor"] if len(calls) > limit else None
    brief = [{name: value for name, value in call.items() if name not in _BODIES} for call in calls[:limit]]
    return {"calls": cast("list[reports.CallReport]", brief), "next": following}


def _search(
    visit: Visit, tool: str, run: str, failed: bool, cursor: str | None
) -> Iterator[reports.CallReport]:
    projects = visit.caller.projects
    while calls := visit.engine.calls(
        failed=failed, before=cursor, projects=projects, limit=_SEARCHED_AT_ONCE
    ):
        for call in calls:
            name = ".".join(filter(None, [call["connection"], call["tool"]])) or call["step_type"]
            if tool.casefold() in name.casefold() and run.lower() in call["run"]:
                yield call
        cursor = calls[-1]["cursor"]


def _calls_of(
    visit: Visit, run: str, tool: str | None, failed: bool, cursor: str | None
) -> list[reports.CallReport]:
    calls = visit.engine.calls(visit.run(run)["id"], tool=tool, failed=failed)
    start = next((place for place, call in enumerate(calls, 1) if call["id"] == cursor), 0)
    return [call | {"cursor": call["id"]} for call in calls[start:]]


@router.get("/calls/{call}")
@shown
def get_call(visit: Visiting, call: str) -> reports.CallReport:
    """One call, with every attempt of its group. Bodies are for admins."""
    try:
        visit.run(call.rpartition("-")[0])
    except whyflow.NotFound:
        raise whyflow.NotFound(f"There is no call {call}.") from None
    return visit.engine.call(call)
