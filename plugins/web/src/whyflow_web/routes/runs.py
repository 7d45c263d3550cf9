"""Reading runs."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Query, Response

import whyflow
from whyflow import Json
from whyflow_web import outline, shapes
from whyflow_web.answers import answer
from whyflow_web.lens import Shape
from whyflow_web.routes.bodies import Index, Limit, Mode, Offset, Status
from whyflow_web.visit import Visit, Visiting

router = APIRouter(tags=["runs"])

Since = Annotated[str | None, Query(description="An ISO 8601 time, or a duration such as `24h`.")]
Statuses = Annotated[list[Status] | None, Query()]
Brief = Annotated[bool, Query(description="Leave out what is large, and has a route of its own.")]


@router.get("/runs")
def list_runs(
    visit: Visiting,
    workflow: str | None = None,
    status: Statuses = None,
    mode: Mode | None = None,
    since: Since = None,
    cursor: Annotated[str | None, Query(description="`next` of the page before.")] = None,
    limit: Limit = 50,
) -> Response:
    """`{runs, next}`, newest first. Large inputs and outputs are null, and such a run is `partial`."""
    runs = visit.engine.runs(
        workflow=visit.workflow(workflow)["name"] if workflow else None,
        statuses=status or (),
        mode=mode,
        since=_moment(visit, since),
        before=visit.run(cursor)["id"] if cursor else None,
        projects=visit.caller.projects,
        limit=limit + 1,
        whole=False,
    )
    following = runs[limit - 1]["id"] if len(runs) > limit else None
    return answer({"runs": visit.lens.show(shapes.RUN, runs[:limit]), "next": following})


@router.get("/counts")
def count_runs(
    visit: Visiting,
    workflow: str | None = None,
    status: Statuses = None,
    mode: Mode | None = None,
    since: Since = None,
) -> Response:
    """`{status, mode, workflow}`: how many runs each choice gives under the other filters."""
    name = visit.workflow(workflow)["name"] if workflow else None
    count, moment, projects = visit.engine.count_runs, _moment(visit, since), visit.caller.projects
    statuses = status or ()
    return answer(
        {
            "status": count("status", workflow=name, mode=mode, since=moment, projects=projects),
            "mode": count("mode", workflow=name, statuses=statuses, since=moment, projects=projects),
            "workflow": count("workflow", mode=mode, statuses=statuses, since=moment, projects=projects),
        }
    )


def _moment(visit: Visit, since: str | None) -> float | None:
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


@router.get("/pending")
def list_pending(visit: Visiting) -> Response:
    """Everything that needs a person, oldest run first."""
    return visit.answer(shapes.WAIT, visit.engine.pending(visit.caller.projects))


@router.get("/runs/{run}")
def get_run(visit: Visiting, run: str, brief: Brief = False) -> Response:
    """The run document, as `whyflow show RUN --json` prints it."""
    with visit.watch(run) as watch:
        report = watch.report(brief=brief)
        return visit.answer(shapes.RUN, outline.run_outline(report) if brief else report)


@router.get("/runs/{run}/why")
def get_why(visit: Visiting, run: str, step: str | None = None, item: Index | None = None) -> Response:
    """Why the run failed or waits, or why a step ran or didn't."""
    return visit.answer(shapes.WHY, visit.engine.why(visit.run(run)["id"], step, item))


@router.get("/runs/{run}/steps/{step}")
def get_step(
    visit: Visiting, run: str, step: str, item: Index | None = None, brief: Brief = False
) -> Response:
    """All about a step, or about one of its items."""
    with visit.watch(run) as watch:
        report = watch.step_report(step, item, brief=brief)
        return visit.answer(shapes.STEP, outline.step_outline(report) if brief else report)


@router.get("/runs/{run}/steps/{step}/items")
def list_items(
    visit: Visiting, run: str, step: str, failed: bool = False, offset: Offset = 0, limit: Limit = 100
) -> Response:
    """`{items, total}` of a loop."""
    with visit.watch(run) as watch:
        items = [
            each for each in watch.step_report(step)["items"] if each["status"] == "failed" or not failed
        ]
        return _page(visit, "items", shapes.ITEM, items, offset, limit)


@router.get("/runs/{run}/steps/{step}/conversation")
def get_conversation(visit: Visiting, run: str, step: str, item: Index | None = None) -> Response:
    """An agent's messages. For admins."""
    visit.run(run)
    visit.caller.must_read_as("admin")
    return visit.answer(shapes.CONVERSATION, visit.engine.conversation(run, step, item))


@router.get("/runs/{run}/timeline")
def get_timeline(
    visit: Visiting,
    run: str,
    start: Annotated[Index, Query(description="The first `index` to give.")] = 0,
) -> Response:
    """What happened, in order and in words."""
    with visit.watch(run) as watch:
        return visit.answer(shapes.EVENT, watch.timeline(start))


@router.get("/runs/{run}/logs")
def get_logs(visit: Visiting, run: str, step: str | None = None, item: Index | None = None) -> Response:
    """What scripts wrote, in chunks. For operators and above."""
    with visit.watch(run) as watch:
        visit.caller.must_read_as("operator")
        return visit.answer(shapes.LOG, watch.logs(step, item))


@router.get("/runs/{run}/effects")
def list_effects(visit: Visiting, run: str, offset: Offset = 0, limit: Limit = 100) -> Response:
    """`{effects, total}`: the ledger of writes."""
    with visit.watch(run) as watch:
        return _page(visit, "effects", shapes.EFFECT, watch.effects(), offset, limit)


def _page(visit: Visit, name: str, shape: Shape, found: list[Json], offset: int, limit: int) -> Response:
    return answer({name: visit.lens.show(shape, found[offset : offset + limit]), "total": len(found)})


@router.get("/runs/{run}/compare")
def compare_runs(
    visit: Visiting,
    run: str,
    other: Annotated[str | None, Query(description="By default its origin, or the run before it.")] = None,
) -> Response:
    """Where two runs parted, and why."""
    comparison = visit.engine.compare(visit.run(run)["id"], visit.run(other)["id"] if other else None)
    if visit.lens.names_foreign_run(comparison["runs"][1]):
        raise whyflow.NotFound(f"There is no run before {run} to compare it with.")
    return visit.answer(shapes.COMPARISON, comparison)
