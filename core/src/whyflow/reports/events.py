"""The report on an event that was sent."""

from __future__ import annotations

from whyflow.reports.parts import NextSteps
from whyflow.reports.rules import Open, Project, RunId, Time, Value


class EmitReport(NextSteps):
    """`first` says whether it counts. `at` and `by` are of the one that does, and `runs` waited for it."""

    key: Value[str]
    project: Project
    first: Open[bool]
    at: Open[Time]
    by: Value[str]
    kept_until: Open[Time]
    runs: RunId[list[str]]
