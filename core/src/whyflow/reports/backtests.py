"""The report on what a changed workflow would have done in recorded runs."""

from __future__ import annotations

from typing import Literal, TypeAlias, TypedDict

from whyflow.reports.rules import Concerns, Open, RunId, Words

DifferenceKind: TypeAlias = Literal[
    "new", "runs", "skips", "changed", "fails", "mended", "refused", "status", "output", "unknown"
]


class BacktestDifference(TypedDict):
    """One way in which `runs`, newest first, would have differed. `detail` tells of the first, or of all.

    `step` is null for the run as a whole, and `PARENT › STEP` in a child.
    `unknown` has the steps whose fate depends on an answer that no record has.
    """

    kind: Open[DifferenceKind]
    step: Open[str | None]
    runs: RunId[list[str]]
    text: Words[str]
    detail: Words[str]
    unknown: Open[list[str]]
    concerns: Concerns


class BacktestReport(TypedDict):
    """The commonest difference comes first. A run may have several.

    `unseen` names what the workflow depends on and no record holds, and so what `same` doesn't cover.
    """

    workflow: Open[str]
    played: Open[int]
    same: Open[int]
    differences: Open[list[BacktestDifference]]
    unseen: Open[list[str]]
