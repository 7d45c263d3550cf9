"""The `tests` of a workflow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from whyflow import lazy
from whyflow.configs.shapes import UNKNOWN
from whyflow.items import ITEM_PATTERN
from whyflow.loading import file_schema
from whyflow.loading.inputs import given_shape
from whyflow.loading.references import Place
from whyflow.loading.source import SourceNode
from whyflow.loading.state import LoadState
from whyflow.loading.triggers import check_input_names
from whyflow.workflow.definition import Case, Input

_OF_ITEM = lazy.pattern(rf"\[{ITEM_PATTERN}\]$")


def read_cases(
    context: LoadState, nodes: list[SourceNode], inputs: Mapping[str, Input], scopes: Mapping[str, Place]
) -> tuple[Case, ...]:
    """`scopes` has, by step, what its mock may read."""
    cases: list[Case] = []
    for node in nodes:
        written = node.without(*(key for key, each in node.entries.items() if each.value is None))
        keys = context.source.read(written if node.entries else node, file_schema.CASE, whole="This test")
        if keys is UNKNOWN:
            continue
        _check_steps(context, node, scopes)
        if "inputs" in keys:
            check_input_names(context, node.value["inputs"])
            keys["inputs"] = node.value["inputs"].json(given_shape(inputs))
        cases.append(Case(**{"name": ""} | keys))
    return tuple(cases)


def _check_steps(context: LoadState, case: SourceNode, scopes: Mapping[str, Place]) -> None:
    references = context.references
    failing = [each.label for each in _part(case, "failures").entries.values()]
    failed = [(node, _OF_ITEM.sub("", str(node.spelling or node.value))) for node in failing]
    for node, name in (*_named(_step_names(case)), *failed):
        if isinstance(name, str) and name not in references.positions and name not in scopes:
            context.source.report(
                node, "unknown_step", f"There is no step {name}.", references.step_hint(name)
            )
    mocked = [each.label for each in _part(case, "mocks").entries.values()]
    for node, name in (*_named([*mocked, *_part(_part(case, "expect"), "effects").elements]), *failed):
        if isinstance(name, str) and name in references.group_keys:
            message = f"{name} is a group, which does no work of its own."
            context.source.report(node, "key_misplaced", message, "Name the steps within it.")
    for name, mock in _part(case, "mocks").entries.items():
        if name in scopes:
            references.templates(mock, scopes[name])


def _named(nodes: Iterable[SourceNode]) -> list[tuple[SourceNode, object]]:
    return [(node, node.spelling or node.value) for node in nodes]


def _step_names(case: SourceNode) -> Iterator[SourceNode]:
    expect = _part(case, "expect")
    for by_step in (_part(case, "mocks"), _part(expect, "steps")):
        yield from (node.label for node in by_step.entries.values())
    yield from (*_part(expect, "effects").elements, *_part(expect, "undone").elements)


def _part(node: SourceNode, key: str) -> SourceNode:
    return node.entries.get(key) or node.holding(None)
