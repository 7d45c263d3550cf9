"""The report on where a value came from."""

from __future__ import annotations

from typing import Literal, TypedDict

from whyflow.reports.rules import Concerns, Open, Owner, Value, Words
from whyflow.values import Json

HopKind = Literal[
    "passed", "computed", "file", "input", "person", "step", "mock", "secret", "engine", "unknown"
]  # fmt: skip


class Hop(TypedDict):
    """One place that a value went through. `passed` and `computed` lead on, and the other kinds are sources.

    depth: rises below a value that was computed from several. present: false if nothing is at `path`.
    """

    depth: Open[int]
    kind: Open[HopKind]
    run: Owner
    workflow: Open[str]
    step: Open[str | None]
    item: Open[int | None]
    item_path: Open[list[int]]
    file: Value[str]
    line: Open[int | None]
    path: Value[str]
    value: Value[Json]
    present: Value[bool]
    text: Words[str]
    concerns: Concerns


class SourceReport(TypedDict):
    """The way back from a value that a step received. It is `partial` if it was too long to give whole."""

    run: Owner
    step: Open[str]
    item: Open[int | None]
    item_path: Open[list[int]]
    path: Value[str]
    hops: Open[list[Hop]]
    partial: Open[bool]
