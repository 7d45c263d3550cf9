"""Workflows and their versions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs

from whyflow import explain, loading, reports
from whyflow.actions import on
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import RunQuery
from whyflow.engine import audit
from whyflow.engine.backtest.service import Backtests
from whyflow.engine.edits.dropping import keep_edits
from whyflow.engine.lookup import Lookup
from whyflow.engine.projects import admission
from whyflow.engine.projects.changes import held_changes
from whyflow.engine.test_cases import TestCases
from whyflow.engine.users import current_user
from whyflow.engine.workflows import Workflows
from whyflow.explain.wording import when
from whyflow.failures import NotFound, Refused
from whyflow.runtime import records
from whyflow.runtime.host import Host
from whyflow.runtime.records import Head, Version
from whyflow.times import time_text
from whyflow.values import Json
from whyflow.words import count
from whyflow.workflow.definition import Workflow


class Publisher:
    """Makes versions live, and describes them."""

    def __init__(
        self, host: Host, lookup: Lookup, workflows: Workflows, cases: TestCases, backtests: Backtests
    ) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup
        self._workflows = workflows
        self._cases = cases
        self._backtests = backtests

    def publish(
        self,
        workflow: Workflow | str,
        note: str = "",
        by: str | None = None,
        *,
        backtest: bool = False,
        drop_edits: bool = False,
    ) -> reports.PublishReport:
        """Make a loaded workflow or `NAME@N` live, if its tests pass.

        If any fails, `Refused` has the code `tests_failed`; the version is saved, but isn't live.
        With `backtest`, a version that wasn't live is backtested first. What that finds doesn't stop it.
        A loaded workflow that lacks the live version's edits is refused, unless `drop_edits`.
        """
        versions, by = self._host.versions, by or current_user()
        is_file = isinstance(workflow, Workflow)

        def guard() -> None:
            if isinstance(workflow, Workflow) and not drop_edits:
                keep_edits(self._host, workflow)

        def going_live(head: Head) -> Head:
            guard()  # An edit may have gone live during the tests.
            admission.check_version(self._host, definition)
            return with_live(head, number, definition.project, now)

        guard()
        definition, number = self._to_publish(workflow, by)
        name, results = definition.name, self._cases.test(f"{definition.name}@{number}", by=by)
        refuse_failures(f"{name} v{number}", results)
        is_new = versions.head(name).live != number
        played = self._backtests.backtest(definition) if backtest and is_new else None
        previous, version, now = (
            versions.head(name).live,
            versions.version(name, number),
            self._host.clock.now(),
        )
        if is_file and version.edit_of is not None and not version.in_file:
            versions.update(name, lambda head: head, version := attrs.evolve(version, in_file=True))
        if previous != number or note:
            entry = {"version": number, "previous": previous, "at": time_text(now), "by": by, "note": note}
            versions.update(
                name,
                going_live,
                attrs.evolve(version, note=version.note or note),
                records.PUBLICATIONS.of(name).put(records.in_time(now), entry),
                audit.entry(self._host, publication(definition, number, previous, note, by)),
                *versions.holding_files(definition),
            )
        return {
            "workflow": name,
            "version": number,
            "previous": previous,
            "changed": previous != number,
            "tests": results,
            "backtest": played,
        }

    def _to_publish(self, workflow: Workflow | str, by: str) -> tuple[Workflow, int]:
        if isinstance(workflow, Workflow):
            self._workflows.check_installed(workflow)
            if workflow.within and not workflow.holds_files:
                from whyflow.engine.projects.staging import save_with_files

                return save_with_files(self._host, workflow, by)
            admission.check_version(self._host, workflow)
            return workflow, self._host.versions.save(workflow, self._host.clock.now(), by)
        if "@" not in workflow:
            latest = self._host.versions.head(workflow).latest
            raise Refused(
                f"Say which version of {workflow} to publish.", f"Give its file, or {workflow}@{latest}."
            )
        definition, number = self._workflows.stored(workflow)
        self._workflows.check_installed(definition)
        admission.check_version(self._host, definition)
        return definition, number

    def workflows(
        self, projects: Sequence[str] | None = None, *, deleted: bool = False, name: str | None = None
    ) -> list[reports.WorkflowReport]:
        """By name. With `name`, that one or none."""
        versions = self._host.versions
        return [
            self._outline(head)
            for head in filter(None, versions.heads() if name is None else [versions.find_head(name)])
            if (deleted or head.deleted_at is None) and (projects is None or head.project in projects)
        ]

    def _outline(self, head: Head) -> reports.WorkflowReport:
        workflow = self._host.versions.workflow(head.name, head.live or head.latest)
        last: list[reports.LastRun] = [
            {
                "id": row.id,
                "status": self._lookup.facts(row).status or row.progress.status,
                "mode": row.mode,
                "created_at": when(row.created_at),
            }
            for row in self._store.runs(RunQuery(workflow=head.name, mode="live"), 1)
        ]
        return {
            "name": head.name,
            "description": workflow.description,
            "project": head.project,
            "latest": head.latest,
            "live": head.live,
            "published_at": when(head.published_at),
            "enabled": head.enabled,
            "deleted_at": when(head.deleted_at),
            "path": workflow.path,
            "triggers": [trigger.kind for trigger in workflow.triggers],
            "last_run": last[0] if last else None,
        }

    def versions(self, name: str) -> list[reports.VersionEntry]:
        """Newest first."""
        head, published = self._host.versions.head(name), self._publications(name)
        return [self._entry_of(head, each, published) for each in reversed(self._host.versions.all(name))]

    def version(self, name: str, number: int | None = None) -> reports.VersionReport:
        """By default the live one, or else the latest."""
        versions = self._host.versions
        head = versions.head(name)
        version = versions.version(name, (head.live or head.latest) if number is None else number)
        workflow = versions.workflow(name, version.number)
        return {
            **self._entry_of(head, version, self._publications(name)),
            "text": workflow.text,
            "files": dict(_held_files(workflow)),
            "definition": explain.describe_workflow(workflow),
            "inputs_schema": loading.inputs_schema(workflow),
        }

    def _entry_of(
        self, head: Head, version: Version, published: dict[int, list[Json]]
    ) -> reports.VersionEntry:
        publications = published.get(version.number, [])
        workflow = self._host.versions.workflow(head.name, version.number)
        return {
            "workflow": head.name,
            "version": version.number,
            "live": version.number == head.live,
            "note": version.note,
            "author": version.author,
            "created_at": time_text(version.at),
            "published_at": publications[-1]["at"] if publications else None,
            "publications": publications,
            "path": version.path,
            "commit": version.commit,
            "dirty": version.dirty,
            "target": workflow.within.target if workflow.within else None,
            "edit_of": version.edit_of,
            # Each version has its own project, since a workflow can move.
            "project": workflow.project,
        }

    def _publications(self, name: str) -> dict[int, list[Json]]:
        found: dict[int, list[Json]] = {}
        for entry in records.PUBLICATIONS.of(name).values(self._store):
            found.setdefault(entry["version"], []).append(entry)
        return found

    def diff(self, name: str, n: int, m: int) -> reports.DiffReport:
        """What version `m` changes in `n`."""
        old, new = (self._host.versions.workflow(name, number) for number in (n, m))
        return {
            "workflow": name,
            "versions": [n, m],
            **explain.version_changes(old, new, held_changes(self._host, old, new)),
        }

    def delete_workflow(self, name: str, *, by: str | None = None) -> reports.DeletionReport:
        """Stop its triggers and starts by name.

        Its versions and runs stay readable, and unfinished runs go on. Only publishing makes it live again.
        """
        if (deleted_at := self._host.versions.head(name).deleted_at) is not None:
            raise NotFound(f"The workflow {name} was already deleted, at {time_text(deleted_at)}.")
        now = self._host.clock.now()
        deed = Deed("delete_workflow", f"Deleted the workflow {name}.", workflow=name, by=by)
        self._host.versions.update(
            name,
            lambda head: attrs.evolve(head, deleted_at=now, live=None, published_at=None),
            None,
            audit.entry(self._host, audit.placed(self._host, deed)),
        )
        runs, unfinished = (
            self._store.count_runs(RunQuery(workflow=name, ended=ended), "workflow").get(name, 0)
            for ended in (None, False)
        )
        return {"workflow": name, "deleted_at": time_text(now), "runs": runs, "unfinished": unfinished}


def publication(workflow: Workflow, number: int, previous: int | None, note: str, by: str) -> Deed:
    name = workflow.name
    if previous is not None and number < previous:
        action, text = "go_back", f"Went back from {name} v{previous} to v{number}."
    else:
        replaced = f" in place of v{previous}" if previous not in (None, number) else ""
        action, text = "publish", f"Published {name} v{number}{replaced}."
    detail = {"version": number, "previous": previous, "note": note}
    return Deed(action, text, workflow=name, project=workflow.project, detail=detail, by=by)


def refuse_failures(what: str, results: list[reports.CaseReport]) -> None:
    if failed := [each for each in results if not each["passed"]]:
        lines = [f"{each['name']}: {text}" for each in failed for text in each["mismatches"]]
        run = next((each["run"] for each in failed if each["run"]), None)
        message = "\n".join([f"{what} was not published, since {count(len(failed), 'test')} failed.", *lines])
        if run is None:
            raise Refused(message, code="tests_failed")
        refused = Refused.advising(message, "To look into it: {}", on("show", run), code="tests_failed")
        refused.concerns = [each["run"] for each in failed if each["run"]]
        raise refused


def with_live(head: Head, number: int, project: str | None, now: float) -> Head:
    """The time stays if nothing changes, since schedules count from it."""
    if head.live == number:
        return head
    return attrs.evolve(head, live=number, published_at=now, project=project, deleted_at=None)


def _held_files(workflow: Workflow, under: str = "") -> Iterator[tuple[str, str]]:
    yield from ((under + path, text) for path, text in workflow.files.items())
    for path, child in workflow.children.items():
        yield under + path, child.text
        yield from _held_files(child, f"{under}{path} › ")
