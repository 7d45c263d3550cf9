"""The checks that come before a caller's request reaches the engine."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from whyflow import reports
from whyflow.access.callers import Caller
from whyflow.access.lens import Lens
from whyflow.engine import Engine
from whyflow.explain.lookup import chosen_item
from whyflow.failures import NotFound, Refused
from whyflow.items import ItemChoice, fits, of_path
from whyflow.runtime.ids import is_id
from whyflow.workflow.definition import Workflow


class Access:
    """One request's way to an engine. It finds only what its caller may see, and then checks the deed.

    What lies outside the caller's projects is `NotFound`, in the same words as what doesn't exist.
    """

    def __init__(self, engine: Engine, caller: Caller) -> None:
        self.engine = engine
        self.caller = caller
        self.lens = Lens(engine, caller)

    def run(self, id: str, deed: str = "read") -> reports.Summary:
        summary = self.seen(id)
        self.caller.must_be_allowed(deed)
        return summary

    def seen(self, id: str) -> reports.Summary:
        """A run of the caller's projects. Only a whole id will do: a prefix would tell of others' runs."""
        summary = None
        with contextlib.suppress(NotFound):
            summary = self.engine.get(id, whole=False).summary if is_id(id) else None
        if summary is None or not self.caller.sees(summary["project"]):
            raise NotFound(f"There is no run {id}.")
        return summary

    def find(self, run: str, deed: str = "read") -> str:
        """The id for a prefix, `last` or `last:NAME` too, as if there were only the caller's projects."""
        if run.startswith("last:") and self.caller.projects is not None:
            self.workflow(run.removeprefix("last:"))
        id = self.engine.get(run, whole=False, projects=self.caller.projects).id
        self.caller.must_be_allowed(deed, "Seeing that")
        return id

    def uploaded(self, workflow: Workflow) -> Workflow:
        """For a workflow that the caller has sent. Neither it nor a child may take another project's name."""
        self.caller.must_be_allowed("upload")
        namesakes = self.engine.workflows(deleted=True, name=workflow.name)
        if not self.caller.sees(workflow.project):
            raise Refused(f"{workflow.name} is not in one of your projects.", code="not_allowed")
        if not all(self.caller.sees(each["project"]) for each in namesakes):
            raise Refused(f"The name {workflow.name} is taken outside your projects.", code="not_allowed")
        for child in workflow.children.values():
            self.uploaded(child)
        return workflow

    def whole_tree(self, id: str, deed: str) -> None:
        """For a deed that reaches all of a run's descendants."""
        self.run(id, deed)
        if self.caller.projects is not None and self._has_foreign_descendant(id):
            raise Refused("It has a child run outside your projects.", code="not_allowed")

    def undoing(self, id: str) -> None:
        """An undo reaches a run's descendants, and the runs whose work it kept."""
        self.whole_tree(id, "undo")
        origin = self.engine.get(id, whole=False).summary["origin"]
        while self.caller.projects is not None and origin is not None and origin["kind"] == "retry":
            if self._has_foreign_descendant(origin["run"]):
                raise Refused("It goes on from a run outside your projects.", code="not_allowed")
            try:
                origin = self.engine.get(origin["run"], whole=False).summary["origin"]
            except NotFound:
                return

    def workflow(self, name: str) -> reports.WorkflowReport:
        """Deleted or not."""
        found = self.engine.workflows(self.caller.projects, deleted=True, name=name)
        if not found:
            raise NotFound(f"There is no workflow named {name}.")
        return found[0]

    def version(self, name: str, number: int | None = None, deed: str = "read") -> reports.VersionReport:
        """By default the one that triggers start. Each has its own project, since a workflow can move."""
        self.workflow(name)
        version = self.engine.version(name, number)
        if not self.caller.sees(version["project"]):
            raise NotFound(f"{name} has no version {version['version']}.")
        self.caller.must_be_allowed(deed)
        return version

    def event_project(self, named: str | None) -> str | None:
        """The project in which the caller sends an event: by default its only one."""
        self.caller.must_be_allowed("emit")
        own = self.caller.projects or ()
        project = own[0] if named is None and len(own) == 1 else named
        if not self.caller.sees(project):
            raise Refused("An event must be for one of your projects.", "Name it.", code="not_allowed")
        return project

    def pending(self) -> list[reports.PendingReport]:
        """For an approver, only the requests that are addressed to it."""
        if self.caller.holds("viewer"):
            return self.engine.pending(self.caller.projects)
        return self.engine.pending_for(self.caller.name, self.caller.projects)

    def verdict(self, run: str, request: str | None, step: str | None, item: ItemChoice) -> str | None:
        """Before an approval, rejection or answer. It gives the request to name to the engine.

        That is always one of an approver's own, so that the engine neither picks another nor tells of it.
        """
        if self.caller.holds("viewer"):
            self.decision(run, request)
            return request
        meant = [
            each["request"]
            for each in self.pending()
            if each["run"] == run
            and request in (None, each["request"])
            and step in (None, each["step"])
            and fits(chosen_item(item), of_path(each["item_path"]))
        ]
        if not meant:
            raise NotFound(f"No such request of run {run} waits for {self.caller.name}.")
        if len(meant) > 1:
            raise Refused("Several requests of that run wait for you.", "Name one.", code="ambiguous")
        return meant[0]

    def decision(self, run: str, named: str | None) -> None:
        """The engine reaches a child's request through its parent, and the child may be in another project.

        named: the request, entry or doubt that the caller means, if they said.
        """
        self.run(run, "decide")
        if self.caller.projects is None:
            return
        pending = (each for each in self.engine.pending() if not self.caller.sees(each["project"]))
        foreign = [each for each in pending if self._descends(each["run"], run)]
        summary = self.engine.get(run).summary
        own = _names([each for each in summary["waiting"] if each["run"] == run]) | _names(
            summary["in_doubt"]
        )
        if foreign and (named not in own or named in _names(foreign)):
            raise Refused(
                "A run outside your projects is waiting for a decision under this one.",
                "To decide something else, name its request or entry, at the run that it belongs to.",
                code="not_allowed",
            )

    def start(self, name: str, number: int | None, mode: str) -> str:
        """What to ask the engine to run: the version that was checked, whatever is published meanwhile."""
        live = self.workflow(name)["live"]
        number = number or live
        self._must_be_able_to_start(mode, live_version=number == live)
        self.version(name, number)
        return name if number is None else f"{name}@{number}"

    def backfill(self, name: str) -> str:
        """Gives the name, once the caller is found able to run the live version's past times."""
        return self.version(name, None, "backfill")["workflow"]

    def repeat(self, run: str, version: int | str | None, mode: str | None = None) -> int | str | None:
        """As `start`, for a retry or rerun. It gives the version to ask the engine for."""
        summary = self.run(run, "repeat")
        name = summary["workflow"]
        inherits = self._inherits(name)
        live = None if inherits else self.workflow(name)["live"]
        version = live if version == "live" and live is not None else version
        if version == "latest":
            self.caller.must_be_allowed("read_file")
            if self.caller.projects is not None and not self.caller.sees(
                self.engine.workflow_of(run, version).project
            ):
                raise NotFound(f"The file of {name} is no longer in your projects.")
        elif isinstance(version, int):
            if not (inherits and version == summary["version"]):
                self.version(name, version)
        elif version not in (None, "live"):
            raise Refused(f"{version} is not a version.", "Give a number, live or latest.")
        self._must_be_able_to_start(
            mode or summary["mode"], live_version=(version or summary["version"]) == live
        )
        return version

    def listed(self, name: str) -> str:
        """A workflow's name, for a list of the caller's own runs of it."""
        has_runs = self._inherits(name) and self.engine.count_runs(
            workflow=name, projects=self.caller.projects
        )
        return name if has_runs else self.workflow(name)["name"]

    def _inherits(self, name: str) -> bool:
        """Whether a caller with projects meets it only as a child, which takes its parent's project."""
        found = self.engine.workflows(deleted=True, name=name) if self.caller.projects is not None else []
        return any(each["project"] is None for each in found)

    def _must_be_able_to_start(self, mode: str, *, live_version: bool) -> None:
        live = "run_live" if live_version else "run_other_version"
        self.caller.must_be_allowed("run_test" if mode == "test" else live)

    def _descends(self, run: str, ancestor: str) -> bool:
        parent = self.engine.get(run, whole=False).summary["parent"]
        return parent is not None and (parent == ancestor or self._descends(parent, ancestor))

    def _has_foreign_descendant(self, run: str) -> bool:
        try:
            summary = self.engine.get(run).summary
        except NotFound:
            return False
        return not self.caller.sees(summary["project"]) or any(
            map(self._has_foreign_descendant, summary["children"])
        )


def _names(waits: Sequence[reports.WaitReport | reports.DoubtReport]) -> set[object]:
    return {name for wait in waits for name in (wait.get("request"), wait["entry"], wait["doubt"]) if name}
