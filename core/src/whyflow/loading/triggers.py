"""The `triggers` of a workflow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from whyflow import lazy
from whyflow.configs.records import Record
from whyflow.configs.shapes import ANY, MapOf
from whyflow.contracts.services import Trigger
from whyflow.loading import file_schema
from whyflow.loading.inputs import given_shape
from whyflow.loading.plugins import ConfigCheck, config_shape
from whyflow.loading.references import Place
from whyflow.loading.source import SourceNode
from whyflow.loading.state import LoadState
from whyflow.values import Json, to_text
from whyflow.words import listing, nearest
from whyflow.workflow.definition import Input, TriggerDefinition

if TYPE_CHECKING:
    from whyflow import schemas
else:
    schemas = lazy.module("whyflow.schemas")

_EVENT = Place(frozenset({"event"}))
_SECRETS = Place(frozenset({"secrets"}))


def read_triggers(
    context: LoadState, nodes: list[SourceNode], inputs: Mapping[str, Input]
) -> tuple[TriggerDefinition, ...]:
    return tuple(trigger for node in nodes if (trigger := _trigger(context, node, inputs)))


def _trigger(context: LoadState, node: SourceNode, inputs: Mapping[str, Input]) -> TriggerDefinition | None:
    source, references = context.source, context.references
    if not isinstance(node.value, dict):
        hint = f"Write {node.value}: with its settings." if node.spelling else "For example: - every: 10m"
        source.report(node, "config_invalid", "A trigger is a mapping whose key names its kind.", hint)
        return None
    config, known = node.without(*file_schema.TRIGGER.fields), len(source.problems)
    common = source.read(node.without(*config.value), file_schema.TRIGGER)
    if "if" in common:
        references.expression(node.value["if"], _EVENT)
    if "key" in common:
        _check_key(context, node.value["key"])
    given = _inputs(context, node.value["inputs"], inputs) if "inputs" in common else None
    references.templates(config, _SECRETS)
    if (trigger := _kind(context, config)) is None:
        return None
    own = config.value[trigger.kind]
    shape = config_shape(trigger.config).member({}, trigger.kind)
    if own.value is None and isinstance(shape, Record):
        config.value[trigger.kind] = own.holding({})
    written, _ = ConfigCheck(context, config, (), "This trigger").run(trigger.config, trigger.check)
    if len(source.problems) == known:
        _check_given(context, node, {} if given is None else given, inputs)
    return TriggerDefinition(trigger.kind, written, common.get("if"), common.get("key"), given)


def _check_key(context: LoadState, node: SourceNode) -> None:
    context.references.templates(node, _EVENT)
    if "${{" not in str(node.value):
        message = "This key is the same for every event, so only the first would ever start a run."
        hint = "Read the event in a template, as in ${{ event.body.id }}, or leave key out."
        context.source.report(node, "config_invalid", message, hint)


def _check_given(context: LoadState, trigger: SourceNode, given: Json, inputs: Mapping[str, Input]) -> None:
    """Inputs that are sure to be refused would otherwise show only as runs that never start."""
    if not isinstance(given, dict):
        return
    for name, declared in inputs.items():
        schema = declared.schema
        if name not in given and "default" not in schema:
            hint = "Add it under the trigger's inputs, or give it a default."
            message = f"This trigger doesn't give the input {name}, so it could never start a run."
            context.source.report(trigger, "input_missing", message, hint)
        elif given.get(name) is not None and "${{" not in to_text(given[name]) and not declared.secret:
            for fault in (
                ()
                if schemas.schema_error(schema)
                else schemas.faults(schema, given[name], (name,), formats=True)
            ):
                place = trigger.at(("inputs", *fault.path))
                context.source.report(place, "input_invalid", f"The input {fault.message}")


def _inputs(context: LoadState, node: SourceNode, inputs: Mapping[str, Input]) -> Json:
    context.references.templates(node, _EVENT)
    if not (isinstance(node.value, str) and node.value.startswith("${{")):
        context.source.read(node, MapOf(ANY), "inputs")
    check_input_names(context, node)
    return node.json(given_shape(inputs))


def check_input_names(context: LoadState, node: SourceNode) -> None:
    for name, member in node.entries.items():
        if name not in context.references.inputs:
            hint = context.references.input_hint(name)
            context.source.report(member.label, "unknown_input", f"There is no input {name}.", hint)


def _kind(context: LoadState, config: SourceNode) -> Trigger | None:
    known = context.registry.triggers
    kinds = [key for key in config.value if key in known]
    if len(kinds) == 1:
        return known[kinds[0]]
    if kinds:
        message = f"A trigger has one kind, and this one has {listing(kinds)}."
        context.source.report(config.value[kinds[1]].label, "key_misplaced", message, 'Start each with "- ".')
    elif config.value:
        key = max(
            config.value,
            key=lambda key: (("trigger", key) in context.registry.hints, bool(nearest(key[:100], known))),
        )
        context.report_absent(config.value[key].label, "trigger", key, known)
    else:
        hint = f"Add one of {listing(list(known), 'or')}." if known else ""
        context.source.report(config, "key_missing", "This trigger doesn't say what fires it.", hint)
    return None
