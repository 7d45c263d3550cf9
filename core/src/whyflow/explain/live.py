"""A light snapshot of a run, for a view that is redrawn many times a second."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from whyflow import lazy, reports
from whyflow.explain.lookup import last_round, size, waiters
from whyflow.explain.reasons import Reasons
from whyflow.explain.summaries import active_seconds, steps_done, wall_seconds
from whyflow.explain.wording import one_line, seconds, when
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Frame, Loop, Unit

if TYPE_CHECKING:
    from whyflow.explain import waits
else:
    waits = lazy.module("whyflow.explain.waits")

_RECENT = 20


def progress(state: RunState, now: float) -> reports.ProgressReport:
    """Its cost grows with the steps and the items under way, not with the items that have ended."""
    reasons = Reasons(state)
    return {
        "id": state.id,
        "workflow": state.created.workflow,
        "version": state.created.version,
        "mode": state.created.mode,
        "status": state.status,
        "done": steps_done(state),
        "total": len(state.steps),
        "active_seconds": active_seconds(state, now),
        "wall_seconds": wall_seconds(state, now),
        "cost_usd": state.cost,
        "needs_person": state.asking > 0 or state.held is not None,
        "steps": [_step(reasons, unit, now) for unit in _rows(state.top)],
    }


def _rows(frame: Frame) -> Iterator[Unit]:
    """A group unfolds into its present round, unless it has items."""
    for unit in frame.steps.values():
        yield unit
        if unit.inner is not None:
            yield from _rows(unit.inner)


def _step(reasons: Reasons, unit: Unit, now: float) -> reports.StepProgress:
    step, status = unit.step, unit.status
    waiter = None if unit.phase == "grouping" else next(waiters(unit), None)
    wait = waiter.wait if waiter else None
    end = now if unit.ended_at is None else unit.ended_at
    return {
        "id": step.id,
        "name": step.name,
        "type": step.type,
        "group": step.group,
        "status": status,
        "reused": unit.reused,
        "simulated": unit.simulated,
        "started_at": when(unit.started_at),
        "seconds": None if unit.started_at is None else seconds(end - unit.started_at),
        "attempt": len(unit.attempts),
        "round": last_round(unit) if step.repeat and (unit.attempts or unit.inner) else None,
        "loop": _loop(unit.loop, unit.phase == "ended") if unit.loop else None,
        "wait": waits.wait_text(reasons.state, waiter) if waiter else None,
        "until": when(wait.until) if wait and wait.kind == "timer" and not wait.line else None,
        "why": reasons.why(unit) if status in ("failed", "skipped", "stopped") else None,
        "activity": _activity(unit) if status == "running" else None,
    }


def _loop(loop: Loop, over: bool) -> reports.LoopProgress:
    under_way = 0 if over else len(loop.open)
    waiting = sum(item.status == "waiting" for item in loop.open)
    return {
        "total": size(loop),
        "done": len(loop.units) - under_way,
        "failed": len(loop.failed),
        "running": under_way - waiting,
        "waiting": waiting,
    }


def _activity(unit: Unit) -> str | None:
    extras = unit.attempts[-1].extras[-_RECENT:] if unit.attempts else []
    notes = (each for each in reversed(extras) if isinstance(each, ev.Noted) and each.kind == "activity")
    return next((one_line(note.data) for note in notes), None)
