"""The inputs that a recorded run would have had under a changed workflow."""

from __future__ import annotations

import attrs

from whyflow import loading, structs
from whyflow.engine.backtest.findings import Finding
from whyflow.engine.backtest.recording import Recording
from whyflow.expressions import Rendered
from whyflow.failures import Invalid
from whyflow.journal import events as ev
from whyflow.values import HIDDEN, Json, same
from whyflow.words import listing
from whyflow.workflow.definition import Workflow


@structs.frozen
class Inputs:
    """`value` is veiled if parts are hidden. `assumed` is what a finding must add, since it rests on it."""

    value: Json
    assumed: str = ""


def of_run(recording: Recording, workflow: Workflow, reveal: bool) -> Inputs | Finding:
    """An input that wasn't given follows the new default. In a run of 0.1, so does one that is the old."""
    old, given = recording.state.workflow, recording.state.created.inputs
    shown = recording.view.shown.created.inputs
    changed = _changed(old, workflow)
    if not changed:
        return Inputs(ev.veil(given, shown))
    if not reveal and (hidden := _hidden(given, shown, changed)):
        return _unknown(hidden)
    defaulted = recording.state.created.defaulted
    if defaulted is None:
        left_out = [name for name in changed if _follows_default(old, workflow, name, given.get(name))]
    else:
        left_out = [name for name in changed if name in defaulted]
    to_check = {name: given[name] for name in changed if name in given and name not in left_out}
    declared = {name: each for name, each in workflow.inputs.items() if name in changed}
    checked = _checked(recording, attrs.evolve(workflow, inputs=declared), to_check, shown)
    if isinstance(checked, Finding):
        return checked
    true = {name: each for name, each in given.items() if name not in changed} | checked
    moved = [name for name in left_out if name in true and defaulted is None]
    assumed = f"if {listing(moved)} had the default, and wasn't given" if moved else ""
    return Inputs(_veiled(workflow, true, given, shown), assumed)


def of_child(recording: Recording, workflow: Workflow, given: Rendered, reveal: bool) -> Inputs | Finding:
    if not isinstance(given.value, dict) or not isinstance(given.shown, dict):
        return _unknown(["inputs"])
    changed = _changed(recording.state.workflow, workflow)
    if not reveal and (hidden := _hidden(given.value, given.shown, changed)):
        return _unknown(hidden)
    # The child may have hidden what its parent didn't.
    then, seen = recording.state.created.inputs, recording.view.shown.created.inputs
    kept = [name for name in _hidden(then, seen, list(given.value)) if same(then[name], given.value[name])]
    shown = given.shown | {name: seen[name] for name in kept}
    checked = _checked(recording, workflow, given.value, shown)
    if isinstance(checked, Finding):
        return checked
    return Inputs(_veiled(workflow, checked, given.value, shown))


def _changed(old: Workflow, new: Workflow) -> list[str]:
    def terms(workflow: Workflow, name: str) -> Json:
        return workflow.inputs[name].schema | {"description": None} if name in workflow.inputs else None

    return [name for name in old.inputs | new.inputs if not same(terms(old, name), terms(new, name))]


def _follows_default(old: Workflow, new: Workflow, name: str, value: Json) -> bool:
    before, after = (each.inputs[name].schema if name in each.inputs else None for each in (old, new))
    if before is None or "default" not in before or not same(value, before["default"]):
        return False
    return after is None or "default" not in after or not same(value, after["default"])


def _hidden(true: Json, shown: Json, names: list[str]) -> list[str]:
    return [name for name in names if name in true and not same(true[name], shown.get(name))]


def _unknown(hidden: list[str]) -> Finding:
    return Finding(
        "unknown", None, "unknown at its inputs", f"{listing(hidden)} is masked, and its schema has changed"
    )


def _checked(recording: Recording, workflow: Workflow, given: Json, shown: Json) -> dict[str, Json] | Finding:
    try:
        return loading.check_inputs(workflow, given, recording.view.limits)
    except Invalid as invalid:
        masked = _hidden(given, shown, list(given))
        return Finding(
            "refused", None, "would refuse its inputs", "" if masked else invalid.problems[0].message
        )


def _veiled(workflow: Workflow, true: Json, given: Json, shown: Json) -> Json:
    hidden = {name: shown.get(name, HIDDEN) for name in _hidden(given, shown, list(true))}
    hidden |= {name: HIDDEN for name in true if workflow.inputs[name].secret}
    return ev.veil(true, true | hidden if hidden else true)
