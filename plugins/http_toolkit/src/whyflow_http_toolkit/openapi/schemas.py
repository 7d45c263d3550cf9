"""OpenAPI's schemas as plain JSON Schema 2020-12 for requests, with references gathered under `$defs`."""

from __future__ import annotations

import re
from collections.abc import Container

from whyflow import Json
from whyflow_http_toolkit.openapi.document import Document, Unusable

BYTES: Json = {
    "anyOf": [
        {"type": "string"},
        {
            "type": "object",
            "properties": {"base64": {"type": "string"}},
            "required": ["base64"],
            "additionalProperties": False,
        },
    ]
}

_ONE = (
    *("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"),
    *("unevaluatedItems", "unevaluatedProperties"),
)
_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas")
# Whatever else a schema says is about XML, code generators, or identifiers that would move its references.
_KEPT = (
    *("type", "enum", "const", "format", "pattern", "minLength", "maxLength", "multipleOf", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems", "minContains"),
    *(
        "maxContains",
        "minProperties",
        "maxProperties",
        "dependentRequired",
        "title",
        "description",
        "default",
    ),
)


def unique(name: str, taken: Container[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def is_binary(schema: Json) -> bool:
    if not isinstance(schema, dict):
        return False
    return schema.get("format") == "binary" or ("contentMediaType" in schema and "type" not in schema)


class Schemas:
    """Converts each schema that is referred to once, however many operations use it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._uses: dict[str, set[str]] = {}
        self.definitions: dict[str, Json] = {}

    def convert(self, schema: Json, used: set[str]) -> Json:
        """Adds the references that the schema itself makes to `used`."""
        if schema is None or isinstance(schema, bool):
            return {} if schema is None else schema
        if not isinstance(schema, dict):
            raise Unusable("a schema is not an object.")
        if "$ref" in schema and self._document.is_30:
            schema = {key: schema[key] for key in ("$ref", "description", "nullable") if key in schema}
        result = {key: schema[key] for key in _KEPT if key in schema} | self._subschemas(schema, used)
        if "$ref" in schema:
            result["$ref"] = f"#/$defs/{self._name(schema['$ref'])}"
            used.add(schema["$ref"])
        if isinstance(schema.get("required"), list):
            result["required"] = self._required(schema)
        if examples := [schema["example"]] if "example" in schema else schema.get("examples"):
            result["examples"] = examples if isinstance(examples, list) else [examples]
        if "discriminator" in schema and "oneOf" in result and "anyOf" not in result:
            # The discriminator tells the choices apart, so more than one of them may fit.
            result["anyOf"] = result.pop("oneOf")
        if is_binary(schema):
            result = {key: result[key] for key in ("description",) if key in result} | BYTES
        return _or_null(_bounds(result)) if schema.get("nullable") is True else _bounds(result)

    def reachable(self, used: set[str]) -> dict[str, Json]:
        """The definitions that these references need, directly or not."""
        seen, pending = set(used), sorted(used)
        for reference in pending:
            if reference not in self._uses:
                uses = self._uses[reference] = set()
                self.definitions[self._names[reference]] = self.convert(
                    self._document.lookup(reference), uses
                )
            pending += sorted(self._uses[reference] - seen)
            seen |= self._uses[reference]
        return {self._names[each]: self.definitions[self._names[each]] for each in pending}

    def _name(self, reference: Json) -> str:
        self._document.resolve({"$ref": reference})
        if reference not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", reference.rpartition("/")[2]) or "schema"
            self._names[reference] = unique(name, self._taken)
            self._taken.add(self._names[reference])
        return self._names[reference]

    def _subschemas(self, schema: Json, used: set[str]) -> dict[str, Json]:
        result: dict[str, Json] = {}
        for key, value in schema.items():
            if key in _ONE:
                result[key] = self.convert(value, used)
            elif key in _LIST and isinstance(value, list):
                result[key] = [self.convert(each, used) for each in value]
            elif key in _NAMED and isinstance(value, dict):
                result[key] = {name: self.convert(each, used) for name, each in value.items()}
            elif key in _LIST + _NAMED and value is not None:
                raise Unusable(f"a schema's {key} is not {'a list' if key in _LIST else 'an object'}.")
        return result

    def _required(self, schema: Json) -> list[str]:
        """A property that only the server writes is required of its answers alone."""
        properties = schema.get("properties") or {}
        named = {str(name): self._document.resolve(properties.get(str(name))) for name in schema["required"]}
        return [name for name, each in named.items() if not (isinstance(each, dict) and each.get("readOnly"))]


def _bounds(schema: dict[str, Json]) -> dict[str, Json]:
    """In 3.0, `exclusiveMinimum` is a flag on `minimum`."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
            schema[flag] = schema.pop(bound)
    return schema


def _or_null(schema: dict[str, Json]) -> Json:
    if not isinstance(schema.get("type"), str) or schema.keys() & {"$ref", "const", "not", *_LIST}:
        return {"anyOf": [schema, {"type": "null"}]}
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema | {"type": list(dict.fromkeys([schema["type"], "null"]))}
