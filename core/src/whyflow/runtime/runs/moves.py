"""Recording what `decide` gives, up to the first move that needs a plugin."""

from __future__ import annotations

from collections.abc import Container
from functools import partial
from typing import TYPE_CHECKING

from whyflow import lazy
from whyflow.failures import Failure, FailureRecord
from whyflow.items import Item
from whyflow.journal import events as ev
from whyflow.journal.decide import Launch, decide
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.runtime.attempts import execution
from whyflow.runtime.attempts.preparation import Preparation
from whyflow.runtime.runs import explainers
from whyflow.runtime.runs.errands import Errand
from whyflow.runtime.runs.explainers import Wording
from whyflow.runtime.runs.writer import Writer

if TYPE_CHECKING:
    from whyflow.runtime.effects import admission
else:
    admission = lazy.module("whyflow.runtime.effects.admission")

MOST_PENDING = 2000
"""So many events are committed before any more are decided."""


def make_moves(
    writer: Writer, busy: Container[Unit | None], wordings: dict[Unit | None, Wording], has_room: bool
) -> Errand | None:
    """Under the lock. Gives the errand that the next move waits for, if that is why it stops.

    The units that are `busy` have an errand already. `wordings` has the explainers' unused answers.
    """
    registry, now, lead = writer.host.registry, writer.now(), writer.host.steadiness.lead()
    may_start = has_room and not writer.leaving
    while len(writer.pending) <= MOST_PENDING:
        move = decide(writer.view, now, may_start=may_start, busy=busy, lead=lead)
        if move is None:
            break
        if isinstance(move, Launch):
            return Preparation(writer, move.unit) if move.unit.wait is None else _look(writer, move.unit)
        if type(move) is ev.StepStarted and move.condition is None:
            writer.record(move)  # It has nothing to word or to mask.
            continue
        if type(move) is ev.StepEnded and move.failure is None:
            _record(writer, move)
            continue
        if type(move) is ev.StepReused and move.item is None:
            move = _unless_undone(writer, move)
        if not explainers.needs_asking(registry, move):
            _record(writer, move)
            continue
        step = getattr(move, "step", None)
        unit = _mover(writer.state, step, getattr(move, "item", None)) if step else None
        if unit in busy:
            break  # A group's timeout falls due again and again while its words are being asked for.
        # The run may change while the explainers are asked, so the move is then decided anew.
        if (wording := wordings.pop(unit, None)) is None or not wording.is_about(move):
            return Wording(registry, unit, move, partial(wordings.__setitem__, unit))
        _record(writer, explainers.worded(move, registry, wording.words))
    return None


def _look(writer: Writer, unit: Unit) -> Errand:
    from whyflow.runtime.effects.looking import Look

    return Look(writer, unit, writer.host.registry.node_types[unit.step.type])


def _mover(state: RunState, step: str, item: Item) -> Unit:
    """The unit whose move an event is. An item's first event is its loop's."""
    return state.find(step, item) or state.locate(step, item)[0]


def _record(writer: Writer, event: ev.Event) -> None:
    state, masks = writer.state, writer.state.workflow.masks
    if type(event) is ev.StepEnded and event.status == "stopped":
        _leave_line(writer, state.unit(event.step, event.item))
    # An undo is no step of the file. What it records here has been masked before.
    writer.record(event, masks.get(getattr(event, "step", None)) if masks else None)
    if state.entries and type(event) is ev.StepEnded:
        execution.close_own_entry(writer, state.unit(event.step, event.item))


def _leave_line(writer: Writer, unit: Unit) -> None:
    if unit.wait is not None and unit.wait.line is not None:
        from whyflow.runtime.sharing.permits import leave_line

        leave_line(writer, unit, unit.wait.line)


def _unless_undone(writer: Writer, reuse: ev.StepReused) -> ev.Event:
    if not writer.state.keeps_work:
        return reuse
    try:
        admission.check_reuse(
            writer, writer.state.unit(reuse.step, None), writer.other_members(recheck=False)
        )
    except Failure as failure:
        return ev.StepEnded(reuse.at, reuse.step, None, "failed", FailureRecord.of(failure, reuse.step, None))
    return reuse
