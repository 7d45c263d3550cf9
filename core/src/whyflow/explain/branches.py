"""The branches of a workflow, and which of them a run took."""

from __future__ import annotations

from collections.abc import Iterator

from whyflow import reports
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.workflow.definition import Step, Workflow


def untaken(workflow: Workflow, state: RunState | None) -> list[reports.BranchReport]:
    """In the file's order. Without a run, all of them."""
    return [
        {"step": step.id, "way": way, "text": text}
        for step in workflow.steps
        for way, text in _branches(step)
        if state is None or not any(way in _ways(unit) for unit in state.units_of(step.id))
    ]


def _branches(step: Step) -> Iterator[tuple[str, str]]:
    if step.condition is not None:
        condition = " ".join(step.condition.split())
        yield "runs", f"{step.id} runs, since {condition} is true"
        yield "skipped", f"{step.id} is skipped, since {condition} is false"
    elif step.else_of is not None:
        yield "runs", f"{step.id} runs in place of {step.else_of}"
    if "continue" in (step.on_error, step.on_item_error):
        yield "fails", f"{step.id} fails, and the run goes on"


def _ways(unit: Unit) -> set[str]:
    parts = [unit, *(unit.loop.units if unit.loop else ())]
    ways = {"runs" if each.condition.result else "skipped" for each in parts if each.condition}
    if unit.step.condition is None and unit.started_at is not None and unit.skip is None:
        ways.add("runs")
    return ways | {"fails" for each in parts if each.ending == "failed"}
