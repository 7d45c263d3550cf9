"""A project's `vars` in the parts of a file that are never rendered. They are filled in as it is loaded."""

from __future__ import annotations

from collections.abc import Mapping

from whyflow.expressions import ExpressionError, Scope, compile_template, expressions_in, render
from whyflow.failures import Failure
from whyflow.loading.source import SourceNode
from whyflow.values import Json

# What stands under these is an expression or a template of the run, and reads `vars` like any other root.
_OF_THE_RUN = frozenset({"steps", "finally", "defaults", "output", "tests"})
_EXPRESSIONS = frozenset({"if", "key"})


def fill_top(root: SourceNode, variables: Mapping[str, Json]) -> None:
    """Fill in all that isn't part of the run, such as `timeout`, triggers and the defaults of inputs."""
    for key, node in root.entries.items():
        if key == "triggers":
            for trigger in node.elements:
                fill(trigger.without(*_EXPRESSIONS), variables)
        elif key not in _OF_THE_RUN and not key.startswith("x-"):
            fill(node.without("key") if key == "concurrency" and node.entries else node, variables)


def fill(node: SourceNode, variables: Mapping[str, Json]) -> None:
    """Replace each text whose templates read only `vars`. A faulty one is left for the usual checks."""
    for text in list(node.texts()) if variables else ():
        if isinstance(text.value, str) and _reads_only_vars(text.value):
            try:
                value = render(compile_template(text.value), Scope({"vars": variables})).value
            except Failure:
                continue
            text.value, text.spelling = _node(value, text).value, ""


def _reads_only_vars(text: str) -> bool:
    try:
        found = [expression for _, expression in expressions_in(text)] if "vars" in text else []
    except ExpressionError:
        return False
    roots = {each.keys[:1] for expression in found for each in expression.references}
    return roots == {("vars",)} and all(each.inner_roots <= {"vars"} for each in found)


def _node(value: Json, at: SourceNode) -> SourceNode:
    if isinstance(value, dict):
        return at.holding({key: _node(each, at) for key, each in value.items()})
    return at.holding([_node(each, at) for each in value] if isinstance(value, list) else value)
