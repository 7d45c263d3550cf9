"""The shape of a mapping with known keys."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from whyflow import structs
from whyflow.configs.shapes import ANY, UNKNOWN, Inspection, Shape
from whyflow.values import Json, Keys
from whyflow.words import listing, nearest


@structs.frozen
class Field:
    shape: Shape
    doc: str = ""
    required: bool = False
    default: Json = None
    credential: bool = False


class Record(Shape):
    """A mapping with known keys. Inspecting one gives a dict of the fields that were written and are right.

    habits: hints for keys that people bring along from other tools.
    """

    words = "a mapping"

    def __init__(self, fields: Mapping[str, Field], habits: Mapping[str, str] | None = None) -> None:
        self._fields = fields
        self.habits = habits or {}

    @property
    def fields(self) -> Mapping[str, Field]:
        return self._fields

    def takes(self, value: Json) -> bool:
        return isinstance(value, dict)

    def member(self, container: Json, key: str | int) -> Shape:
        return self.fields[key].shape if isinstance(key, str) and key in self.fields else ANY

    def advice(self, value: Json) -> str:
        return f"Its keys are {listing(list(self.fields), most=30)}." if self.fields else "It takes no keys."

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        fields, built, meant = self.fields, {}, set()
        for key, each in value.items():
            if key not in fields:
                meant.add(self._unknown(key, value, path, found))
            elif (result := fields[key].shape.inspect(each, (*path, key), found)) is not UNKNOWN:
                built[key] = result
        for key, field in fields.items():
            if field.required and key not in value and key not in meant and not found.partial:
                found.add(path, f"{found.name(path)} needs the key {key}.", field.doc, "key_missing")
        return built

    def _unknown(self, key: str, value: Json, path: Keys, found: Inspection) -> str | None:
        """Report a key, and give the one that was probably meant."""
        meant = nearest(key[:100], (name for name in self.fields if name not in value))
        hint = self.habits.get(key) or (f"Did you mean {meant}?" if meant else self.advice(value))
        found.add((*path, key), f"{found.name(path)} has no key {key}.", hint, "unknown_key", on_key=True)
        return meant

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        properties = {
            key: field.shape.schema(templates, within)
            | ({"description": field.doc} if field.doc else {})
            | ({} if field.default is None else {"default": field.default})
            for key, field in self.fields.items()
        }
        required = [key for key, field in self.fields.items() if field.required]
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        return schema | ({"required": required} if required else {})
