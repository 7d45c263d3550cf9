"""The reports on a run, on two runs, and on a run that is to be."""

from __future__ import annotations

from operator import itemgetter
from typing import Annotated, NotRequired, TypedDict

from whyflow.reports import parts, plain
from whyflow.reports.rules import Admin, Concerns, Open, Owner, Rule, RunId, Time, Value, Words, words
from whyflow.reports.steps import CauseReport, ReadReport, StepProgress, StepReport, Timing
from whyflow.reports.undoing import UndoReport
from whyflow.reports.workflows import ChangesReport, EdgeReport
from whyflow.values import Json


class StartedBy(TypedDict):
    """A run's trigger. `run` is the one whose news fired it."""

    kind: Open[str]
    id: NotRequired[Admin[str]]
    run: NotRequired[Annotated[str | None, Rule("admin", names="run")]]


class FiredBy(TypedDict):
    """The event that fired a run, which is `cut` if it was too large. `run` is the one whose news it is."""

    run: RunId[str | None]
    # Another run's summary holds its failure, which may quote a call's body.
    event: Annotated[Json, words(body=itemgetter("run"))]
    cut: Open[bool]
    concerns: Concerns


class OriginReport(TypedDict):
    kind: Open[str]
    run: RunId[str]
    from_step: Annotated[str | None, Rule("viewer", about=("run",))]


class RestartReport(TypedDict):
    at: Open[Time]
    reason: Open[str]


class StepCount(TypedDict):
    done: Open[int]
    total: Open[int]


class HeldReport(TypedDict):
    at: Open[Time]
    reason: Words[str]
    hint: Words[str]
    stopping: Open[bool]
    concerns: Concerns


class StopReport(TypedDict):
    at: Open[Time]
    kind: Open[str]
    by: Open[str | None]
    step: Open[str | None]


class StoredSummary(parts.NextSteps, Timing):
    """What a run's journal says of it at a glance. It is `partial` if something large was left out."""

    id: Open[str]
    workflow: Open[str]
    version: Open[int]
    mode: Open[str]
    status: Open[str]
    headline: Open[str]
    why: Annotated[str | None, words(plain.run_why)]
    concerns: Concerns
    needs_person: Open[bool]
    project: Open[str | None]
    by: Open[str | None]
    on_behalf_of: Open[str | None]
    case: Open[str | None]
    trigger: Open[StartedBy]
    origin: Open[OriginReport | None]
    parent: RunId[str | None]
    parent_step: Annotated[str | None, Rule("viewer", about=("parent",))]
    parent_item: Annotated[int | None, Rule("viewer", about=("parent",))]
    parent_item_path: Annotated[list[int] | None, Rule("viewer", about=("parent",))]
    root_id: RunId[str]
    job: Annotated[str, Rule("admin", names="run")]
    children: RunId[list[str]]
    child_runs: Open[list[parts.ChildReport]]
    inputs: Value[Json]
    output: Value[Json]
    created_at: Open[Time]
    updated_at: Open[Time]
    scheduled_for: Open[Time | None]
    date: Open[str]
    backfill: Open[bool]
    expires_at: Open[Time | None]
    wall_seconds: Open[float | None]
    restarts: Open[list[RestartReport]]
    progress: Open[StepCount | None]
    handled_failures: Open[list[str]]
    failure: Open[parts.FailureReport | None]
    waiting: Open[list[parts.WaitReport]]
    in_doubt: Open[list[parts.DoubtReport]]
    undo: Open[UndoReport | None]
    held: Open[HeldReport | None]
    stop: Open[StopReport | None]
    partial: Open[bool]


class Summary(StoredSummary):
    """A run without its steps, effects and calls."""

    queue_position: Open[int | None]
    worker_alive: Open[bool | None]
    driver: Open[str | None]
    retries: RunId[list[str]]
    version_note: Open[str | None]
    version_author: Open[str | None]
    published_at: Open[Time | None]
    live_version: Open[int | None]
    workflow_deleted_at: Open[Time | None]


class RunCounts(TypedDict):
    effects: Open[int]
    calls: Open[int]
    children: Open[int]


class RunReport(Summary):
    """The run document. A brief one has `counts` in place of `effects` and `calls`."""

    file: Value[str]
    description: Open[str]
    fired_by: Open[FiredBy | None]
    tokens: Open[dict[str, int]]
    events: Open[int]
    steps: Open[list[StepReport]]
    output_reads: Value[list[ReadReport]]
    output_near_misses: Value[list[str]]
    edges: Open[list[EdgeReport]]
    failure_path: Open[list[str]]
    effects: NotRequired[Open[list[parts.EffectReport]]]
    calls: NotRequired[Open[list[parts.CallReport]]]
    counts: NotRequired[Open[RunCounts]]


class ProgressReport(StepCount):
    """A light snapshot, for a view that is redrawn often."""

    id: Open[str]
    workflow: Open[str]
    version: Open[int]
    mode: Open[str]
    status: Open[str]
    active_seconds: Open[float]
    wall_seconds: Open[float | None]
    cost_usd: Open[float | None]
    needs_person: Open[bool]
    steps: Open[list[StepProgress]]


class WhyReport(parts.NextSteps):
    """A headline, the lines to print under it, and the same in parts."""

    run: Owner
    step: Open[str | None]
    item: Open[int | None]
    item_path: Open[list[int]]
    status: Open[str]
    headline: Annotated[str, words(plain.headline)]
    lines: Words[list[str]]
    line_parts: Words[list[parts.LineReport]]
    concerns: Concerns
    condition: Open[parts.ConditionReport | None]
    chain: Open[list[CauseReport]]
    failure: Open[parts.FailureReport | None]
    waiting: Open[list[parts.WaitReport]]


class EventReport(TypedDict):
    """An entry of the timeline."""

    index: Open[int]
    at: Open[Time]
    type: Open[str]
    step: Open[str | None]
    item: Open[int | None]
    item_path: Open[list[int]]
    item_with_rounds: NotRequired[Open[str]]
    text: Annotated[str, words(plain.event, body=plain.is_failed_call, without_body=plain.failed_call)]
    concerns: Concerns
    status: Open[str | None]
    run_status: Open[str | None]
    level: Open[str]
    condition: Open[bool | None]


class DifferenceReport(TypedDict):
    path: Value[str]
    a: Value[Json]
    b: Value[Json]
    change: Open[str]


class ComparedStep(TypedDict):
    id: Open[str]
    a: Open[str | None]
    b: Open[str | None]
    same_data: Open[bool]
    hidden: Open[bool]
    differences: Value[list[DifferenceReport]]


class ComparedEffect(TypedDict):
    entry: Value[str]
    step: Open[str]
    item: Open[int | None]
    item_path: Open[list[int]]
    connector: Open[str]
    a: Open[str | None]
    b: Open[str | None]
    same_input: Open[bool]
    hidden: Open[bool]


class ComparedOutcome(TypedDict):
    status: Open[str]
    why: Annotated[str | None, words(plain.run_why)]
    concerns: Concerns
    active_seconds: Open[float]
    cost_usd: Open[float | None]
    failure: Open[parts.BriefFailure | None]


class Parting(TypedDict):
    """Where two runs parted. `sentence` is the index of the one in `sentences` that says it."""

    sentence: Open[int]
    step: Open[str]
    kind: Open[str]
    why: Words[str]
    concerns: Concerns
    conditions: Open[list[parts.ConditionReport] | None]


class ComparisonReport(TypedDict):
    """Two runs side by side. Lists of two have the first run's, and then the second's."""

    runs: RunId[list[str]]
    workflows: Open[list[str]]
    versions: Open[list[int]]
    modes: Open[list[str]]
    version_changes: Open[ChangesReport | None]
    inputs: Value[list[DifferenceReport]]
    diverged_at: Open[Parting | None]
    outcomes: Open[list[ComparedOutcome]]
    outputs: Value[list[DifferenceReport]]
    effects: Open[list[ComparedEffect]]
    steps: Open[list[ComparedStep]]
    edges: Open[list[EdgeReport]]
    more: Open[bool]
    unfinished: Open[bool]
    hidden: Open[list[str]]
    headline: Open[str]
    sentences: Words[list[str]]
    concerns: Concerns


class PlannedWriteReport(TypedDict):
    """An earlier write that bears on `step`. For the state `unknown`, `run` has been deleted."""

    step: Open[str]
    item: Open[int | None]
    item_path: Open[list[int]]
    run: Owner
    state: Open[str]
    entry: Value[str | None]
    connector: Open[str | None]
    note: Value[str]
    text: Value[str]


class KeptItems(TypedDict):
    reused: Open[int]
    total: Open[int]


class PlanReport(TypedDict):
    """What a retry or rerun would do. `lines` is all of it in sentences, with `reasons` and `notes`.

    version: null for a changed file. file_changed: it would run a stored version, and the file differs.
    reused, runs, resends: step ids. items, checkpoints: what each step that goes on keeps.
    writes: the first 100 resends. failed_writes: the failed ones that run again. undoing: those of a
    `finally` that may have undone reused work. reasons: why it needs `consent`.
    """

    kind: Open[str]
    run: Owner
    workflow: Open[str]
    version: Open[int | None]
    file_changed: Open[bool]
    mode: Open[str]
    from_step: Open[str | None]
    reused: Open[list[str]]
    runs: Open[list[str]]
    supplied: Open[list[str]]
    resends: Open[list[str]]
    items: Open[dict[str, KeptItems]]
    checkpoints: Open[dict[str, int]]
    writes: Open[list[PlannedWriteReport]]
    write_count: Open[int]
    failed_writes: Open[list[PlannedWriteReport]]
    undoing: Open[list[PlannedWriteReport]]
    needs_consent: Open[bool]
    consent: Open[str | None]
    reasons: Words[list[str]]
    notes: Words[list[str]]
    lines: Words[list[str]]
    line_parts: Words[list[parts.LineReport]]
    concerns: Concerns
