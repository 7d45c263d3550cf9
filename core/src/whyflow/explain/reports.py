"""The whole run document."""

from __future__ import annotations

from whyflow import reports
from whyflow.explain import recorded
from whyflow.explain.amending import amend
from whyflow.explain.call_log import calls
from whyflow.explain.definitions import edges
from whyflow.explain.facts import Facts
from whyflow.explain.ledger import effects
from whyflow.explain.lookup import every_step, failed_unit
from whyflow.explain.steps import StepReports, tokens_of
from whyflow.explain.summaries import summary
from whyflow.journal.state import RunState


def report(state: RunState, facts: Facts, *, brief: bool = False) -> reports.RunReport:
    """A `brief` one lists no items, and has `counts` of its effects and calls in place of them."""
    repeats = recorded.Repeats(recorded.RUN_ALLOWANCE)
    steps = StepReports(state, facts, repeats, brief=brief)
    # The type checker wants the optional fields named where a summary is spread.
    document: reports.RunReport = {
        **amend(summary(state, whole=True), facts),  # type: ignore[typeddict-item]
        "file": state.workflow.path,
        "description": state.workflow.description,
        "fired_by": _fired_by(state),
        "tokens": tokens_of(state.events),
        "events": len(state.events),
        "steps": [steps.of(unit) for unit in every_step(state)],
        "output_reads": recorded.reads(state, None, state.ended.reads if state.ended else (), repeats),
        "output_near_misses": (state.ended and state.ended.near_misses) or [],
        "edges": edges(state.workflow),
        "failure_path": _failure_path(state),
    }
    if brief:
        return document | {
            "counts": {
                "effects": len(state.entries),
                "calls": len(state.calls),
                "children": len(state.children),
            }
        }
    return document | {"effects": effects(state), "calls": calls(state)}


def _fired_by(state: RunState) -> reports.FiredBy | None:
    created = state.created
    if created.event is None:
        return None
    run = created.trigger.get("run")
    return {"run": run, "event": created.event, "cut": created.event_cut, "concerns": [run] if run else []}


def _failure_path(state: RunState) -> list[str]:
    if state.failure is None or state.failure.step is None:
        return []
    if (failed := failed_unit(state, state.failure)) is None:
        return []
    around = [failed, *failed.enclosing()]
    units = {step: unit for each in around for step, unit in each.frame.steps.items()}
    wanted, path = {each.step.id for each in around}, []
    for unit in (units[step.id] for step in reversed(state.workflow.steps) if step.id in units):
        if unit.step.id in wanted:
            wanted.update(state.graph.waits_for[unit.step.id])
            path += [unit.step.id] if unit.skip is None else []
    return path[::-1]
