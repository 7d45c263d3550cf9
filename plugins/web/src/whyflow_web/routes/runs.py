"""Reading runs."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query

import whyflow
from whyflow import reports
from whyflow_web import outline
from whyflow_web.routes import results
from whyflow_web.routes.bodies import Index, Item, Limit, Mode, Offset, Status
from whyflow_web.visit import Visit, Visiting, shown

router = APIRouter(tags=["runs"])

Since = Annotated[str | None, Query(description="An ISO 8601 time, or a duration such as `24h`.")]
Statuses = Annotated[list[Status] | None, Query()]
Brief = Annotated[bool, Query(description="Leave out what is large, and has a route of its own.")]


@router.get("/runs")
@shown
def list_runs(
    visit: Visiting,
    workflow: str | None = None,
    status: Statuses = None,
    mode: Mode | None = None,
    since: Since = None,
    input: Annotated[list[str] | None, Query(description="NAME=VALUE. May be repeated.")] = None,
    key: Annotated[str | None, Query(description="The one that it was started with.")] = None,
    cursor: Annotated[str | None, Query(description="`next` of the page before.")] = None,
    limit: Limit = 50,
) -> results.RunPage:
    """Newest first. Large inputs and outputs are null, and such a run is `partial`."""
    if input or key:
        visit.caller.must_be_allowed("filter_by_value")
    if any("=" not in each for each in input or ()):
        raise whyflow.Refused("Write an input as NAME=VALUE.", code="invalid")
    runs = visit.engine.runs(
        with_inputs=dict(each.split("=", 1) for each in input or ()),
        key=key or None,
        workflow=visit.listed(workflow) if workflow else None,
        statuses=status or (),
        mode=mode,
        since=moment_of(visit, since),
        before=visit.run(cursor)["id"] if cursor else None,
        projects=visit.caller.projects,
        limit=limit + 1,
        whole=False,
    )
    following = runs[limit - 1]["id"] if len(runs) > limit else None
    return {"runs": runs[:limit], "next": following}


@router.get("/counts")
@shown
def count_runs(
    visit: Visiting,
    workflow: str | None = None,
    status: Statuses = None,
    mode: Mode | None = None,
    since: Since = None,
) -> results.Counts:
    """How many runs each choice gives under the other filters."""
    name = visit.listed(workflow) if workflow else None
    count, moment, projects = visit.engine.count_runs, moment_of(visit, since), visit.caller.projects
    statuses = status or ()
    return {
        "status": count("status", workflow=name, mode=mode, since=moment, projects=projects),
        "mode": count("mode", workflow=name, statuses=statuses, since=moment, projects=projects),
        "workflow": count("workflow", mode=mode, statuses=statuses, since=moment, projects=projects),
    }


def moment_of(visit: Visit, since: str | None) -> float | None:
    if not since:
        return None
    try:
        return visit.engine.now() - whyflow.parse_duration(since)
    except ValueError:
        pass
    try:
        return whyflow.parse_time(since)
    except ValueError:
        raise whyflow.Refused(
            f"since is neither a time nor a duration: {since}",
            "Write 24h, or 2026-01-31T09:00:00Z.",
            code="invalid",
        ) from None


@router.get("/undelivered")
@shown
def list_undelivered(visit: Visiting) -> list[reports.UndeliveredReport]:
    """The messages that have failed and are being tried again, oldest first."""
    return visit.engine.undelivered(projects=visit.caller.projects)


@router.get("/pending")
@shown
def list_pending(visit: Visiting) -> list[reports.PendingReport]:
    """Everything that needs a person, oldest run first. An approver gets the requests addressed to it."""
    return visit.pending()


@router.get("/runs/{run}")
@shown
def get_run(visit: Visiting, run: str, brief: Brief = False) -> reports.RunReport:
    """The run document, as `whyflow show RUN --json` prints it."""
    with visit.watch(run) as watch:
        report = watch.report(brief=brief)
        return outline.run_outline(report) if brief else report


@router.get("/runs/{run}/steps/{step}/source")
@shown
def get_source(visit: Visiting, run: str, step: str, path: str, item: Item = None) -> reports.SourceReport:
    """Where a value that the step received came from."""
    return visit.engine.source(
        visit.run(run, "read_source")["id"], step, path, item, projects=visit.caller.projects
    )


@router.get("/runs/{run}/version")
@shown
def get_run_version(visit: Visiting, run: str) -> reports.VersionReport:
    """The version that it ran, under the run's project, which a child may have from its parent."""
    summary = visit.run(run)
    return visit.engine.version(summary["workflow"], summary["version"]) | {"project": summary["project"]}


@router.get("/runs/{run}/why")
@shown
def get_why(visit: Visiting, run: str, step: str | None = None, item: Item = None) -> reports.WhyReport:
    """Why the run failed or waits, or why a step ran or didn't."""
    return visit.engine.why(visit.run(run)["id"], step, item)


@router.get("/runs/{run}/steps/{step}")
@shown
def get_step(
    visit: Visiting, run: str, step: str, item: Item = None, brief: Brief = False
) -> reports.StepReport:
    """All about a step, or about one of its items."""
    with visit.watch(run) as watch:
        report = watch.step_report(step, item, brief=brief)
        return outline.step_outline(report) if brief else report


@router.get("/runs/{run}/steps/{step}/items")
@shown
def list_items(
    visit: Visiting,
    run: str,
    step: str,
    item: Item = None,
    failed: bool = False,
    offset: Offset = 0,
    limit: Limit = 100,
) -> results.ItemPage:
    """The items of a loop. For one within another, `item` chooses the outer one."""
    with visit.watch(run) as watch:
        items = [
            each
            for each in watch.step_report(step, item)["items"]
            if each["status"] == "failed" or not failed
        ]
        return {"items": items[offset : offset + limit], "total": len(items)}


@router.get("/runs/{run}/steps/{step}/conversation")
@shown
def get_conversation(visit: Visiting, run: str, step: str, item: Item = None) -> reports.ConversationReport:
    """An agent's messages. For admins."""
    visit.run(run, "read_conversation")
    return visit.engine.conversation(run, step, item)


@router.get("/runs/{run}/timeline")
@shown
def get_timeline(
    visit: Visiting,
    run: str,
    start: Annotated[Index, Query(description="The first `index` to give.")] = 0,
) -> list[reports.EventReport]:
    """What happened, in order and in words."""
    with visit.watch(run) as watch:
        return watch.timeline(start)


@router.get("/runs/{run}/logs")
@shown
def get_logs(
    visit: Visiting, run: str, step: str | None = None, item: Item = None
) -> list[reports.LogReport]:
    """What scripts wrote, in chunks. For operators and above."""
    with visit.watch(run, "read_logs") as watch:
        return watch.logs(step, item)


@router.get("/runs/{run}/effects")
@shown
def list_effects(visit: Visiting, run: str, offset: Offset = 0, limit: Limit = 100) -> results.EffectPage:
    """The ledger of writes."""
    with visit.watch(run) as watch:
        effects = watch.effects()
        return {"effects": effects[offset : offset + limit], "total": len(effects)}


@router.get("/runs/{run}/compare")
@shown
def compare_runs(
    visit: Visiting,
    run: str,
    other: Annotated[str | None, Query(description="By default its origin, or the run before it.")] = None,
) -> reports.ComparisonReport:
    """Where two runs parted, and why."""
    comparison = visit.engine.compare(visit.run(run)["id"], visit.run(other)["id"] if other else None)
    if visit.lens.is_foreign(comparison["runs"][1]):
        raise whyflow.NotFound(f"There is no run before {run} to compare it with.")
    return comparison
