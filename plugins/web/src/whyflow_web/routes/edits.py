"""Changed texts of stored workflows: checking, testing and saving one, and trying its expressions."""

from __future__ import annotations

from fastapi import APIRouter
from pydantic import Field

from whyflow import reports
from whyflow.access import Editing
from whyflow_web.routes import bodies
from whyflow_web.visit import Visiting, shown

router = APIRouter(tags=["edits"], route_class=bodies.ExactRoute)


class Edit(bodies.Body):
    text: str
    version: bodies.Number | None = Field(
        None, description="The one that it changes. By default the live one."
    )


class NotedEdit(Edit):
    note: str = Field("", max_length=2000)


class Cursor(bodies.Body):
    text: str = Field(description="A workflow, which need not pass its check.")
    line: bodies.Number
    column: bodies.Number = Field(description="In characters, from 1.")
    item: bodies.Item = Field(None, description="By default the one that failed, or else the first.")


@router.post("/workflows/{name}/check")
@shown
def check_edit(visit: Visiting, name: str, body: Edit) -> reports.EditReport:
    """A text's problems, or else its graph, its changes and a patch. It changes nothing."""
    return Editing(visit, name, body.version).check(body.text)


@router.post("/workflows/{name}/test")
@shown
def test_edit(visit: Visiting, name: str, body: Edit) -> list[reports.CaseReport]:
    """Run a text's tests. Each is a stored run, so a text that has any is saved as a version."""
    editing = Editing(visit, name, body.version)
    return visit.engine.test(f"{name}@{editing.save(body.text)}") if editing.load(body.text).tests else []


@router.post("/workflows/{name}/versions", status_code=201)
@shown
def save_edit(visit: Visiting, name: str, body: NotedEdit) -> reports.VersionReport:
    """Save a text as a version, which isn't live until it is published."""
    return visit.version(name, Editing(visit, name, body.version).save(body.text, body.note))


@router.post("/runs/{run}/evaluate-at")
@shown
def evaluate_at(visit: Visiting, run: str, body: Cursor) -> reports.CursorReport:
    """The value in this run of the expression at a place in a text."""
    return visit.engine.evaluate_at(
        visit.run(run, "evaluate")["id"], body.text, body.line, body.column, body.item
    )
