"""How the workflows and the services are doing."""

from __future__ import annotations

from typing import TypedDict

from fastapi import APIRouter

from whyflow import reports
from whyflow.access import Open, Time
from whyflow_web.visit import Visit, Visiting, shown

router = APIRouter(tags=["workflows"])

_RECENT = 20


class RecentRun(TypedDict):
    id: Open[str]
    status: Open[str]
    created_at: Open[Time]
    ended_at: Open[Time | None]
    active_seconds: Open[float]
    cost_usd: Open[float | None]


class WorkflowActivity(TypedDict):
    """A workflow's latest live runs, newest first, and what is wrong with it now."""

    workflow: Open[str]
    live: Open[int | None]
    needs_scheduler: Open[bool]
    recent: Open[list[RecentRun]]
    troubles: Open[list[reports.TroubleReport]]


class Services(TypedDict):
    """What is alive."""

    workers: Open[int]
    scheduler: Open[bool]


@router.get("/activity")
@shown
def list_activity(visit: Visiting) -> list[WorkflowActivity]:
    """For each workflow, by name."""
    return [_activity(visit, each) for each in visit.engine.workflows(visit.caller.projects)]


def _activity(visit: Visit, workflow: reports.WorkflowReport) -> WorkflowActivity:
    name, projects = workflow["name"], visit.caller.projects
    runs = visit.engine.runs(workflow=name, mode="live", projects=projects, limit=_RECENT, whole=False)
    is_on = workflow["enabled"] and workflow["live"] is not None
    return {
        "workflow": name,
        "live": workflow["live"],
        "needs_scheduler": is_on and any(kind != "webhook" for kind in workflow["triggers"]),
        "recent": [_recent(each) for each in runs],
        "troubles": visit.engine.troubles(name, projects),
    }


def _recent(run: reports.Summary) -> RecentRun:
    return {
        "id": run["id"],
        "status": run["status"],
        "created_at": run["created_at"],
        "ended_at": run["ended_at"],
        "active_seconds": run["active_seconds"],
        "cost_usd": run["cost_usd"],
    }


@router.get("/services")
@shown
def get_services(visit: Visiting) -> Services:
    """Whether anything would take up a run, or fire a schedule."""
    status = visit.engine.status()
    return {"workers": status["workers"], "scheduler": status["scheduler"]}
