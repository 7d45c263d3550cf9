"""The reports on a changed text of a stored workflow."""

from __future__ import annotations

from typing import TypedDict

from whyflow.reports.rules import Open, Value
from whyflow.reports.steps import Evaluation
from whyflow.reports.workflows import ChangesReport, DefinitionReport


class EditProblem(TypedDict):
    """What `check` says. `file` is null for the text itself. Lines and columns count from 1."""

    code: Open[str]
    message: Value[str]
    hint: Value[str]
    file: Value[str | None]
    line: Open[int | None]
    column: Open[int | None]
    width: Open[int]


class EditReport(TypedDict):
    """A text in place of that of `version`. With `problems` it has no `definition` and no `changes`.

    `patch` is for `git apply`, and names `path`. `unsavable` says why no edit can be saved, if none can.
    """

    workflow: Open[str]
    version: Open[int]
    problems: Open[list[EditProblem]]
    definition: Open[DefinitionReport | None]
    changes: Open[ChangesReport | None]
    path: Value[str]
    patch: Value[str]
    unsavable: Open[str | None]


class CursorReport(TypedDict):
    """The expression at a place in a text, tried on a run. It has an `evaluation` or `problems`.

    `step` is the one that it stands in. `in_step` says whether the run had that step's scope to offer.
    """

    expression: Value[str | None]
    step: Open[str | None]
    in_step: Open[bool]
    item_path: Open[list[int]]
    evaluation: Open[Evaluation | None]
    problems: Value[list[str]]
