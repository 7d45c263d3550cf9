"""The reports on workflows, their versions and their triggers."""

from __future__ import annotations

from typing import TypedDict

from whyflow.reports.backtests import BacktestReport
from whyflow.reports.parts import NextSteps
from whyflow.reports.rules import Concerns, Open, Owner, Project, RunId, Time, Value, Words
from whyflow.reports.steps import StepIdentity
from whyflow.reports.troubles import TroubleReport, UndeliveredReport
from whyflow.values import Json

# Some fields are named by keywords of Python.
_Conditional = TypedDict("_Conditional", {"if": Value[str | None]})
_Ends = TypedDict("_Ends", {"from": Open[str], "to": Open[str]})


class EdgeReport(_Ends):
    kind: Open[str]
    data: Open[bool]


class InputDefinition(TypedDict):
    name: Open[str]
    schema: Value[dict[str, Json]]
    required: Open[bool]
    secret: Open[bool]
    default: Value[Json]
    description: Open[str]


class StepDefinition(StepIdentity, _Conditional):
    reads: Open[list[str]]
    else_of: Open[str | None]
    for_each: Value[Json]
    parallel: Open[int]
    repeat: Value[dict[str, Json] | None]


class WrittenTrigger(_Conditional):
    """A trigger as it was written. `config` has the kind's own key too."""

    kind: Open[str]
    config: Value[Json]
    key: Value[str | None]
    inputs: Value[Json]


class WrittenConnection(TypedDict):
    name: Open[str]
    type: Open[str]


class DefinitionReport(TypedDict):
    name: Open[str]
    description: Open[str]
    project: Open[str | None]
    file: Value[str]
    timeout: Open[float | None]
    concurrency: Open[int | None]
    concurrency_key: Value[str | None]
    runs_on: Open[list[str]]
    inputs: Open[list[InputDefinition]]
    steps: Open[list[StepDefinition]]
    edges: Open[list[EdgeReport]]
    triggers: Open[list[WrittenTrigger]]
    connections: Open[list[WrittenConnection]]
    secrets: Value[list[str]]
    tests: Open[list[str]]
    files: Value[list[str]]
    children: Value[list[str]]


class ChangedStep(TypedDict):
    id: Open[str]
    fields: Value[list[str]]


class ChangedText(TypedDict):
    path: Value[str]
    change: Open[str]
    diff: Value[str]


class ChangesReport(TypedDict):
    """What one version changes in another."""

    same: Open[bool]
    added: Open[list[str]]
    removed: Open[list[str]]
    changed: Value[list[ChangedStep]]
    reordered: Open[bool]
    keys: Open[list[str]]
    files: Value[list[ChangedText]]
    children: Value[list[ChangedText]]
    diff: Value[str]
    sentences: Value[list[str]]


class DiffReport(ChangesReport):
    workflow: Open[str]
    versions: Open[list[int]]


class LastRun(TypedDict):
    id: Owner
    status: Open[str]
    mode: Open[str]
    created_at: Open[Time]


class WorkflowReport(TypedDict):
    """A workflow as its live version has it, or else its latest. `triggers` are their kinds."""

    name: Open[str]
    description: Open[str]
    project: Project
    latest: Open[int]
    live: Open[int | None]
    published_at: Open[Time | None]
    enabled: Open[bool]
    deleted_at: Open[Time | None]
    path: Value[str]
    triggers: Open[list[str]]
    last_run: Open[LastRun | None]


class Publication(TypedDict):
    version: Open[int]
    previous: Open[int | None]
    at: Open[Time]
    by: Open[str | None]
    note: Open[str]


class VersionEntry(TypedDict):
    """A version in a list. `publications` are the times that it was made live, oldest first.

    `commit` is the one that a project was published from, and `dirty` says that it had edits.
    `edit_of` is the version that it was edited from, if it came from no file.
    """

    workflow: Open[str]
    version: Open[int]
    live: Open[bool]
    note: Open[str | None]
    author: Open[str | None]
    created_at: Open[Time]
    published_at: Open[Time | None]
    publications: Open[list[Publication]]
    path: Value[str]
    commit: Open[str | None]
    dirty: Open[bool]
    target: Open[str | None]
    edit_of: Open[int | None]
    project: Project


class VersionReport(VersionEntry):
    """A version with its source. `files` has the text of its child workflows too."""

    text: Value[str]
    files: Value[dict[str, str]]
    definition: Open[DefinitionReport]
    inputs_schema: Value[Json]


class BranchReport(TypedDict):
    """One of the ways that a step can go: it `runs`, is `skipped`, or `fails` and the run goes on."""

    step: Open[str]
    way: Open[str]
    text: Value[str]


class CaseReport(TypedDict):
    """How a workflow's test went. `run` and `status` are null if it couldn't start.

    `untaken` has the branches that this case doesn't take.
    """

    name: Open[str]
    passed: Open[bool]
    run: RunId[str | None]
    status: Open[str | None]
    mismatches: Words[list[str]]
    untaken: Open[list[BranchReport]]


class PublishReport(TypedDict):
    """`backtest` is null unless it was asked for and the live version changed."""

    workflow: Open[str]
    version: Open[int]
    previous: Open[int | None]
    changed: Open[bool]
    tests: Open[list[CaseReport]]
    backtest: Open[BacktestReport | None]


class SwitchReport(TypedDict):
    workflow: Open[str]
    enabled: Open[bool]
    changed: Open[bool]


class DeletionReport(TypedDict):
    workflow: Open[str]
    deleted_at: Open[Time]
    runs: Open[int]
    unfinished: Open[int]


class FiringReport(TypedDict):
    """What a trigger did with one event. `reason` is null if it started `run`."""

    at: Open[Time]
    workflow: Open[str]
    version: Open[int]
    project: Project
    trigger: Open[str]
    kind: Open[str]
    scheduled_for: Open[Time | None]
    started: Open[bool]
    run: RunId[str | None]
    reason: Open[str | None]
    text: Words[str]
    concerns: Concerns


class TriggerReport(WrittenTrigger):
    """A live trigger. `problem` is why it can't fire. `firings` are the last 20, newest first."""

    workflow: Open[str]
    version: Open[int]
    project: Project
    id: Open[str]
    enabled: Open[bool]
    since: Open[Time]
    problem: Value[str | None]
    next: Open[list[Time]]
    firings: Open[list[FiringReport]]


class ObstacleReport(NextSteps):
    reason: Open[str]
    text: Value[str]


class WhyNotStarted(NextSteps):
    """Why a workflow isn't starting by itself.

    `reason` is the first obstacle's, or null if one of its triggers works despite them.
    """

    workflow: Open[str]
    live: Open[int | None]
    enabled: Open[bool]
    reason: Open[str | None]
    why: Words[str]
    concerns: Concerns
    troubles: Open[list[TroubleReport]]
    undelivered: Open[list[UndeliveredReport]]
    obstacles: Open[list[ObstacleReport]]
    next: Open[Time | None]
    triggers: Open[list[TriggerReport]]
    firings: Open[list[FiringReport]]
