"""The reports on runs that failed alike, and on retrying them together."""

from __future__ import annotations

from typing import Literal, TypedDict

from whyflow.reports import parts
from whyflow.reports.rules import Concerns, Open, Owner, Project, RunId, Time, Words
from whyflow.reports.runs import PlannedWriteReport

CauseStop = Literal["trial_failed", "trial_unfinished", "interrupted"]


class FailureGroup(parts.NextSteps):
    """Live runs of one workflow that failed at one step for one cause, and that no retry has mended.

    failure: that of the last of them. runs: oldest first. retrying: their retries that have not ended.
    """

    id: Open[str]
    workflow: Open[str]
    project: Project
    step: Open[str | None]
    count: Open[int]
    first_at: Open[Time]
    last_at: Open[Time]
    first_version: Open[int]
    last_version: Open[int]
    failure: Open[parts.BriefFailure]
    runs: RunId[list[str]]
    retrying: RunId[list[str]]


class LeftOut(TypedDict):
    """A run whose retry is refused."""

    run: Owner
    code: Open[str]
    text: Words[str]
    concerns: Concerns


class CausePlan(TypedDict):
    """What a retry of a whole group would do. `runs` would be retried, and `retrying` followed."""

    cause: Open[str]
    workflow: Open[str]
    runs: RunId[list[str]]
    retrying: RunId[list[str]]
    left_out: Open[list[LeftOut]]
    writes: Open[list[PlannedWriteReport]]
    write_count: Open[int]
    needs_consent: Open[bool]
    consent: Open[str | None]
    reasons: Words[list[str]]
    lines: Words[list[str]]
    line_parts: Words[list[parts.LineReport]]
    concerns: Concerns


class Retried(TypedDict):
    """A retry, with the run that it continues."""

    run: Owner
    origin: RunId[str]
    status: Open[str]


class CauseOutcome(TypedDict):
    """What a retry of a whole group did. `stopped` says why the runs in `untried` were not retried.

    `consent` is their part of what was agreed to, which goes back with `trial`.
    """

    cause: Open[str]
    trial: RunId[str | None]
    retries: Open[list[Retried]]
    left_out: Open[list[LeftOut]]
    untried: RunId[list[str]]
    consent: Open[str | None]
    stopped: Open[CauseStop | None]
