"""Acting on a run. The workers carry each action out, and it is recorded under the caller's name."""

from __future__ import annotations

import contextlib
from typing import Literal

from fastapi import APIRouter

import whyflow
from whyflow import Json, reports
from whyflow_web.routes import bodies, results
from whyflow_web.typed import typed_answer, typed_inputs
from whyflow_web.visit import Visit, Visiting, shown

router = APIRouter(prefix="/runs/{run}", tags=["actions"], route_class=bodies.ExactRoute)


@router.post("/approve")
@shown
def approve(visit: Visiting, run: str, body: bodies.Verdict | None = None) -> reports.Summary:
    """Grant an approval. The first decision wins, or with a quorum, the one that completes it."""
    said = dict(body or bodies.Verdict.model_validate({}))
    said["request"] = visit.verdict(run, said["request"], said["step"], said["item"])
    return visit.engine.approve(run, **said, by=visit.caller.name, detach=True).summary


@router.post("/reject")
@shown
def reject(visit: Visiting, run: str, body: bodies.Verdict | None = None) -> reports.Summary:
    """Refuse an approval, or decline a question."""
    said = dict(body or bodies.Verdict.model_validate({}))
    said["request"] = visit.verdict(run, said["request"], said["step"], said["item"])
    return visit.engine.reject(run, **said, by=visit.caller.name, detach=True).summary


@router.post("/answer")
@shown
def answer_question(visit: Visiting, run: str, body: bodies.Answer) -> reports.Summary:
    """An answer that doesn't fit the question's schema is refused, and the question stays open."""
    said = dict(body)
    said["request"] = visit.verdict(run, body.request, body.step, body.item)
    if (typed := said.pop("typed")) is not None:
        said["value"] = typed_answer(_schema(visit, run, said["request"], body.step), typed)
    return visit.engine.answer(run, **said, by=visit.caller.name, detach=True).summary


def _schema(visit: Visit, run: str, request: str | None, step: str | None) -> Json:
    """That of the question which is meant. If there is not exactly one, the engine says so."""
    waits = visit.engine.get(run).summary["waiting"]
    questions = [each for each in waits if each["kind"] == "question" and request in (None, each["request"])]
    return next((each["schema"] for each in sorted(questions, key=lambda each: each["step"] != step)), None)


@router.get("/requests/{request}")
@shown
def get_request(visit: Visiting, run: str, request: str) -> reports.RequestOutcome:
    """Whether a request is open, or who decided it. An approver may ask about those addressed to it."""
    if visit.caller.holds("viewer"):
        return visit.engine.request_outcome(visit.run(run)["id"], request)
    with contextlib.suppress(whyflow.NotFound):
        return visit.engine.request_outcome(visit.seen(run)["id"], request, visit.caller.name)
    raise whyflow.NotFound(f"No such request of run {run} is addressed to {visit.caller.name}.")


@router.post("/resolve")
@shown
def resolve(visit: Visiting, run: str, body: bodies.Resolution) -> reports.Summary:
    """Settle a write in doubt."""
    visit.decision(run, body.doubt or body.entry)
    if body.choice == "keep":
        visit.whole_tree(run, "decide")
    said = dict(body)
    if (typed := said.pop("typed")) is not None:
        said["output"] = whyflow.read_typed_value(None, typed)
    return visit.engine.resolve(run, **said, by=visit.caller.name, detach=True).summary


@router.post("/cancel")
@shown
def cancel(visit: Visiting, run: str, body: bodies.Cancel | None = None) -> reports.Summary:
    """Steps under way finish, nothing new starts, and nothing is undone."""
    visit.run(run, "cancel")
    stopped = body is not None and body.stopped
    return visit.engine.cancel(run, stopped=stopped, by=visit.caller.name, detach=True).summary


@router.post("/kill")
@shown
def kill(visit: Visiting, run: str, body: bodies.Kill | None = None) -> reports.Summary:
    """End what is running now, and fail the run."""
    visit.run(run, "kill")
    step = body.step if body else None
    return visit.engine.kill(run, step, by=visit.caller.name, detach=True).summary


@router.post("/resume")
@shown
def resume(visit: Visiting, run: str) -> reports.Summary:
    """Give a run that is held or interrupted to the workers."""
    visit.run(run, "resume")
    return visit.engine.resume(run, by=visit.caller.name, detach=True).summary


@router.post("/retry-plan")
@shown
def plan_retry(visit: Visiting, run: str, body: bodies.RunRetry | None = None) -> reports.PlanReport:
    """What a retry would reuse, run and send again. Nothing is stored."""
    body = body or bodies.RunRetry.model_validate({})
    version = visit.repeat(run, body.version)
    return visit.engine.retry_plan(run, body.from_step, version, outputs=body.outputs)


@router.post("/retry", status_code=201)
@shown
def retry(visit: Visiting, run: str, body: bodies.RunRetry | None = None) -> reports.Summary:
    """Start a run that reuses this one's results."""
    body = body or bodies.RunRetry.model_validate({})
    version = visit.repeat(run, body.version)
    started = visit.engine.retry(
        run, body.from_step, version, outputs=body.outputs, **_as_caller(visit, body)
    )
    return started.summary


@router.post("/rerun-plan")
@shown
def plan_rerun(visit: Visiting, run: str, body: bodies.Rerun | None = None) -> reports.PlanReport:
    """What a rerun would send again. Nothing is stored."""
    body = body or bodies.Rerun.model_validate({})
    version = visit.repeat(run, body.version, body.mode)
    return visit.engine.rerun_plan(run, _inputs(visit, run, body, version), _is_test(body), version)


@router.post("/rerun", status_code=201)
@shown
def rerun(visit: Visiting, run: str, body: bodies.Rerun | None = None) -> reports.Summary:
    """Start a run like this one, from the top."""
    body = body or bodies.Rerun.model_validate({})
    version = visit.repeat(run, body.version, body.mode)
    started = visit.engine.rerun(
        run,
        _inputs(visit, run, body, version),
        _is_test(body),
        version,
        on_behalf_of=body.on_behalf_of,
        **_as_caller(visit, body),
    )
    return started.summary


@router.get("/rerun-inputs")
@shown
def list_rerun_inputs(
    visit: Visiting, run: str, version: bodies.Number | Literal["live", "latest"] | None = None
) -> list[reports.InputDefinition]:
    """The inputs that a rerun with that version takes."""
    visit.run(run, "read_source")
    workflow = visit.engine.workflow_of(run, visit.repeat(run, version, "test"))
    return [
        {
            "name": name,
            "schema": {
                key: value for key, value in each.schema.items() if key != "default" or not each.secret
            },
            "required": "default" not in each.schema,
            "secret": each.secret,
            "default": None if each.secret else each.schema.get("default"),
            "description": each.schema.get("description", ""),
        }
        for name, each in workflow.inputs.items()
    ]


def _inputs(visit: Visit, run: str, body: bodies.Rerun, version: int | str | None) -> dict[str, Json] | None:
    if not (body.typed or body.reset):
        return body.inputs
    return (body.inputs or {}) | typed_inputs(visit.engine.workflow_of(run, version), body.typed, body.reset)


@router.post("/undo-plan")
@shown
def plan_undo(visit: Visiting, run: str, body: bodies.UndoPlan | None = None) -> reports.UndoPlan:
    """What an undo would take back, and what would stay. Nothing is stored."""
    visit.undoing(run)
    return visit.engine.undo_plan(run, **dict(body or {}))


@router.post("/undo")
@shown
def undo(visit: Visiting, run: str, body: bodies.Undo | None = None) -> reports.Summary:
    """Undo the writes of a run that has ended, last first."""
    visit.undoing(run)
    return visit.engine.undo(run, **dict(body or {}), by=visit.caller.name, detach=True).summary


def _is_test(body: bodies.Rerun) -> bool | None:
    return None if body.mode is None else body.mode == "test"


def _as_caller(visit: Visit, body: bodies.Again) -> dict[str, Json]:
    return {"consent": body.consent, "by": visit.caller.name, "detach": True, "trigger": "api"}


@router.delete("")
@shown
def delete_run(visit: Visiting, run: str) -> results.DeletedRuns:
    """Delete a run that has ended, with its children."""
    visit.whole_tree(run, "delete")
    return {"deleted": visit.engine.delete_run(run)}
