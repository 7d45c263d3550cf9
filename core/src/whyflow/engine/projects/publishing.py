"""Publishing a bundle: plan, store, test, and then one commit that makes everything live."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import attrs

from whyflow import reports, structs
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Change, Conflict, Put
from whyflow.engine import audit
from whyflow.engine.backtest.service import Backtests
from whyflow.engine.edits.dropping import dropped_edit, keep_edits
from whyflow.engine.projects import admission
from whyflow.engine.projects.plan import plan_of
from whyflow.engine.projects.staging import Staged
from whyflow.engine.publishing import publication, refuse_failures, with_live
from whyflow.engine.test_cases import TestCases
from whyflow.failures import Invalid, Refused
from whyflow.runtime import records
from whyflow.runtime.host import Host
from whyflow.times import time_text
from whyflow.workflow.definition import Workflow


@structs.frozen
class Publishing:
    """One publish of a project. `projects` are those that its caller may touch."""

    host: Host
    staged: Staged
    note: str
    by: str
    delete_missing: bool
    projects: Sequence[str] | None
    drop_edits: bool

    def plan(self, backtests: Backtests | None) -> reports.ProjectReport:
        self._admit()
        report = plan_of(self.host, self.staged, self.delete_missing)
        for workflow, entry in self._changing(report):
            if dropped := dropped_edit(self.host, workflow):
                entry["sentences"].append(dropped.message)
        if backtests is not None:
            for workflow, entry in self._changing(report):
                entry["backtest"] = backtests.backtest(workflow, projects=self.projects)
        return report

    def carry_out(self, report: reports.ProjectReport, cases: TestCases) -> reports.ProjectReport:
        if self.staged.blocked:
            raise Invalid(self.staged.problems())
        self._keep_edits()
        if changing := self._changing(report):
            self.staged.store()
        # All are saved first, since a test may call another of them by name.
        for workflow, entry in changing:
            entry["version"] = self.host.versions.save(workflow, self.host.clock.now(), self.by)
        results = []
        for workflow, entry in changing:
            entry["tests"] = cases.test(f"{workflow.name}@{entry['version']}", by=self.by)
            results += [each | {"name": f"{workflow.name} › {each['name']}"} for each in entry["tests"]]
        refuse_failures(f"The project {report['project']}", results)
        while not self._commit(report):
            pass
        return report | {"published": True}

    def _admit(self) -> None:
        outline = self.staged.outline
        if self.delete_missing and outline["workflows"] is not None:
            message = "Missing workflows can be deleted only when the whole project is published."
            raise Refused(message, "Name no files, or leave out --delete-missing.")
        if not self.staged.workflows and not self.staged.blocked:
            raise Refused(f"The project {outline['project']} has no workflows.", code="no_workflows")
        admission.check_target(self.host, outline["project"], outline["target"])
        admission.check_names(self.host, self.staged.workflows, self.projects)

    def _keep_edits(self) -> None:
        """A lone workflow that joins the project may have some."""
        for workflow in () if self.drop_edits else self.staged.workflows:
            keep_edits(self.host, workflow)

    def _changing(self, report: reports.ProjectReport) -> list[tuple[Workflow, reports.PlannedWorkflow]]:
        pairs = zip(self.staged.workflows, report["workflows"], strict=False)
        return [(workflow, entry) for workflow, entry in pairs if entry["change"] != "unchanged"]

    def _commit(self, report: reports.ProjectReport) -> bool:
        """False if a head or the project has changed since it was read here."""
        stamp, now = self.staged.files.stamp(), self.host.clock.now()
        self._admit()
        self._check_still_true(report)
        puts = [put for pair in self._changing(report) for put in self._going_live(*pair, now)]
        puts += [
            put
            for each in report["workflows"]
            if each["change"] == "deleted"
            for put in self._deleting(each, now)
        ]
        with contextlib.suppress(Conflict):
            if puts:
                self.host.store.commit(Change(puts=[stamp, *self.staged.keeping(), *puts]))
            return True
        return False

    def _check_still_true(self, report: reports.ProjectReport) -> None:
        """Carrying out an outdated plan could leave a mix of two publishes live."""
        heads = {each.name: each for each in self.host.versions.heads()}
        planned = {each["workflow"]: each for each in report["workflows"]}
        moved = [
            name
            for name, each in planned.items()
            if (heads[name].live if name in heads else None) not in (each["previous"], each["version"])
        ]
        if self.delete_missing:
            live = admission.live_workflows(self.host, self.staged.outline["project"])
            moved += [each.name for each, _ in live if each.name not in planned]
        if moved:
            message = f"{moved[0]} was published or deleted meanwhile, so nothing was published."
            raise Refused(message, "Look at the plan again, and publish.", code="plan_changed")

    def _going_live(self, workflow: Workflow, entry: reports.PlannedWorkflow, now: float) -> Iterator[Put]:
        name, number, outline = workflow.name, entry["version"] or 0, self.staged.outline
        stored, version = records.HEADS.read(self.host.store, name), self.host.versions.version(name, number)
        assert stored.value is not None
        if (previous := stored.value.live) == number:
            return  # The same was published meanwhile, or only the reply to this commit was lost.
        origin = {"commit": outline["commit"], "dirty": outline["dirty"]}
        version = attrs.evolve(version, note=version.note or self.note, **origin)  # type: ignore[arg-type]
        told = {
            "version": number,
            "previous": previous,
            "at": time_text(now),
            "by": self.by,
            "note": self.note,
        }
        deed = publication(workflow, number, previous, self.note, self.by)
        yield stored.replace(with_live(stored.value, number, workflow.project, now))
        yield records.VERSIONS.of(name).put(f"{number:09}", version)
        yield records.PUBLICATIONS.of(name).put(records.in_time(now), told)
        detail = {**deed.detail, **origin, "target": outline["target"]}
        yield audit.entry(self.host, attrs.evolve(deed, detail=detail))

    def _deleting(self, entry: reports.PlannedWorkflow, now: float) -> Iterator[Put]:
        name, project = entry["workflow"], self.staged.outline["project"]
        stored = records.HEADS.read(self.host.store, name)
        if stored.value is not None and stored.value.deleted_at is None:
            text = f"Deleted the workflow {name}, which the project {project} no longer has."
            yield stored.replace(attrs.evolve(stored.value, deleted_at=now, live=None, published_at=None))
            yield audit.entry(
                self.host, Deed("delete_workflow", text, workflow=name, project=project, by=self.by)
            )
