"""Checking an edit, and saving it as a version."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path, PurePath

import attrs

from whyflow import explain, reports
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Put
from whyflow.engine import audit
from whyflow.engine.edits.lines import patch
from whyflow.engine.lookup import Lookup
from whyflow.engine.users import current_user
from whyflow.engine.workflows import Workflows
from whyflow.failures import Invalid, Problem, Refused
from whyflow.items import ItemChoice
from whyflow.runtime.host import Host
from whyflow.workflow.definition import Workflow

MayRead = Callable[[Path], bool] | None


class Edits:
    """Each method takes `NAME` or `NAME@N`, and a text in place of that version's."""

    def __init__(self, host: Host, lookup: Lookup, workflows: Workflows) -> None:
        self._host = host
        self._lookup = lookup
        self._workflows = workflows

    def check_edit(self, name: str, text: str, *, may_read: MayRead = None) -> reports.EditReport:
        """Its problems, or else its graph and what it changes. Nothing is stored."""
        base, number = self._workflows.stored(name)
        path, obstacle = _short_path(base), self._obstacle(base)
        report: reports.EditReport = {
            "workflow": base.name,
            "version": number,
            "problems": [],
            "definition": None,
            "changes": None,
            "path": path,
            "patch": "",
            "unsavable": obstacle.message if obstacle else None,
        }
        try:
            edit = self._load(base, number, text, may_read)
        except Invalid as invalid:
            return report | {"problems": [_problem(each, base) for each in invalid.problems]}
        return report | {
            "definition": explain.describe_workflow(edit),
            "changes": explain.version_changes(base, edit),
            "patch": patch(base.text, edit.text, path),
        }

    def save_edit(
        self, name: str, text: str, note: str = "", *, may_read: MayRead = None, by: str | None = None
    ) -> int:
        """Store it as a version that isn't live, and give its number. No file is written."""
        base, number = self._workflows.stored(name)
        if obstacle := self._obstacle(base):
            raise obstacle
        edit, by, versions = (
            self._load(base, number, text, may_read),
            by or current_user(),
            self._host.versions,
        )
        if versions.digest(edit) == versions.digest(base):
            return number

        def entry(saved: int) -> Put:
            words = f"Saved an edit of {base.name} v{number} as v{saved}."
            detail = {"version": saved, "edit_of": number, "note": note}
            deed = Deed("save_edit", words, workflow=base.name, project=base.project, detail=detail, by=by)
            return audit.entry(self._host, deed)

        saved = versions.save(edit, self._host.clock.now(), by, edit_of=number, note=note, beside=entry)
        # Testing it has saved it already, without a note.
        if note and not (version := versions.version(base.name, saved)).note:
            versions.update(base.name, lambda head: head, attrs.evolve(version, note=note), entry(saved))
        return saved

    def evaluate_at(
        self, run: str, text: str, line: int, column: int, item: ItemChoice = None
    ) -> reports.CursorReport:
        """`evaluate` for the expression at a place in a workflow's text, in the scope of its step.

        item: in a loop, by default the one at which the run failed, or else the first.
        """
        from whyflow.engine.edits.cursor import value_at

        state = self._lookup.state(self._lookup.row(run))
        return value_at(state, self._host.settings.limits, text, line, column, item)

    def _obstacle(self, base: Workflow) -> Refused | None:
        """An older version may be of a lone file that has since joined a project."""
        head = self._host.versions.head(base.name)
        live = self._host.versions.workflow(base.name, head.live) if head.live else base
        if (member := next((each for each in (base, live) if each.within), None)) is None:
            return None
        message = f"{base.name} is of the project {member.project}, whose source is its repository."
        return Refused(message, "Apply the edit's patch there, and publish.", code="edit_in_project")

    def _load(self, base: Workflow, number: int, text: str, may_read: MayRead) -> Workflow:
        edit = self._workflows.load_edit(f"{base.name}@{number}", text, may_read=may_read)
        for key in ("name", "project"):
            if getattr(edit, key) != (kept := getattr(base, key)):
                line, column = edit.places.get(key) or edit.places["name"]
                message = f"An edit can't change the workflow's {key}."
                hint = f"Keep {key}: {kept}." if kept else "Remove this key."
                raise Invalid([Problem("config_invalid", message, hint, base.path, line, column)])
        return edit


def _short_path(workflow: Workflow) -> str:
    """From the top of its project, or else its name alone."""
    if workflow.holds_files:
        return workflow.path
    return PurePath(workflow.path).relative_to(workflow.root).as_posix()


def _problem(problem: Problem, base: Workflow) -> reports.EditProblem:
    return {
        "code": problem.code,
        "message": problem.message,
        "hint": problem.hint,
        "file": None if problem.file == base.path else problem.file,
        "line": problem.line,
        "column": problem.column,
        "width": problem.width,
    }
