"""What a caller's edit may name and become. A problem quotes its file, so to name one is to read it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

from whyflow import reports
from whyflow.access.checks import Access
from whyflow.contracts.accounts import is_dotenv
from whyflow.failures import Invalid, Refused
from whyflow.workflow.definition import Workflow


class Editing:
    """One caller's edit of one stored version, by default the live one. Making it checks the deed."""

    def __init__(self, access: Access, name: str, number: int | None, deed: str = "edit") -> None:
        self._access, self._engine = access, access.engine
        self._reference = f"{name}@{access.version(name, number, deed)['version']}"
        self._base = self._engine.workflow(self._reference)
        self._is_limited = access.caller.projects is not None

    def check(self, text: str) -> reports.EditReport:
        report = self._engine.check_edit(self._reference, text, may_read=self._may_read)
        if obstacle := self._obstacle():
            report["unsavable"] = obstacle.message
        return report

    def load(self, text: str) -> Workflow:
        edit = self._engine.load_edit(self._reference, text, may_read=self._may_read)
        if edit.name != self._base.name:
            raise Refused(f"The text is of the workflow {edit.name}, not of {self._base.name}.")
        # A child takes its name when it runs. Those that the version holds have theirs already.
        known = {(each.name, each.project) for each in _family(self._base)}
        for each in _family(edit):
            if (each.name, each.project) not in known:
                self._access.uploaded(each)
        return edit

    def save(self, text: str, note: str = "") -> int:
        if obstacle := self._obstacle():
            raise obstacle
        self.load(text)
        by = self._access.caller.name
        return self._engine.save_edit(self._reference, text, note, may_read=self._may_read, by=by)

    def _obstacle(self) -> Refused | None:
        """An account opens a lone file's whole folder to its scripts, and others' files may lie there."""
        if self._base.within or not self._is_confined:
            return None
        message = (
            f"{self._base.name} runs in a folder of the server, and its project has an account. "
            "Only an admin of all projects can save an edit of it."
        )
        return Refused(message, code="not_allowed")

    @functools.cached_property
    def _is_confined(self) -> bool:
        return self._is_limited and bool(self._engine.accounts([self._base.project or ""]))

    def _may_read(self, file: Path) -> bool:
        """A version that holds its project's files can name no others, whatever this says."""
        return not self._is_limited or self._base.holds_files or file in self._named

    @functools.cached_property
    def _named(self) -> set[Path]:
        """By the stored text. A confined script can put a link in the place of one, to lead anywhere."""
        named, root = set(), self._base.root.resolve()

        def note(file: Path) -> bool:
            if self._is_confined and (is_dotenv(file.name) or not file.is_relative_to(root)):
                return False
            named.add(file)
            return True

        with contextlib.suppress(Invalid):
            self._engine.load_edit(self._reference, self._base.text, may_read=note)
        return named


def _family(workflow: Workflow) -> Iterator[Workflow]:
    """Each once, however many of them include it."""
    found = {workflow.path}
    for each in (pending := [workflow]):
        yield each
        pending += [child for child in each.children.values() if child.path not in found]
        found |= {child.path for child in each.children.values()}
