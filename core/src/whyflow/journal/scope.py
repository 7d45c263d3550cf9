"""What expressions see of a run."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from whyflow.expressions import Scope, Unavailable
from whyflow.journal import gates
from whyflow.journal.footprint import Footprint
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit, failure_value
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
        self.spare: RunState | None = None

    def scope(
        self,
        step: str | None,
        item: int | None = None,
        *,
        with_output: bool = False,
        secret: Callable[[str], str] | None = None,
    ) -> Scope:
        """The scope of a step or item, or without a step that of the workflow's `output`."""
        state, shown, size = self.state, self.shown, self.limits.value_size
        lenient, twin = step is None or state.steps[step].step.final, None
        if shown is not state:
            twin = Scope(_roots(shown, step, item, with_output), shown.steps.get, secret, lenient, None, size)
        scope = Scope(_roots(state, step, item, with_output), state.steps.get, secret, lenient, twin, size)
        if step is not None and state.steps[step].step.gate:
            for each in filter(None, (scope, twin)):
                _fit_for_gate(each, state, state.steps[step])
        return scope


def _fit_for_gate(scope: Scope, state: RunState, gate: Unit) -> None:
    """A missing output never reads as null here, not even under `finally`: that could waive the gate."""
    scope.lenient, scope.stand_in = False, partial(gates.stand_in, state, gate.step)
    if gate.loop is not None and gate.loop.unavailable is not None:
        scope.roots = {**scope.roots, "item": Unavailable(gate.loop.unavailable)}


def _roots(state: RunState, step: str | None, item: int | None, with_output: bool) -> dict[str, Json]:
    roots = {"inputs": state.created.inputs, "run": run_value(state), **state.workflow.fixed_roots}
    if step is None:
        return roots
    unit: Unit | None = state.steps[step]
    if item is not None and unit is not None and (loop := unit.loop) is not None:
        roots["item"], roots["index"] = dig(loop.items, (item,)), item
        unit = loop.units[item] if item < len(loop.units) else None
    if state.steps[step].step.repeat is not None:
        roots["previous"] = unit and unit.previous
    if with_output:
        roots["output"] = unit and unit.output
    return roots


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
    if root == "secrets":
        return HIDDEN
    if root == "steps":
        step = state.steps[str(rest[0])]
        fields = {"output": step.output, "status": step.status, "failure": step.failure_value}
        return dig(fields | {"failed_items": step.failed_items, "artifacts": step.artifacts}, rest[1:])
    if unit is not None and root in ("previous", "output"):
        index = round - (2 if root == "previous" else 1)
        return dig(unit.rounds[index].output, rest) if 0 <= index < len(unit.rounds) else None
    step_id, item = (None, None) if unit is None else (unit.step.id, unit.item)
    return dig(_roots(state, step_id, item, False), path)
