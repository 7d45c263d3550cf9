"""What an engine gives besides reports, as JSON and back, for a caller in another process."""

from __future__ import annotations

import attrs

from whyflow.engine.lookup import Run
from whyflow.failures import Invalid, NotFound, Problem, Refused
from whyflow.runtime.workers.stalls import Stall
from whyflow.values import Json


def refusal_to_json(refused: Refused) -> dict[str, Json]:
    problems = refused.problems if isinstance(refused, Invalid) else ()
    return {
        "code": refused.code,
        "message": refused.message,
        "hint": refused.hint,
        "problems": [attrs.asdict(each) for each in problems],
        "actions": refused.actions,
        "concerns": None if refused.concerns is None else list(refused.concerns),
    }


def refusal_from_json(data: dict[str, Json]) -> Refused:
    if data["problems"]:
        return Invalid([Problem(**each) for each in data["problems"]])
    kind = NotFound if data["code"] == NotFound.code else Refused
    details = {name: data[name] for name in ("code", "actions", "concerns")}
    return kind(data["message"], data["hint"], **details)


def run_to_json(run: Run) -> dict[str, Json]:
    stall = run.stall and attrs.asdict(run.stall)
    return {"summary": run.summary, "stall": stall, "output_hidden": run.output_hidden}


def run_from_json(data: dict[str, Json]) -> Run:
    summary, stall = data["summary"], data["stall"] and Stall(**data["stall"])
    return Run(summary["id"], summary["status"], summary, stall, bool(data["output_hidden"]))
