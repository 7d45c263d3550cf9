"""Workflows, their versions and triggers, and starting them."""

from __future__ import annotations

from fastapi import APIRouter, Response

import whyflow
from whyflow_web import shapes
from whyflow_web.answers import answer
from whyflow_web.routes import bodies
from whyflow_web.visit import Visit, Visiting

router = APIRouter(prefix="/workflows", tags=["workflows"])


@router.get("")
def list_workflows(visit: Visiting, deleted: bool = False) -> Response:
    """By name. `deleted` includes those that have been deleted."""
    return visit.answer(shapes.WORKFLOW, visit.engine.workflows(visit.caller.projects, deleted=deleted))


@router.get("/{name}")
def get_workflow(visit: Visiting, name: str) -> Response:
    """An element of the list."""
    return visit.answer(shapes.WORKFLOW, visit.workflow(name))


@router.get("/{name}/versions")
def list_versions(visit: Visiting, name: str) -> Response:
    """Newest first."""
    versions = visit.engine.versions(visit.workflow(name)["name"])
    return visit.answer(shapes.VERSION, [each for each in versions if visit.caller.sees(each["project"])])


@router.get("/{name}/versions/{version}")
def get_version(visit: Visiting, name: str, version: bodies.Number) -> Response:
    """A version with its source, and its inputs, steps and edges."""
    return visit.answer(shapes.VERSION, visit.version(name, version))


@router.get("/{name}/diff")
def diff_versions(visit: Visiting, name: str, a: bodies.Number, b: bodies.Number) -> Response:
    """What version `b` changes in version `a`."""
    for number in (a, b):
        visit.version(name, number)
    return visit.answer(shapes.CHANGES, visit.engine.diff(name, a, b))


@router.get("/{name}/triggers")
def list_triggers(visit: Visiting, name: str) -> Response:
    """The live version's triggers, with their next times and recent firings."""
    return visit.answer(shapes.TRIGGER, visit.engine.triggers(_live(visit, name)))


def _live(visit: Visit, name: str) -> str:
    """The name, once it is clear that the caller may see the version that triggers start."""
    visit.version(name, None)
    return name


@router.post("/{name}/runs", status_code=201)
def start_run(visit: Visiting, name: str, body: bodies.Start | None = None) -> Response:
    """Start a run, and leave it to the workers. Gives its summary at once."""
    body = body or bodies.Start.model_validate({})
    live = visit.workflow(name)["live"]
    number = body.version or live
    visit.caller.must_be_able_to_start(body.mode, live_version=number == live)
    visit.version(name, number)
    run = visit.engine.run(
        name if number is None else f"{name}@{number}",
        body.inputs,
        test=body.mode == "test",
        key=body.key,
        detach=True,
        by=visit.caller.name,
        trigger="api",
    )
    if not visit.caller.sees(run.summary["project"]):
        raise whyflow.Refused("That key is taken.")
    return visit.answer(shapes.RUN, run.summary, 201)


@router.post("/{name}/publish")
def publish_version(visit: Visiting, name: str, body: bodies.Publish) -> Response:
    """Run a stored version's tests, and make it the live one."""
    _live(visit, name)
    visit.caller.must_act_as("publisher", "Changing the live version")
    visit.version(name, body.version)
    visit.engine.publish(f"{name}@{body.version}", body.note, visit.caller.name)
    return visit.answer(shapes.WORKFLOW, visit.workflow(name))


@router.post("/{name}/enable")
def enable_triggers(visit: Visiting, name: str) -> Response:
    """Let its triggers start runs again."""
    _live(visit, name)
    visit.caller.must_act_as("publisher", "Enabling triggers")
    visit.engine.enable(name)
    return visit.answer(shapes.WORKFLOW, visit.workflow(name))


@router.post("/{name}/disable")
def disable_triggers(visit: Visiting, name: str) -> Response:
    """Stop its triggers from starting runs. It can still be started by hand."""
    _live(visit, name)
    visit.caller.must_act_as("publisher", "Disabling triggers")
    visit.engine.disable(name)
    return visit.answer(shapes.WORKFLOW, visit.workflow(name))


@router.delete("/{name}")
def delete_workflow(visit: Visiting, name: str) -> Response:
    """Stop its triggers for good. Its runs stay readable."""
    _live(visit, name)
    visit.caller.must_act_as("admin", "Deleting")
    deleted = visit.engine.delete_workflow(name)
    return answer({"workflow": name, "deleted_at": deleted["deleted_at"]})
