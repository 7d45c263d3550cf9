"""The reports on undoing a run."""

from __future__ import annotations

from typing import Annotated, TypedDict

from whyflow.reports import parts
from whyflow.reports.rules import Concerns, Open, Owner, RunId, Time, Value, Words, words


class UndoneWrite(TypedDict):
    """A step's write, or what `other_run` did for it. `undo` is the id of what has worked on undoing it.

    state: `undone`, `left`, `under_way`, `to_come`, or `owed` once it waits for a person.
    """

    step: Open[str]
    item: Open[int | None]
    item_path: Open[list[int]]
    entry: Value[str]
    other_run: RunId[str | None]
    undo: Open[str | None]
    state: Open[str]
    text: Words[str]
    concerns: Concerns


class UndoReport(parts.NextSteps):
    """How far a run is undone: `under_way`, `done` or `unfinished`. `writes` begins with those `owed`.

    whole: it is about all of the run, and not only some groups. after_end: the run goes on only for this.
    """

    status: Open[str]
    whole: Open[bool]
    after_end: Open[bool]
    undone: Open[int]
    left: Open[int]
    owed: Open[int]
    since: Open[Time | None]
    writes: Open[list[UndoneWrite]]
    text: Annotated[str, words(lambda report: f"Its undo is {report['status'].replace('_', ' ')}.")]
    concerns: Concerns


class PlannedUndo(TypedDict):
    """A write in a plan. `name` is what `done` and `leave` take, and `users` are the runs that count on it.

    fate: `undo`, `done` by hand, `leave`, `blocked` until a person acts, or `stays` since nothing undoes it.
    """

    run: Owner
    step: Open[str]
    item: Open[int | None]
    item_path: Open[list[int]]
    name: Value[str]
    fate: Open[str]
    users: RunId[list[str]]
    text: Words[str]
    concerns: Concerns


class UndoPlan(TypedDict):
    """What an undo would do. `writes` has the first 1,000 in order, and `reasons` why it needs `consent`."""

    run: Owner
    workflow: Open[str]
    writes: Open[list[PlannedUndo]]
    undo_count: Open[int]
    needs_consent: Open[bool]
    consent: Open[str | None]
    reasons: Words[list[str]]
    lines: Words[list[str]]
    line_parts: Words[list[parts.LineReport]]
    concerns: Concerns
