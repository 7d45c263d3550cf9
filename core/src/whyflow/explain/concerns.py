"""Which other runs a report's sentences tell of, so that access needs to read none of them.

None says that the record doesn't tell, and such sentences are kept from whoever may not see every run.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from whyflow import reports
from whyflow.explain.lookup import failed_unit
from whyflow.failures import FailureRecord
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit

# Their causes name a run that only the unit's own attempts have a record of.
_NAMING_A_WRITER = ("key_conflict", "write_withheld")


def joined(*groups: Iterable[str | None] | None) -> list[str] | None:
    if None in groups:
        return None
    return list(dict.fromkeys(run for group in groups for run in group or () if run))


def of_failure(state: RunState, failure: FailureRecord | None, at: float = math.inf) -> list[str] | None:
    """Going by what had happened `at` that time. Any failure may quote that of a child."""
    if failure is None or (unit := failed_unit(state, failure)) is None:
        return []
    if failure.code in ("work_undone", "key_half_done") or (unit.reused and failure.code in _NAMING_A_WRITER):
        return None
    ends = filter(None, (child.ended for child in unit.children))
    runs = [end.run for end in ends if end.status != "succeeded" and end.at <= at]
    if failure.code == "child_failed" and not (runs := runs + _earlier_children(state, unit)):
        return None
    if failure.code == "plugin_error":
        # Such as a node type that can't go on from an earlier run's checkpoint.
        runs += (each.run for each in state.checkpoints.values())
    if failure.code in _NAMING_A_WRITER:
        return joined(
            runs, [unit.conflict.run] if unit.conflict else [], (e.started.run for e in unit.entries)
        )
    return joined(runs, [unit.carried.run] if unit.carried and unit.reused else [])


def _earlier_children(state: RunState, unit: Unit) -> list[str]:
    """Those of the run that was retried, whose failure may have been kept, or which couldn't go on."""
    if unit.step.type == "workflow":
        run = state.earlier_children.get(unit.slot("child"))
        return [run] if run else []
    prefix = f"{unit.slot()}:"
    return [run for slot, run in state.earlier_children.items() if slot.startswith(prefix)]


def of_hold(state: RunState) -> list[str]:
    """A run that was told to stop may be held by a child that hasn't."""
    return list(state.children) if state.stops else []


def of_unit(state: RunState, unit: Unit) -> list[str] | None:
    """For the line on its status, which for a loop tells of its first failed or open part too."""
    entry, loop = state.entries.get(unit.slot()), unit.loop
    items = [*(loop.failed[:1] if loop else ()), *filter(None, [next(iter(unit.open_parts), None)])]
    return joined(
        [each.run for each in (unit.carried, unit.wait, entry.started if entry else None) if each],
        of_failure(state, unit.failure or (unit.rounds[-1].failure if unit.rounds else None)),
        *(of_unit(state, item) for item in items),
    )


def of_wait(wait: reports.WaitReport) -> list[str] | None:
    """For a sentence that quotes a wait, which may be a descendant's."""
    return joined([wait["run"]], wait["concerns"])
