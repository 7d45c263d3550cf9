"""What expressions see of a run."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import attrs

from whyflow.expressions import GROUP_KEYS, Scope, Unavailable
from whyflow.items import Item, in_round
from whyflow.journal import gates
from whyflow.journal.footprint import Footprint
from whyflow.journal.state import RunState
from whyflow.journal.undos import Undo
from whyflow.journal.units import Frame, Unit, failure_value
from whyflow.settings import Limits
from whyflow.times import time_text
from whyflow.values import HIDDEN, Json, Keys, dig

# The keys of `run` that give the same in a run and in its reruns, and in its retries.
SAME_IN_RERUNS = frozenset({"workflow", "mode", "scheduled_for", "date"})
SAME_IN_RETRIES = SAME_IN_RERUNS | {"root_id"}


class View:
    """A run's true state, beside the state that people see. They are one until something is hidden.

    A `lean` one forgets old rounds and events. From then on a `spare` is folded too, to become the shown one.
    """

    def __init__(self, state: RunState, limits: Limits) -> None:
        self.state = state
        self.shown = state
        self.limits = limits
        self.footprint = Footprint()
        self.lean = False
        self.undoes = True  # False in a backtest, whose run makes no writes.
        self.spare: RunState | None = None

    def scope(
        self,
        step: str | None,
        item: Item = None,
        *,
        with_output: bool = False,
        secret: Callable[[str], str] | None = None,
    ) -> Scope:
        """The scope of a step or item, or without a step that of the workflow's `output`."""
        scope, unit = _scope(self.state, step, item, with_output)
        scope.secret, scope.max_size = secret, self.limits.value_size
        if self.shown is not self.state:
            twin = scope.shown = _scope(self.shown, step, item, with_output)[0]
            twin.secret, twin.max_size = secret, scope.max_size
        if unit is not None and unit.step.gate:
            for each in filter(None, (scope, scope.shown)):
                _fit_for_gate(each, unit)
        return scope


def _scope(state: RunState, step: str | None, item: Item, with_output: bool) -> tuple[Scope, Unit | None]:
    """With the whole step. `with_output` is for the end of a round, where a group reads its own steps."""
    roots = {"inputs": state.created.inputs, "run": run_value(state), **state.workflow.fixed_roots}
    if step is None:
        return Scope(roots, state.steps.get, None, True), None
    whole, index = state.locate(step, item)
    if whole.undo is not None:
        return _scope_of_undo(state, whole.undo), whole
    unit: Unit | None = whole
    frame, lenient = whole.frame, whole.step.final
    if frame.owner is not None:
        roots |= frame.roots()
    if index is not None and (loop := whole.loop) is not None:
        roots["item"], roots["index"] = dig(loop.items, (index,)), index
        unit = loop.units[index] if index < len(loop.units) else None
    if whole.step.repeat is not None:
        roots["previous"] = unit and unit.previous
    if with_output:
        roots["output"] = unit and unit.output
        if unit is not None and unit.inner is not None:
            frame, lenient = unit.inner, True
    scope = Scope(roots, frame.find, None, lenient)
    if frame.owner is not None:
        scope.group = frame.roots
    return scope, whole


def _scope_of_undo(state: RunState, undo: Undo) -> Scope:
    """That of its step as it made the write, whose result is the step's output, however the step ended."""
    owner = undo.owner
    scope = _scope(state, owner.step.id, owner.item, False)[0]
    made = attrs.evolve(owner, phase="ended", ending="succeeded", output=undo.result, loop=None)
    scope.roots = roots = {**scope.roots, "output": made.output}
    if owner.step.repeat is not None and undo.entry is not None:
        number = undo.entry.attempt.round
        roots["previous"] = owner.rounds[number - 2].output if number > 1 else None
    scope.step, scope.lenient = lambda id: made if id == owner.step.id else owner.frame.find(id), False
    return scope


def _fit_for_gate(scope: Scope, gate: Unit) -> None:
    """A missing output never reads as null here, not even under `finally`: that could waive the gate."""
    scope.lenient, scope.stand_in = False, partial(gates.stand_in, gate)
    if gate.loop is not None and gate.loop.unavailable is not None:
        scope.roots = {**scope.roots, "item": Unavailable(gate.loop.unavailable)}


def run_value(state: RunState) -> Json:
    """The root `run`."""
    if state.run_value is None:
        created = state.created
        state.run_value = {
            "id": created.id,
            "root_id": created.root_id,
            "workflow": created.workflow,
            "version": created.version,
            "mode": created.mode,
            "started_at": time_text(created.at),
            "date": created.day,
            "trigger": created.trigger["kind"],
            "scheduled_for": None if created.scheduled_for is None else time_text(created.scheduled_for),
            "last_success": created.last_success,
        }
    if outcome := state.body or state.ended:
        return state.run_value | {"status": outcome.status, "failure": failure_value(outcome.failure)}
    return state.run_value


def look_up(state: RunState, unit: Unit | None, path: Keys, round: int = 1) -> Json:
    """The value that a recorded read saw. `round` counts from 1, and matters to `previous` and `output`."""
    root, rest = path[0], path[1:]
    if root == "secrets" or path[:2] == ("run", "callbacks"):
        return HIDDEN
    if (
        unit is not None
        and unit.undo is not None
        and path[:3] == ("steps", unit.undo.owner.step.id, "output")
    ):
        return dig(unit.undo.result, path[3:])
    if root == "steps":
        frame = frame_of(state, unit, round)
        if len(rest) > 1 and rest[1] in GROUP_KEYS:
            return dig(frame.roots(str(rest[0])), rest[1:])
        if (step := frame.find(str(rest[0]))) is None:
            return None
        fields = {"output": step.output, "status": step.status, "failure": step.failure_value}
        return dig(fields | {"failed_items": step.failed_items, "artifacts": step.artifacts}, rest[1:])
    if unit is not None and unit.step.repeat is not None and root in ("previous", "output"):
        index = round - (2 if root == "previous" else 1)
        return dig(unit.rounds[index].output, rest) if 0 <= index < len(unit.rounds) else None
    step_id, item = (None, None) if unit is None else (unit.step.id, unit.item)
    return dig(_scope(state, step_id, item, False)[0].roots, path)


def frame_of(state: RunState, unit: Unit | None, round: int = 1) -> Frame:
    """The steps nearest to a unit. For a group these are its own, in that round."""
    if unit is None:
        return state.top
    if unit.inner is None or unit.step.repeat is None:
        return unit.inner or unit.frame
    return state.frames[unit.step.id].get(in_round(unit.item, round), unit.inner)
