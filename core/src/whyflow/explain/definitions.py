"""A workflow as a page shows it, and what changed between two versions."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping
from pathlib import PurePath

import attrs

from whyflow import reports
from whyflow.explain.differences import differences
from whyflow.explain.excerpts import step_line
from whyflow.journal.codec import workflow_to_json
from whyflow.values import Json, same
from whyflow.words import listing
from whyflow.workflow.definition import Input, Step, Workflow
from whyflow.workflow.graph import graph_of

_KEYS = (
    "name", "description", "project", "inputs", "connections", "output", "timeout", "concurrency", "triggers",
    "tests", "concurrency_key", "runs_on",
)  # fmt: skip
_DERIVED = frozenset(
    {"id", "config", "per_item", "gate", "is_group", "callbacks", "reads", "reads_status", "places"}
)
_AS_WRITTEN = {"condition": "if", "final": "finally"}


def describe_workflow(workflow: Workflow) -> reports.DefinitionReport:
    return {
        "name": workflow.name,
        "description": workflow.description,
        "project": workflow.project,
        "file": workflow.path,
        "timeout": workflow.timeout,
        "concurrency": workflow.concurrency,
        "concurrency_key": workflow.concurrency_key,
        "runs_on": list(workflow.runs_on),
        "inputs": [_input(name, declared) for name, declared in workflow.inputs.items()],
        "steps": [_step(workflow, step) for step in workflow.steps],
        "edges": edges(workflow),
        "triggers": [
            {
                "kind": each.kind,
                "config": each.config,
                "if": each.condition,
                "key": each.key,
                "inputs": each.inputs,
            }
            for each in workflow.triggers
        ],
        "connections": [{"name": name, "type": each.type} for name, each in workflow.connections.items()],
        "secrets": list(workflow.secrets),
        "tests": [case.name for case in workflow.tests],
        "files": list(workflow.files),
        "children": list(workflow.children),
    }


def _input(name: str, declared: Input) -> reports.InputDefinition:
    schema = declared.schema if isinstance(declared.schema, dict) else {}
    shown = {key: value for key, value in schema.items() if key != "default" or not declared.secret}
    return {
        "name": name,
        "schema": shown,
        "required": "default" not in schema,
        "secret": declared.secret,
        "default": shown.get("default"),
        "description": schema.get("description", ""),
    }


def _step(workflow: Workflow, step: Step) -> reports.StepDefinition:
    return {
        "id": step.id,
        "name": step.name,
        "type": step.type,
        "group": step.group,
        "line": step_line(step),
        "final": step.final,
        "gate": step.gate,
        "waits_for": list(graph_of(workflow).waits_for[step.id]),
        "reads": list(step.reads),
        "if": step.condition,
        "else_of": step.else_of,
        "for_each": step.for_each,
        "parallel": step.parallel,
        "repeat": attrs.asdict(step.repeat) if step.repeat else None,
    }


def edges(workflow: Workflow) -> list[reports.EdgeReport]:
    graph = graph_of(workflow)
    last = [step.id for step in workflow.inside[None] if not step.final and not graph.followers[step.id]]
    found: list[reports.EdgeReport] = []
    for step in workflow.steps:
        above = graph.waits_for[step.id]
        kinds = dict.fromkeys(step.reads, "reads") | {
            other: _edge_kind(workflow, step, other) for other in above
        }
        if step.final and step.group is None and not above:
            kinds |= dict.fromkeys(last, "finally")
        read = set(step.reads)
        found += [
            {"from": other, "to": step.id, "kind": kind, "data": other in read}
            for other, kind in kinds.items()
        ]
    return found


def _edge_kind(workflow: Workflow, step: Step, other: str) -> str:
    if other == step.else_of:
        return "else"
    if other in graph_of(workflow).gates:
        return "gate"
    return "needs" if other in (step.needs or ()) else "after"


def version_changes(
    a: Workflow, b: Workflow, held: list[reports.ChangedText] | None = None
) -> reports.ChangesReport:
    """What `b` changes in `a`. `held` are the changes in their project's files, if those were looked up."""
    old, new = workflow_to_json(a), workflow_to_json(b)
    old_steps, new_steps = ({step["id"]: step for step in each["steps"]} for each in (old, new))
    kept = [step for step in new_steps if step in old_steps]
    fields = {step: _changed_fields(old_steps[step], new_steps[step]) for step in kept}
    changes: reports.ChangesReport = {
        "same": False,
        "added": [step for step in new_steps if step not in old_steps],
        "removed": [step for step in old_steps if step not in new_steps],
        "changed": [{"id": step, "fields": names} for step, names in fields.items() if names],
        "reordered": kept != [step for step in old_steps if step in new_steps],
        "keys": [key for key in _KEYS if not same(old.get(key), new.get(key))],
        "files": _changed_texts(dict(_files(a)), dict(_files(b))),
        "children": _changed_texts(dict(_children(a)), dict(_children(b))),
        "diff": text_diff(a.text, b.text, f"{a.name}.yaml"),
        "sentences": [],
    }
    if held is not None:
        changes |= {"files": held, "children": []}
    sentences = [*_sentences(changes), *_surroundings(a, b, files_are_told=held is not None)]
    if changes["diff"] and not sentences:
        sentences = ["Only comments or layout changed."]
    return changes | {"same": not sentences, "sentences": sentences}


def _surroundings(a: Workflow, b: Workflow, files_are_told: bool) -> Iterator[str]:
    if names := [name for name in a.vars | b.vars if not same(a.vars.get(name), b.vars.get(name))]:
        yield f"The {'var' if len(names) == 1 else 'vars'} {listing(names, most=6)} changed."
    old, new = (PurePath(each.path).parent for each in (a, b))
    if a.holds_files != b.holds_files:
        yield "It now holds its project's files." if b.holds_files else "It now runs in place."
    elif old != new:
        yield f"It moved from {old} to {new}."
    trees = {each.within.tree for each in (a, b) if each.within and each.within.tree}
    if len(trees) > 1 and not files_are_told:
        yield "The project's files changed."


def _changed_fields(a: dict[str, Json], b: dict[str, Json]) -> list[str]:
    names = [
        _AS_WRITTEN.get(key, key) for key in a | b if key not in _DERIVED and not same(a.get(key), b.get(key))
    ]
    if a["type"] != b["type"]:
        return names
    found, _ = differences(a.get("config"), b.get("config"))
    return names + [b["type"] + ("." if each.path[:1] not in ("", "[") else "") + each.path for each in found]


def _children(workflow: Workflow, under: str = "") -> Iterator[tuple[str, str]]:
    for path, child in workflow.children.items():
        yield under + path, child.text
        yield from _children(child, f"{under}{path} › ")


def _files(workflow: Workflow, under: str = "") -> Iterator[tuple[str, str]]:
    yield from workflow.within.files.items() if workflow.within and not under else ()
    yield from ((under + path, text) for path, text in workflow.files.items())
    for path, child in workflow.children.items():
        yield from _files(child, f"{under}{path} › ")


def _changed_texts(a: Mapping[str, str], b: Mapping[str, str]) -> list[reports.ChangedText]:
    return [
        {
            "path": path,
            "change": "added" if path not in a else "removed" if path not in b else "changed",
            "diff": text_diff(a.get(path, ""), b.get(path, ""), path),
        }
        for path in {**a, **b}
        if a.get(path) != b.get(path)
    ]


def text_diff(a: str, b: str, name: str) -> str:
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (a, b))
    lines = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _sentences(changes: reports.ChangesReport) -> Iterator[str]:
    for change in ("added", "removed"):
        if steps := changes[change]:
            noun, verb = ("step", "was") if len(steps) == 1 else ("steps", "were")
            yield f"The {noun} {listing(steps)} {verb} {change}."
    for step in changes["changed"]:
        yield f"In {step['id']}, {listing(step['fields'], most=6)} changed."
    if changes["reordered"]:
        yield "The order of the steps changed."
    if changes["keys"]:
        yield f"The workflow's {listing(changes['keys'])} changed."
    for texts, noun in ((changes["files"], "file"), (changes["children"], "child workflow")):
        yield from (f"The {noun} {each['path']} was {each['change']}." for each in texts)
