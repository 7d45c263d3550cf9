"""Which version a retry or rerun runs."""

from __future__ import annotations

from pathlib import Path

from whyflow.actions import amending
from whyflow.contracts.store import RunRow
from whyflow.engine.edits.dropping import origin_of
from whyflow.engine.workflows import Workflows
from whyflow.failures import Invalid, NotFound, Refused
from whyflow.runtime.host import Host
from whyflow.workflow.definition import Workflow


class VersionChoice:
    """Finds the workflow that a `version` stands for, and tells how a run's own has been overtaken."""

    def __init__(self, host: Host, workflows: Workflows) -> None:
        self._host = host
        self._workflows = workflows

    def target(self, row: RunRow, version: int | str | None) -> tuple[Workflow, int | None]:
        """The workflow and its number, which is None for a file that hasn't been saved."""
        name = row.workflow
        if version == "live" or (version == "latest" and self._host.versions.version(name, row.version).tree):
            return self._workflows.stored(name)
        if version == "latest":
            workflow = self._read_again(row)
            if edit := self._edit_ahead_of(workflow, row):
                return self._workflows.stored(f"{name}@{edit}")
            return workflow, self._host.versions.number_of(workflow)
        if version is not None and not str(version).removeprefix("v").isdigit():
            raise Refused(f"{version} is not a version.", "Give a number, live or latest.")
        return self._workflows.stored(
            f"{name}@{row.version if version is None else str(version).removeprefix('v')}"
        )

    def _edit_ahead_of(self, file: Workflow, row: RunRow) -> int | None:
        """For a run of an edit whose file hasn't changed since: that edit, or a later one that is live."""
        versions, name = self._host.versions, row.workflow
        origin = origin_of(self._host, versions.version(name, row.version)).number
        if origin == row.version or not same_text(file, self.target(row, origin)[0]):
            return None
        live = versions.version(name, max(versions.head(name).live or 0, row.version))
        return live.number if origin_of(self._host, live).number == origin else row.version

    def _read_again(self, row: RunRow) -> Workflow:
        before = self._workflows.stored(f"{row.workflow}@{row.version}")[0]
        if before.holds_files:
            # It has no file here: the project as it is now is what was published last.
            return self._workflows.stored(row.workflow)[0]
        path = before.path
        hint = f"Name a stored version with --version N: `whyflow versions {row.workflow}` lists them."
        actions = [amending(version=[row.version])]
        if not Path(path).is_file():
            raise NotFound(f"The file {path} is gone, so it can't be read again.", hint, actions=actions)
        workflow = self._workflows.load(path, target=before.within.target if before.within else None)
        if workflow.name != row.workflow:
            raise Refused(
                f"{path} now holds the workflow {workflow.name}, not {row.workflow}.", hint, actions=actions
            )
        return workflow

    def was_edited(self, row: RunRow) -> bool:
        """A run of an edit differs from its file without that having changed."""
        try:
            origin = origin_of(self._host, self._host.versions.version(row.workflow, row.version))
            return not same_text(self._read_again(row), self.target(row, origin.number)[0])
        except Invalid:
            return True
        except Refused:
            return False

    def check_not_replaced(self, row: RunRow) -> None:
        versions = self._host.versions
        head, own = versions.head(row.workflow), versions.version(row.workflow, row.version)
        if head.live is None or versions.version(row.workflow, head.live).digest == own.digest:
            return
        if head.live > own.number or (head.published_at or 0) > own.at:
            raise Refused(
                f"Run {row.id} ran v{own.number}, which a later publish replaced with v{head.live}.",
                f"Say which one to run: --version live, or --version {own.number}.",
                code="version_replaced",
                actions=[amending(version=["live", own.number])],
            )


def same_text(one: Workflow, other: Workflow) -> bool:
    """Whether the file and all that it holds read the same. A child that several include is compared once."""
    if one.within != other.within:
        return False
    pending, seen = [(one, other)], {one.path}
    for new, old in pending:
        if (new.text, new.files, new.children.keys()) != (old.text, old.files, old.children.keys()):
            return False
        for name, child in new.children.items():
            if child.path not in seen:
                seen.add(child.path)
                pending.append((child, old.children[name]))
    return True
