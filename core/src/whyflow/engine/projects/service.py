"""The engine's methods for projects. What does the work is imported late: most commands don't need it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from whyflow import reports
from whyflow.engine.backtest.service import Backtests
from whyflow.engine.test_cases import TestCases
from whyflow.engine.users import current_user
from whyflow.failures import Refused
from whyflow.runtime.host import Host

if TYPE_CHECKING:
    from whyflow.projects.bundle import Outline, ProjectBundle


class Projects:
    """Plans and publishes projects."""

    def __init__(self, host: Host, cases: TestCases, backtests: Backtests) -> None:
        self._host = host
        self._cases = cases
        self._backtests = backtests

    def publish_project(
        self,
        bundle: ProjectBundle,
        note: str = "",
        *,
        plan: bool = False,
        delete_missing: bool = False,
        backtest: bool = False,
        drop_edits: bool = False,
        projects: Sequence[str] | None = None,
        by: str | None = None,
    ) -> reports.ProjectReport:
        """Make the workflows of a bundle from `gather_project` live, all or none, if their tests pass.

        plan: only say what that would change, and store nothing.
        delete_missing: delete the project's live workflows that it no longer has.
        backtest: backtest those that change. projects: refuse to touch any but these.
        drop_edits: publish a file even if it lacks the edits of its live version.
        """
        from whyflow.engine.projects.publishing import Publishing
        from whyflow.engine.projects.staging import staged
        from whyflow.projects.bundle import check_outline

        check_outline(bundle.outline, self._host.fresh_settings().limits)
        if projects is not None and (name := bundle.outline["project"]) not in projects:
            raise Refused(f"The project {name} is not among yours.", code="forbidden")
        with staged(self._host, bundle) as checked:
            publishing = Publishing(
                self._host, checked, note, by or current_user(), delete_missing, projects, drop_edits
            )
            report = publishing.plan(self._backtests if backtest else None)
            return report if plan else publishing.carry_out(report, self._cases)

    def missing_files(self, outline: Outline) -> list[str]:
        """The hashes whose bytes a bundle with this outline must bring, since they aren't stored."""
        from whyflow.projects.bundle import check_outline

        check_outline(outline, self._host.fresh_settings().limits)
        stored = self._host.versions.held_files(outline["project"]).hashes()
        return sorted({each["hash"] for each in outline["files"].values()} - stored)
