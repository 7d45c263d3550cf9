"""Which steps an approval keeps from running.

A gate is open only if it was approved, or waived by its own `if` or `else_of`. Any other end closes it.
It guards steps of its own list. A group that doesn't handle its refusal is a gate in the list around it.
"""

from __future__ import annotations

from collections.abc import Iterator

from whyflow import expressions
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.workflow.definition import Step

_WAIVED = ("condition_false", "alternative_ran")


def note_end(state: RunState, unit: Unit) -> None:
    """Part of the fold: a step has ended."""
    frame = unit.frame
    if unit.step.id in state.graph.gates and (not is_open(unit) or closed_within(state, unit)):
        frame.closed_gates[unit] = state.graph.downstream(unit.step.id)
        _let_join(state, unit, [each for each in frame.steps.values() if _is_branch_that_ran(each)])
    elif frame.closed_gates and _is_branch_that_ran(unit):
        for gate in frame.closed_gates:
            _let_join(state, gate, [unit])


def is_open(gate: Unit) -> bool:
    parts = [gate, *(gate.loop.units if gate.loop else ())]
    return all(each.skip.reason in _WAIVED if each.skip else each.ending == "succeeded" for each in parts)


def closed_within(state: RunState, group: Unit) -> Unit | None:
    """A gate in the last round of a group, or of an item, that would hold back a plain step at its end."""
    frames = (each.inner for each in (group.loop.units if group.loop else [group]))
    for gate in (gate for frame in frames if frame for gate in frame.closed_gates):
        ran = [each for each in gate.frame.steps.values() if _is_branch_that_ran(each)]
        if not (gate.step.handles_failure or _other_branches(state, gate, ran)):
            return gate
    return None


def _in_branch_not_taken(gate: Unit) -> bool:
    """Nobody said no and nothing failed: the work that it was to approve is not being done."""
    skip, step = gate.skip, gate.step
    if skip is None or skip.by_failure:
        return False
    return skip.reason == "not_approved" or skip.step in (*(step.needs or ()), step.else_of)


def _is_branch_that_ran(unit: Unit) -> bool:
    return unit.ending == "succeeded" and (unit.step.needs is not None or unit.step.else_of is not None)


def _other_branches(state: RunState, gate: Unit, branches: list[Unit]) -> set[str]:
    if not branches or not _in_branch_not_taken(gate):
        return set()
    return {each.step.id for each in branches} - state.graph.upstream(gate.step.id)


def _let_join(state: RunState, gate: Unit, branches: list[Unit]) -> None:
    gate.frame.closed_gates[gate] -= state.graph.downstream(*_other_branches(state, gate, branches))


def skip_for(unit: Unit) -> ev.Skip | None:
    """Why a closed gate keeps this step from running. A refusal counts before a branch not taken."""
    step = unit.step
    skips = (
        ev.Skip("not_approved", gate.step.id, by_failure=not _in_branch_not_taken(gate))
        for gate, guarded in unit.frame.closed_gates.items()
        if step.id in guarded and not _tests_status(step, gate) and not _is_other_branch(unit, gate)
    )
    return max(skips, key=lambda skip: skip.by_failure, default=None)


def _tests_status(step: Step, gate: Unit) -> bool:
    if gate.step.is_group and gate.ending == "succeeded":
        return False  # That status says nothing of the approval within.
    references = expressions.parse_bare(step.condition).references if step.condition else ()
    return any(each.keys == ("steps", gate.step.id, "status") for each in references)


def _is_other_branch(unit: Unit, gate: Unit) -> bool:
    """Whether it is the alternative to the very step whose skip led to the gate's."""
    if unit.step.else_of is None or not _in_branch_not_taken(gate):
        return False
    cause = gate
    while cause.skip is not None and cause.skip.reason not in _WAIVED:
        cause = cause.beside(cause.skip.step or "")
    return cause.step.id in _alternatives(unit)


def _alternatives(unit: Unit) -> Iterator[str]:
    while unit.step.else_of is not None:
        yield unit.step.else_of
        unit = unit.beside(unit.step.else_of)


def stand_in(unit: Unit, missing: str) -> str | None:
    """What a gate shows for the output of a step that has none. None if it can't go on without it.

    Skipping the gate would leave nobody asked. After a failure it is skipped, and so stays closed.
    """
    step, status = unit.step, unit.beside(missing).status
    if not step.gate or (status != "skipped" and not step.final):
        return None
    fate = {"skipped": "was skipped", "failed": "failed"}.get(status, "did not finish")
    return f"(not available: {missing} {fate})"
