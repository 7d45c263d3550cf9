"""What an engine gives besides reports, as JSON and back, for a caller in another process."""

from __future__ import annotations

import attrs

from whyflow.engine.lookup import Run
from whyflow.failures import Invalid, NotFound, Problem, Refused
from whyflow.journal import codec
from whyflow.journal.artifact_values import file_inputs
from whyflow.jsontext import from_stored, to_stored
from whyflow.loading.input_files import take_files
from whyflow.runtime.workers.stalls import Stall
from whyflow.settings import Limits
from whyflow.values import Json
from whyflow.workflow.definition import Input, Workflow

# One line of ASCII, in which exact numbers and undecodable text stay what they are.
encode, decode = to_stored, from_stored
workflow_to_json = codec.workflow_to_json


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


def left(run: Run) -> Run:
    """A run as it is given when its follower has been stopped."""
    return run if run.ended else attrs.evolve(run, stall=Stall("stopped", run.id))


def workflow_from_json(data: Json) -> Workflow:
    try:
        return codec.workflow_from_json(data)
    except Exception:
        hint = "Use the same release of whyflow as the server."
        raise Refused("The workflow that was sent can't be read.", hint, code="invalid") from None


def outline_to_json(workflow: Workflow, limits: Limits) -> dict[str, Json]:
    """As much of a workflow as it takes to read its inputs from a command line."""
    inputs = {name: attrs.asdict(each, recurse=False) for name, each in workflow.inputs.items()}
    return {"name": workflow.name, "inputs": inputs, "artifact_size": limits.artifact_size}


def outline_from_json(data: dict[str, Json]) -> Workflow:
    """A `format: path` input becomes plain text, since it names a place on the other machine."""
    inputs = {name: Input(**each) for name, each in data["inputs"].items()}
    paths = {
        name: attrs.evolve(each, schema={"type": "string"})
        for name, each in inputs.items()
        if each.schema.get("format") == "path"
    }
    return Workflow(data["name"], "", "", (), inputs=inputs | paths)


def check_files(workflow: Workflow, inputs: dict[str, Json], outline: dict[str, Json] | None) -> None:
    """Raises `Invalid` for local files that a start would refuse, before any is sent."""
    limits = Limits(artifact_size=outline["artifact_size"]) if outline else Limits()
    given = (name for name in file_inputs(workflow) if name in inputs)
    if problems := [
        p for name in given for p in take_files(name, workflow.inputs[name], inputs[name], limits, {})
    ]:
        raise Invalid(problems)
