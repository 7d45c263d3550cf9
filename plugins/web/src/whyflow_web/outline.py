"""Run and step documents without their bulk, so that a page opens quickly however large the run."""

from __future__ import annotations

from typing import cast

from whyflow import Json, reports

PAGE = 100

_SHORT = 40
_BULK = frozenset({"received", "output", "changes", "value", "items", "effects", "calls", "notes"})
_BULK |= {"attempts", "polls", "decisions", "children", "waiting", "artifacts", "steps"}


def run_outline(run: reports.RunReport) -> reports.RunReport:
    """From a brief report. The lists that still grow with a loop are cut."""
    return run | {
        "output_reads": [],
        "steps": [_graph_step(step) for step in run["steps"]],
        "children": run["children"][:PAGE],
        "child_runs": run["child_runs"][:PAGE],
        "waiting": run["waiting"][:PAGE],
        "in_doubt": run["in_doubt"][:PAGE],
    }


def _graph_step(step: reports.StepReport) -> reports.StepReport:
    light = {name: value for name, value in step.items() if name not in _BULK}
    light["attempt_count"] = len(step["attempts"])
    light["round_count"] = max([len(step["polls"]), *(each["round"] or 0 for each in step["steps"])])
    light["reads"] = [each | {"value": _glimpse(each["value"])} for each in step["reads"]]
    return cast("reports.StepReport", light)


def _glimpse(value: Json) -> Json:
    if isinstance(value, list | dict):
        noun = "item" if isinstance(value, list) else "field"
        return f"{len(value):,} {noun}{'' if len(value) == 1 else 's'}"
    return f"{value[:_SHORT]}…" if isinstance(value, str) and len(value) > _SHORT else value


def step_outline(step: reports.StepReport) -> reports.StepReport:
    """From a brief report. What a loop's items did is shown with each item."""
    return (
        step
        if step["loop"] is None
        else step | {"notes": [], "children": step["children"][:PAGE], "artifacts": step["artifacts"][:PAGE]}
    )
