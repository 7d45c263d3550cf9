"""Workflows and their versions."""

from __future__ import annotations

from collections.abc import Sequence

from whyflow.engine.testing_runs import Testing
from whyflow.values import Json
from whyflow.workflow.definition import Workflow


class Publishing(Testing):
    def publish(self, workflow: Workflow | str, note: str = "", by: str | None = None) -> dict[str, Json]:
        """`{workflow, version, previous (the live number before, or null), changed, tests: [as `test`]}`.

        Failing tests raise `Refused` with the code `tests_failed`, whose message names each mismatch.
        """
        raise NotImplementedError

    def workflows(
        self, projects: Sequence[str] | None = None, *, deleted: bool = False
    ) -> list[dict[str, Json]]:
        """`[{name, description, project, latest, live, published_at, enabled, deleted_at, path, triggers: [kind],
        last_run: {id, status, mode, created_at} | null}]`, by name."""
        raise NotImplementedError

    def versions(self, name: str) -> list[dict[str, Json]]:
        """`[{workflow, version, live: bool, note, author, created_at, published_at, path, project}]`, newest first."""
        raise NotImplementedError

    def version(self, name: str, number: int | None = None) -> dict[str, Json]:
        """An element of `versions` (by default the live, or else the latest) with `text`, `files: {path: text}`,
        `definition` (a described workflow) and `inputs_schema`."""
        raise NotImplementedError

    def diff(self, name: str, n: int, m: int) -> dict[str, Json]:
        """`{workflow, versions: [n, m]}` with the version changes of docs/reports.md."""
        raise NotImplementedError

    def delete_workflow(self, name: str) -> dict[str, Json]:
        """`{workflow, deleted_at, runs (kept), unfinished}`."""
        raise NotImplementedError

    def delete_run(self, run: str) -> list[str]:
        """Delete an ended run with its children. Returns their ids, its own first."""
        raise NotImplementedError

    def prune(self, older_than: float, *, dry_run: bool = False) -> dict[str, Json]:
        """Delete runs that ended more than so many seconds ago: `{deleted: count, kept: {reason in words: count}}`."""
        raise NotImplementedError
