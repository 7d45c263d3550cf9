"""Workflows, their versions and triggers, and starting them."""

from __future__ import annotations

from fastapi import APIRouter

import whyflow
from whyflow import reports
from whyflow.access import Editing
from whyflow_web.routes import bodies, results
from whyflow_web.typed import typed_inputs
from whyflow_web.visit import Visit, Visiting, shown

router = APIRouter(prefix="/workflows", tags=["workflows"], route_class=bodies.ExactRoute)


@router.get("")
@shown
def list_workflows(visit: Visiting, deleted: bool = False) -> list[reports.WorkflowReport]:
    """By name. `deleted` includes those that have been deleted."""
    return visit.engine.workflows(visit.caller.projects, deleted=deleted)


@router.get("/{name}")
@shown
def get_workflow(visit: Visiting, name: str) -> reports.WorkflowReport:
    """An element of the list."""
    return visit.workflow(name)


@router.get("/{name}/versions")
@shown
def list_versions(visit: Visiting, name: str) -> list[reports.VersionEntry]:
    """Newest first."""
    return visit.engine.versions(visit.workflow(name)["name"])


@router.get("/{name}/versions/{version}")
@shown
def get_version(visit: Visiting, name: str, version: bodies.Number) -> reports.VersionReport:
    """A version with its source, and its inputs, steps and edges."""
    return visit.version(name, version)


@router.get("/{name}/diff")
@shown
def diff_versions(visit: Visiting, name: str, a: bodies.Number, b: bodies.Number) -> reports.DiffReport:
    """What version `b` changes in version `a`."""
    for number in (a, b):
        visit.version(name, number)
    return visit.engine.diff(name, a, b)


@router.get("/{name}/troubles")
@shown
def list_troubles(visit: Visiting, name: str) -> list[reports.TroubleReport]:
    """What is wrong with it now: a late run, silence, times that started nothing, or its last outcome."""
    return visit.engine.troubles(visit.workflow(name)["name"], visit.caller.projects)


@router.get("/{name}/triggers")
@shown
def list_triggers(visit: Visiting, name: str) -> list[reports.TriggerReport]:
    """The live version's triggers, with their next times and recent firings."""
    return visit.engine.triggers(visit.version(name)["workflow"])


@router.post("/{name}/runs", status_code=201)
@shown
def start_run(visit: Visiting, name: str, body: bodies.Start | None = None) -> reports.Summary:
    """Start a run, and leave it to the workers. Gives its summary at once."""
    body = body or bodies.Start.model_validate({})
    return started(visit, visit.start(name, body.version, body.mode), body)


def started(
    visit: Visit, target: str, body: bodies.Start, uploads: whyflow.Uploads | None = None
) -> reports.Summary:
    """`target` is what the caller has been found able to start."""
    typed = typed_inputs(visit.engine.workflow(target), body.typed) if body.typed else {}
    run = visit.engine.run(
        target,
        body.inputs | typed,
        test=body.mode == "test",
        key=body.key,
        detach=True,
        by=visit.caller.name,
        on_behalf_of=body.on_behalf_of,
        trigger="api",
        uploads=uploads,
    )
    if not visit.caller.sees(run.summary["project"]):
        raise whyflow.Refused("That key is taken.")
    return run.summary


@router.post("/{name}/backtest")
@shown
def backtest_version(
    visit: Visiting, name: str, body: bodies.Backtest | None = None
) -> reports.BacktestReport:
    """What a version, or a changed text, would have done in the last live runs. It changes nothing."""
    body = body or bodies.Backtest.model_validate({})
    workflow: whyflow.Workflow | str
    if body.text is None:
        workflow = f"{name}@{visit.version(name, body.version, 'backtest')['version']}"
    else:
        workflow = Editing(visit, name, body.version, "backtest_text").load(body.text)
    return visit.engine.backtest(workflow, body.last, projects=visit.caller.projects)


@router.post("/{name}/publish")
@shown
def publish_version(visit: Visiting, name: str, body: bodies.Publish) -> reports.WorkflowReport:
    """Run a stored version's tests, and make it the live one."""
    visit.version(name, deed="publish")
    visit.version(name, body.version)
    visit.engine.publish(f"{name}@{body.version}", body.note, visit.caller.name)
    return visit.workflow(name)


@router.post("/{name}/enable")
@shown
def enable_triggers(visit: Visiting, name: str) -> reports.WorkflowReport:
    """Let its triggers start runs again."""
    visit.version(name, deed="enable")
    visit.engine.enable(name)
    return visit.workflow(name)


@router.post("/{name}/disable")
@shown
def disable_triggers(visit: Visiting, name: str) -> reports.WorkflowReport:
    """Stop its triggers from starting runs. It can still be started by hand."""
    visit.version(name, deed="disable")
    visit.engine.disable(name)
    return visit.workflow(name)


@router.delete("/{name}")
@shown
def delete_workflow(visit: Visiting, name: str) -> results.DeletedWorkflow:
    """Stop its triggers for good. Its runs stay readable."""
    visit.version(name, deed="delete")
    deleted = visit.engine.delete_workflow(name)
    return {"workflow": name, "deleted_at": deleted["deleted_at"]}
