"""Getting hold of a workflow: from its file, or from a stored version."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from whyflow import loading
from whyflow.failures import Invalid, NotFound, Problem, Refused
from whyflow.runtime.host import Host
from whyflow.values import Json
from whyflow.words import listing
from whyflow.workflow.definition import Workflow


class Workflows:
    """Loads workflows and their inputs."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def load(
        self,
        path: str | os.PathLike[str],
        text: str | None = None,
        *,
        may_read: Callable[[Path], bool] | None = None,
        target: str | None = None,
    ) -> Workflow:
        """Read and check a workflow file, or a `text` as if it stood there. Raises `Invalid`.

        may_read: for a text that isn't trusted, whether it may name the file at this real path.
        target: the one to lay over the file's project.
        """
        return loading.load_workflow(
            Path(path), self._host.registry, self._host.fresh_settings(), text, may_read, target
        )

    def check(
        self,
        path: str | os.PathLike[str],
        text: str | None = None,
        *,
        may_read: Callable[[Path], bool] | None = None,
        target: str | None = None,
    ) -> list[Problem]:
        try:
            self.load(path, text, may_read=may_read, target=target)
        except Invalid as invalid:
            return list(invalid.problems)
        return []

    def load_edit(self, name: str, text: str, *, may_read: Callable[[Path], bool] | None = None) -> Workflow:
        """`load` for a text in place of the file of `NAME` or `NAME@N`, with its target and held files."""
        stored = self.workflow(name)
        if stored.holds_files:
            from whyflow.engine.projects.staging import edited

            return edited(self._host, stored, text, may_read)
        return self.load(
            stored.path, text, may_read=may_read, target=stored.within.target if stored.within else None
        )

    def workflow(self, name: str) -> Workflow:
        """A stored version: `NAME` is the live one, and `NAME@N` that number."""
        return self.stored(name)[0]

    def stored(self, reference: str) -> tuple[Workflow, int]:
        name, at, number = reference.partition("@")
        head = self._host.versions.head(name)
        if head.deleted_at is not None:
            raise NotFound(f"The workflow {name} has been deleted.", "Publish its file to bring it back.")
        if at and not (number.isascii() and number.isdigit() and len(number) < 10):
            raise Refused(f"{reference} is not NAME@NUMBER.", f"The latest is {name}@{head.latest}.")
        if not at and head.live is None:
            raise Refused(
                f"{name} has no live version.",
                f"Publish its file, or name a version: {name}@{head.latest}.",
                code="no_live_version",
            )
        chosen = int(number) if at else head.live or 0
        return self._host.versions.workflow(name, chosen), chosen

    def read_inputs(
        self,
        workflow: Workflow,
        typed: Sequence[tuple[str, str]] = (),
        file: str | os.PathLike[str] | None = None,
    ) -> dict[str, Json]:
        """Inputs from a JSON or YAML file, overruled by typed texts, each read as its declared type."""
        stored = (
            {} if file is None else loading.read_inputs_file(workflow, Path(file), self._host.settings.limits)
        )
        return stored | loading.read_typed(workflow, typed)

    def check_installed(self, workflow: Workflow) -> None:
        installed = self._host.registry.node_types.entries
        if missing := [name for name in workflow.node_types if name not in installed]:
            raise Refused.advising(
                f"No installed plugin has the node type {listing(missing)}.",
                "`{}` lists them.",
                {"kind": "plugins"},
            )
