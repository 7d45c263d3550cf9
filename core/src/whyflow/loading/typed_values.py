"""Values that a person typed, on the command line or into a form, read as their schemas say."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from whyflow import lazy, schemas
from whyflow.jsontext import json_text, parse_json
from whyflow.loading.inputs import declared_types
from whyflow.numbers import OutOfRange, is_number, read_number
from whyflow.values import Json, as_json

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_TYPED_NUMBER = lazy.pattern(r"[+-]?(?:[0-9]{1,300}(\.[0-9]*)?|(\.[0-9]+))([eE][+-]?[0-9]{1,2})?")


def read_typed_value(schema: Json, typed: Json) -> Json:
    """A text, or lists and objects of texts. What can't be read as its schema says stays as it is."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(typed, list):
        return [read_typed_value(schema.get("items"), each) for each in typed]
    if isinstance(typed, dict):
        known = schema.get("properties", {})
        return {name: read_typed_value(known.get(name), each) for name, each in typed.items()}
    return _read_text(schema, typed) if isinstance(typed, str) else typed


def _read_text(schema: Json, text: str) -> Json:
    if text in schema.get("enum", ()) or schema.get("format") == "path":
        return text
    types = declared_types(schema) or _types_by_example(schema)
    for value in _readings(text.strip(), types):
        if not types or any(not schemas.faults({"type": name}, value) for name in types - {"string"}):
            return value
    is_null = text == "null" and "string" not in types and schema.get("default", ...) is None
    return None if is_null else text


def _types_by_example(schema: Json) -> set[str]:
    """An input that has a text as its default, and no type, is most likely text."""
    return {"string"} if isinstance(schema.get("default"), str) else set()


def _readings(text: str, types: set[str]) -> Iterator[Json]:
    """What a text could mean besides itself. Loose spellings count only where text is not allowed."""
    loose = bool(types) and "string" not in types
    with contextlib.suppress(ValueError, RecursionError):
        value = as_json(parse_json(text))
        respelled = is_number(value) and text not in (repr(value), json_text(value))
        if not isinstance(value, str) and (loose or not respelled):
            yield value
    if loose and _TYPED_NUMBER.fullmatch(text):
        with contextlib.suppress(OutOfRange):
            yield read_number(text)
    if loose and text.lower() in _BOOLEANS:
        yield _BOOLEANS[text.lower()]
