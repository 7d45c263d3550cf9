"""Sentences without values, for those who may not see the real ones, and tests for a call's body."""

from __future__ import annotations

from whyflow import reports
from whyflow.items import of_path

_WAITS = {
    "approval": "waits for approval",
    "question": "waits for an answer",
    "in_doubt": "has a write that may or may not have arrived",
    "event": "waits for an event",
    "child": "waits for a child run",
    "undo": "has an undo that needs a person",
    "held": "is held until someone resumes or cancels it",
    "interrupted": "waits for someone to resume it",
}


def run_why(run: reports.Summary) -> str | None:
    if (failure := run["failure"]) is not None:
        return f"{failure['step']}: {failure['title']}." if failure["step"] else f"{failure['title']}."
    # A side of a comparison has neither of these.
    if run.get("held") is not None:
        return f"It {_WAITS['held']}."
    if waits := run.get("waiting"):
        return wait(waits[0]) if waits[0]["run"] == run["id"] else "A child run needs a person."
    return "It waits for its turn, or for a worker." if run["status"] == "queued" else None


def wait(wait: reports.WaitReport) -> str:
    return f"{wait['step'] or 'It'} {_WAITS.get(wait.get('kind', 'in_doubt'), 'waits for a time')}."


def step_why(step: reports.StepReport) -> str:
    if step["failure"] is not None:
        return f"{step['id']} failed: {step['failure']['title']}."
    if step["skip"] is not None:
        return f"{step['id']} was skipped: {step['skip']['reason'].replace('_', ' ')}."
    return f"{step['id']}: {step['status'].replace('_', ' ')}."


def headline(why: reports.WhyReport) -> str:
    return f"{why['step'] or 'The run'}: {why['status'].replace('_', ' ')}."


def event(entry: reports.EventReport) -> str:
    what = entry["status"] or entry["run_status"] or entry["type"].removeprefix("run_").removeprefix("step_")
    item = "" if entry["item"] is None else f" item {of_path(entry['item_path'])}"
    return f"{entry['step'] or 'The run'}{item}: {what.replace('_', ' ')}."


def is_failed_call(entry: reports.EventReport) -> bool:
    return entry["type"] == "call_logged" and entry["level"] != "info"


def failed_call(entry: reports.EventReport) -> str:
    return f"A call of {entry['step']} failed."


def was_answered(call: reports.CallReport) -> bool:
    """The reason for a failure quotes the answer, unless there can't have been one."""
    return call["failure"] not in (None, "arguments_invalid", "timeout", "interrupted")


def call(call: reports.CallReport) -> str:
    return f"The call {'failed' if call['sent'] else 'was not sent'} ({call['failure']})."


def is_inner(effect: reports.EffectReport) -> bool:
    """A write within a step, such as an agent's call. What it sent and got are not the step's values."""
    return bool(effect.get("operation"))


def is_inner_and_settled(effect: reports.EffectReport) -> bool:
    """Whoever settles a write in doubt has to see what was sent."""
    return is_inner(effect) and effect["state"] != "in_doubt"


def is_inner_and_failed(effect: reports.EffectReport) -> bool:
    return is_inner(effect) and effect["state"] == "failed"


def failed_write(effect: reports.EffectReport) -> str:
    return f"The write of {effect['step']} to {effect['connector']} failed."
