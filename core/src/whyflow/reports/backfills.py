"""The reports on a backfill."""

from __future__ import annotations

from typing import Literal, TypedDict

from whyflow.reports import parts
from whyflow.reports.rules import Concerns, Open, Project, RunId, Time, Words

TimeState = Literal["new", "failed", "pruned", "succeeded", "undone", "under_way", "declined"]


class BackfillTime(TypedDict):
    """One time of a schedule. `state` is what has become of it so far, in the run `earlier` if in any."""

    scheduled_for: Open[Time]
    date: Open[str]
    state: Open[TimeState]
    earlier: RunId[str | None]
    starts: Open[bool]


class BackfillPlan(TypedDict):
    """What a backfill would do. `times` are in the order of their runs."""

    workflow: Open[str]
    version: Open[int]
    project: Project
    parallel: Open[int]
    times: Open[list[BackfillTime]]
    needs_consent: Open[bool]
    consent: Open[str | None]
    reasons: Words[list[str]]
    lines: Words[list[str]]
    line_parts: Words[list[parts.LineReport]]
    concerns: Concerns


class BackfillRun(TypedDict):
    """A run of a backfill. Unless it is `new`, an earlier backfill left it unfinished."""

    run: RunId[str]
    scheduled_for: Open[Time]
    date: Open[str]
    status: Open[str]
    new: Open[bool]


class BackfillReport(TypedDict):
    """The runs of a backfill, in the order of their turns."""

    workflow: Open[str]
    project: Project
    parallel: Open[int]
    runs: Open[list[BackfillRun]]
