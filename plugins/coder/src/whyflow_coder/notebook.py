"""What is noted beside a workspace, out of the agent's sight: its sessions, and how far the task has got.

It describes the workspace, and so is kept and lost with that and not with the run's journal.
"""

from __future__ import annotations

from pathlib import Path

import attrs

import whyflow
from whyflow import Json
from whyflow_coder import files

_NAME = "notebook.json"


@attrs.define
class Notebook:
    """base: the commit that the workspace began at.
    sessions: by connection, its `id`, the last total `cost` that the agent reported, and how it stands.
    history: the `[prompt, answer]` of earlier tasks, for an agent that has lost its session.
    task: the id of the step's task, to which the next four belong. asked: its prompt may have been sent.
    repairs: how many of its answers were unusable. answer: the usable one. spent: dollars, by run.
    approvals_used: the ids of those that have let an action through.
    charge: the last cost, noted before the run's journal has it. loan: the login that the agent has.
    """

    folder: Path
    base: str = ""
    sessions: dict[str, Json] = attrs.Factory(dict)
    history: list[list[str]] = attrs.Factory(list)
    task: str = ""
    asked: bool = False
    repairs: int = 0
    answer: str | None = None
    spent: dict[str, float] = attrs.Factory(dict)
    approvals_used: list[str] = attrs.Factory(list)
    charge: Json = None
    loan: Json = None

    @classmethod
    def of(cls, workspace: whyflow.Workspace) -> Notebook:
        path = workspace.private / _NAME
        return cls(workspace.private, **(whyflow.parse_json(path.read_text()) if path.exists() else {}))

    @property
    def home(self) -> Path:
        """The agent's home folder, in which it keeps its sessions."""
        return self.folder / "home"

    def begin(self, task: str) -> None:
        if task != self.task:
            self.task, self.asked, self.repairs, self.answer, self.spent = task, False, 0, None, {}
            self.save()

    def save(self) -> None:
        noted = attrs.asdict(self, filter=attrs.filters.exclude("folder"))
        files.write(self.folder, _NAME, whyflow.json_text(noted, ascii=True).encode())
