"""The inputs that a workflow declares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from whyflow import lazy
from whyflow.configs.shapes import ANY, BOOLEAN, Shape
from whyflow.loading.source import SourceNode
from whyflow.loading.state import LoadState, check_name
from whyflow.loading.typed_credentials import refuse_secret_default
from whyflow.values import Json, copied, dig
from whyflow.words import nearest
from whyflow.workflow.definition import Input, Workflow

if TYPE_CHECKING:
    from whyflow import schemas
else:
    schemas = lazy.module("whyflow.schemas")

TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
KEYWORDS = (
    "type", "default", "description", "secret", "enum", "const", "format", "pattern", "title", "examples",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength",
    "items", "prefixItems", "contains", "minContains", "maxContains", "minItems", "maxItems", "uniqueItems",
    "properties", "patternProperties", "additionalProperties", "propertyNames", "required", "minProperties",
    "maxProperties", "dependentRequired", "dependentSchemas", "unevaluatedItems", "unevaluatedProperties",
    "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "deprecated", "readOnly", "writeOnly",
    "contentEncoding", "contentMediaType", "contentSchema", "definitions", "dependencies", "additionalItems",
)  # fmt: skip
_HABITS = {
    **dict.fromkeys(("options", "choices"), "Did you mean enum?"),
    "optional": "An input is optional when it has a default, which may be null.",
    "nullable": "Write default: null, or a list of types such as [string, 'null'].",
}


class Declared(Shape):
    """Tells from a JSON Schema where text is expected. It checks nothing."""

    def __init__(self, schema: Json) -> None:
        self._declared = schema if isinstance(schema, dict) else {}

    def spells(self, value: Json) -> bool:
        types = declared_types(self._declared)
        own = {"boolean"} if isinstance(value, bool) else {"number", "integer"}
        return value is not None and "string" in types and types.isdisjoint(own)

    def member(self, container: Json, key: str | int) -> Shape:
        schema = self._declared
        if isinstance(key, int):
            return Declared(dig(schema, ("prefixItems", key)) or schema.get("items"))
        return Declared(dig(schema, ("properties", key)) or schema.get("additionalProperties"))


class _SchemaText(Shape):
    """Tells where a schema itself holds text: in its words, and in the values of a text input."""

    def __init__(self, schema: Json) -> None:
        self._written = schema

    def member(self, container: Json, key: str | int) -> Shape:
        if key in ("default", "const"):
            return Declared(self._written)
        if key in ("enum", "examples"):
            return Declared({"items": {"type": dig(self._written, ("type",)) or []}})
        if key in ("description", "title", "pattern"):
            return Declared({"type": "string"})
        if key == "required":
            return Declared({"items": {"type": "string"}})
        inner = _Schemas if key in ("properties", "patternProperties", "$defs") else _SchemaText
        return inner(dig(self._written, (key,)))


class _Schemas(_SchemaText):
    def member(self, container: Json, key: str | int) -> Shape:
        return _SchemaText(dig(self._written, (key,)))


def declared_types(schema: Json) -> set[str]:
    """The types that a schema allows, as far as it says so plainly. Empty if it doesn't."""
    if not isinstance(schema, dict):
        return set()
    if "type" in schema:
        named = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return {name for name in named if isinstance(name, str)}
    if isinstance(options := schema.get("enum"), list):
        return {"string"} if all(isinstance(option, str | None) for option in options) else set()
    if isinstance(branches := schema.get("anyOf", schema.get("oneOf")), list):
        each = [declared_types(branch) for branch in branches]
        return set().union(*each) if all(each) else set()
    return {"string"} if "format" in schema or "pattern" in schema else set()


def given_shape(inputs: Mapping[str, Input]) -> Shape:
    """Where a mapping of input values expects text."""
    return Declared({"properties": {name: each.schema for name, each in inputs.items()}})


def read_inputs(context: LoadState, nodes: dict[str, SourceNode]) -> dict[str, Input]:
    context.references.inputs = nodes.keys()
    return {name: _input(context, name, node) for name, node in nodes.items()}


def _input(context: LoadState, name: str, node: SourceNode) -> Input:
    source = context.source
    check_name(source, node, "an input")
    if node.value is not None and not isinstance(node.value, dict):
        key = "type" if node.value in TYPES else "default"
        hint = f"Write {name}: {{{key}: {node.spelling or '...'}}}."
        source.report(node, "schema_invalid", f"The input {name} must be a JSON Schema.", hint)
        return Input({})
    known = len(source.problems)
    _check_keywords(context, name, node)
    flag = node.entries.get("secret")
    secret = flag is not None and source.read(flag, BOOLEAN, "inputs", name, "secret")
    written = node.without("secret")
    schema = written.json(_SchemaText(written.json(ANY)))
    if isinstance(schema.get("type"), list):
        # Unquoted, the name of the type null is read as the value.
        schema["type"] = ["null" if each is None else each for each in schema["type"]]
    if len(source.problems) == known:
        _check_schema(context, name, node, schema)
    if secret is True and "default" in node.entries:
        refuse_secret_default(source, name, node.entries["default"])
    return Input(schema, secret is True)


def _check_keywords(context: LoadState, name: str, node: SourceNode) -> None:
    """JSON Schema ignores a keyword that it doesn't know, so a typo would switch a rule off."""
    for key, member in node.entries.items():
        if key == "required" and isinstance(member.value, bool):
            hint = "An input is required unless it has a default. Remove this key."
            context.source.report(member.label, "schema_invalid", "required can't be true or false.", hint)
        elif key == "default":
            context.references.literal(member, "An input's default")
        elif key not in KEYWORDS and not key.startswith(("$", "x-")):
            meant = nearest(key[:100], KEYWORDS)
            usual = "Use JSON Schema's keywords, such as type, default, enum and description."
            hint = _HABITS.get(key) or (f"Did you mean {meant}?" if meant else usual)
            context.source.report(member.label, "unknown_key", f"inputs.{name} has no key {key}.", hint)


def _check_schema(context: LoadState, name: str, node: SourceNode, schema: Json) -> None:
    if error := schemas.schema_error(schema):
        keyword = error.split(" ")[0].rstrip(":").split(".")[0].split("[")[0]
        message = f"The schema of the input {name} is not valid: {error}"
        context.source.report(node.at((keyword,)), "schema_invalid", message)
    elif schema.get("default") is not None:
        for fault in schemas.faults(schema, schema["default"], ("default",), formats=True):
            message = f"The input {name} doesn't allow its own default: {fault.message}"
            context.source.report(
                node.at(fault.path), "input_invalid", message, "Change one to fit the other."
            )


def inputs_schema(workflow: Workflow) -> Json:
    """JSON Schema of a run's input. A secret input is `writeOnly`, and its default is left out."""
    properties = {name: _published(name, each) for name, each in workflow.inputs.items()}
    required = [name for name, each in workflow.inputs.items() if "default" not in each.schema]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _published(name: str, declared: Input) -> Json:
    schema = copied(declared.schema)
    if "$ref" in str(schema):
        # Its references lead from its own top, not from that of the whole.
        schema.setdefault("$id", f"urn:whyflow:input:{name}")
    if declared.secret:
        return {key: each for key, each in schema.items() if key != "default"} | {"writeOnly": True}
    return schema
