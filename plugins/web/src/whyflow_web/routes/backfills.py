"""Running a schedule's past times."""

from __future__ import annotations

from typing import Any

from fastapi import APIRouter
from pydantic import Field

from whyflow import reports
from whyflow_web.routes.bodies import Body
from whyflow_web.visit import Visiting, shown

router = APIRouter(prefix="/workflows/{name}", tags=["workflows"])


class Span(Body):
    first: str = Field(alias="from", description="The first day, such as 2030-01-01.")
    last: str = Field(alias="to", description="The last day, which counts too.")
    parallel: int = 1
    newest_first: bool = False
    again: bool = Field(False, description="Also the times that succeeded.")


class Backfill(Span):
    consent: bool | str | None = Field(False, description="That of the plan, or true for any plan.")


@router.post("/backfill-plan")
@shown
def plan_backfill(visit: Visiting, name: str, body: Span) -> reports.BackfillPlan:
    """Which times would run, and which writes they may repeat. It changes nothing."""
    said: dict[str, Any] = dict(body)
    return visit.engine.backfill_plan(visit.backfill(name), **said)


@router.post("/backfill", status_code=201)
@shown
def backfill(visit: Visiting, name: str, body: Backfill) -> reports.BackfillReport:
    """Queue a run of the live version for each time of its schedules, and leave them to the workers."""
    said: dict[str, Any] = dict(body)
    return visit.engine.backfill(visit.backfill(name), **said, detach=True)
