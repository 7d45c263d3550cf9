"""The report on publishing a project: its plan, and what came of it."""

from __future__ import annotations

from typing import Literal, TypeAlias, TypedDict

from whyflow.reports.backtests import BacktestReport
from whyflow.reports.rules import Open, Project, Value
from whyflow.reports.workflows import CaseReport

PlannedChange: TypeAlias = Literal["new", "changed", "unchanged", "missing", "deleted", "blocked"]


class PlannedWorkflow(TypedDict):
    """One workflow in a plan. `version` is null until it has one, and `previous` is the one that was live.

    A `missing` one is live and no longer in the project; with `delete_missing` it is `deleted`.
    A `blocked` one needs a plugin that the server lacks, and is known by its path.
    """

    workflow: Open[str]
    change: Open[PlannedChange]
    path: Value[str]
    version: Open[int | None]
    previous: Open[int | None]
    sentences: Value[list[str]]
    tests: Open[list[CaseReport]]
    backtest: Open[BacktestReport | None]


class Lacking(TypedDict):
    """What the workflows name, and the server doesn't have. Only `plugins` stop a publish."""

    secrets: Open[list[str]]
    plugins: Open[list[str]]
    labels: Open[list[str]]


class ChangedFile(TypedDict):
    path: Value[str]
    change: Open[Literal["added", "changed", "removed"]]


class ProjectReport(TypedDict):
    """`published` is false for a plan. `changed_files` compares with the version that was published last."""

    project: Project
    target: Open[str | None]
    commit: Open[str | None]
    dirty: Open[bool]
    published: Open[bool]
    workflows: Open[list[PlannedWorkflow]]
    files: Open[int]
    size: Open[int]
    changed_files: Value[list[ChangedFile]]
    lacks: Open[Lacking]
