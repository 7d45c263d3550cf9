"""A question's form: the controls that follow from its schema, and the answer that they give.

Texts are read as `-i` reads them, and the engine checks the answer against the schema.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import attrs

import whyflow
from whyflow import Json
from whyflow_web.links.details import label, words
from whyflow_web.links.markup import Content, h

Typed: TypeAlias = Mapping[str, Sequence[str]]

_BLANK = object()
_DEEPEST = 4
_MOST_RADIOS = 7
_LONGEST_LINE = 200
_INPUT_TYPES = {"date": "date", "email": "email", "uri": "url"}
_HINTS = {
    "lines": "One on each line.",
    "json": "Write it as JSON.",
    "date-time": "Such as 2030-01-31T14:30:00Z.",
    "time": "Such as 14:30:00Z.",
}


class Unreadable(Exception):
    """A field is missing, or has what its control doesn't offer."""


@attrs.frozen
class Field:
    """One value of the answer. Controls are named by position, so that any key will do.

    kind: `group`, `choice`, `choices`, `lines`, `text`, `number` or `json`.
    """

    name: str
    label: str
    kind: str
    schema: dict[str, Json]
    required: bool
    options: Sequence[tuple[Json, str]] = ()
    parts: Mapping[str, Field] = attrs.Factory(dict)
    item: Field | None = None


def form_of(schema: Json) -> Field:
    return _field(schema or {"type": "string"}, schema, "a", "Your answer", required=True)


def _field(schema: Json, root: Json, name: str, called: str, *, required: bool) -> Field:
    schema = _resolved(schema, root)
    types = schema.get("type", [])
    nullable = "null" in types or schema.get("nullable") is True
    types = [each for each in ([types] if isinstance(types, str) else types) if each != "null"]
    kind = types[0] if len(types) == 1 else "object" if not types and "properties" in schema else None
    field = Field(name, str(schema.get("title") or called), "json", schema | {"nullable": nullable}, required)
    if options := _options(schema, kind):
        return attrs.evolve(field, kind="choice", options=options)
    if kind in ("string", "integer", "number"):
        return attrs.evolve(field, kind="text" if kind == "string" else "number")
    if name.count(".") >= _DEEPEST:
        return field
    if kind == "object" and isinstance(properties := schema.get("properties"), dict) and properties:
        needed = schema.get("required", [])
        parts = {
            key: _field(each, root, f"{name}.{at}", label(key), required=key in needed)
            for at, (key, each) in enumerate(properties.items())
        }
        return attrs.evolve(field, kind="group", parts=parts)
    if kind == "array":
        item = _field(schema.get("items"), root, f"{name}.0", field.label, required=True)
        kinds = {"choice": "choices", "text": "lines", "number": "lines"}
        return attrs.evolve(field, kind=kinds.get(item.kind, "json"), options=item.options, item=item)
    return field


def _resolved(schema: Json, root: Json) -> dict[str, Json]:
    """With a `$ref` to a definition, and "this or null", written out as generators of schemas leave them."""
    if not isinstance(schema, dict):
        return {}
    others = [each for each in schema.get("anyOf", []) if each != {"type": "null"}]
    if len(others) == 1 and isinstance(others[0], dict):
        schema = others[0] | schema | {"nullable": len(schema["anyOf"]) > 1, "anyOf": []}
    for place in ("$defs", "definitions"):
        target = (
            root.get(place, {}).get(str(schema.get("$ref")).removeprefix(f"#/{place}/")) if root else None
        )
        if isinstance(target, dict):
            return dict(target | schema)
    return dict(schema)


def _options(schema: dict[str, Json], kind: str | None) -> list[tuple[Json, str]]:
    branches = schema.get("oneOf") or schema.get("anyOf") or [schema]
    if all(isinstance(each, dict) and "const" in each for each in branches):
        return [(each["const"], str(each.get("title") or words(each["const"]))) for each in branches]
    return [(each, words(each)) for each in schema.get("enum", [True, False] if kind == "boolean" else [])]


# Drawing


def draw(field: Field, typed: Typed | None, *, needed: bool = True) -> Content:
    """With what was `typed`, or else the schema's defaults. `needed` is false within an optional group."""
    needed = needed and field.required
    given = list(_default(field) if typed is None else typed.get(field.name, ()))
    caption = [field.label, None if field.required else h("span.none", " (optional)")]
    hint = h("p.hint", text, id=f"{field.name}-hint") if (text := _hint(field)) else None
    if field.kind == "group":
        parts = [draw(each, typed, needed=needed) for each in field.parts.values()]
        return h("fieldset.group", h("legend", caption), hint, parts) if "." in field.name else [hint, parts]
    needed = needed and not field.schema["nullable"] and field.kind not in ("choices", "lines")
    if field.kind == "choices" or (field.kind == "choice" and len(field.options) <= _MOST_RADIOS):
        return h("fieldset.field", h("legend", caption), hint, _boxes(field, given, needed))
    common = {"name": field.name, "id": field.name, "aria_describedby": hint and f"{field.name}-hint"}
    control = _control(field, given[0] if given else "", {**common, "required": needed})
    return h("div.field", h("label", caption, **{"for": field.name}), hint, control)


def _boxes(field: Field, given: Sequence[str], needed: bool) -> Iterator[Content]:
    type = "radio" if field.kind == "choice" else "checkbox"
    options = [(str(at), text) for at, (_, text) in enumerate(field.options)]
    # A radio button can't be unticked.
    options += [("", "No answer")] if type == "radio" and not needed else []
    for value, text in options:
        box = h("input", type=type, name=field.name, value=value, checked=value in given, required=needed)
        yield h("label.option", box, text)


def _control(field: Field, given: str, common: dict[str, str | bool | None]) -> Content:
    schema = field.schema
    if field.kind == "choice":
        options = [("", "Choose…"), *((str(at), text) for at, (_, text) in enumerate(field.options))]
        return h(
            "select", (h("option", text, value=at, selected=at == given) for at, text in options), **common
        )
    if field.kind == "number":
        return h("input", type="number", step="any", value=given, **common)
    is_short = "format" in schema or "pattern" in schema or schema.get("maxLength", 1e9) <= _LONGEST_LINE
    if field.kind == "text" and is_short:
        return h("input", type=_INPUT_TYPES.get(schema.get("format", ""), "text"), value=given, **common)
    # Browsers drop a line break that follows the tag.
    return h("textarea", "\n", given, rows="2" if field.kind == "text" else "4", **common)


def _default(field: Field) -> list[str]:
    default = field.schema.get("default")
    # A masked default would be sent back as stars.
    if default is None or "***" in whyflow.to_text(default):
        return []
    several = default if field.item is not None and isinstance(default, list) else [default]
    if field.options:
        return [str(at) for at, (value, _) in enumerate(field.options) if value in several]
    return [whyflow.json_text(default) if field.kind == "json" else "\n".join(map(whyflow.to_text, several))]


def _hint(field: Field) -> str:
    low, high = (field.schema.get(name) for name in ("minimum", "maximum"))
    limits = [
        f"{word} {words(each)}" for word, each in (("at least", low), ("at most", high)) if each is not None
    ]
    sentences = [
        field.schema.get("description"),
        limits and f"{' and '.join(limits).capitalize()}.",
        _HINTS.get(field.kind) or _HINTS.get(field.schema.get("format", "")),
    ]
    return " ".join(str(each) for each in sentences if each)


# Reading


def in_its_words(field: Field, fault: str) -> str:
    """The engine's sentence on an answer, with the field's label in place of the path that it begins with."""
    place, _, rest = fault.partition(" ")
    if not (path := re.fullmatch(r"answer((?:\.\w+)*)(?:\[(\d+)\])?", place)):
        return fault
    for key in path[1].split(".")[1:]:
        if key not in field.parts:
            return fault
        field = field.parts[key]
    return f"{field.label}{f', entry {int(path[2]) + 1},' if path[2] else ''} {rest}"


def read(field: Field, typed: Typed) -> Json:
    """The answer. Raises `Unreadable`."""
    if (value := _given(field, typed)) is not _BLANK:
        return value
    if field.schema["nullable"]:
        return None
    if field.kind == "group":
        return {key: read(each, typed) for key, each in field.parts.items() if each.required}
    if field.kind in ("choices", "lines"):
        return []
    raise Unreadable(f"{field.label} is missing.")


def _given(field: Field, typed: Typed) -> Json:
    if field.kind == "group":
        found = {key: _given(each, typed) for key, each in field.parts.items()}
        if all(each is _BLANK for each in found.values()):
            return _BLANK
        return {
            key: read(part, typed) if found[key] is _BLANK else found[key]
            for key, part in field.parts.items()
            if part.required or found[key] is not _BLANK
        }
    if not (texts := [each for each in typed.get(field.name, ()) if each.strip()]):
        return _BLANK
    if field.item is None or field.kind == "json":
        return _value(field, texts[0])
    return [_value(field.item, line.strip()) for text in texts for line in text.split("\n") if line.strip()]


def _value(field: Field, text: str) -> Json:
    if field.kind != "choice":
        return text if field.kind == "text" else whyflow.read_typed_value(field.schema, text)
    try:
        return {str(at): value for at, (value, _) in enumerate(field.options)}[text]
    except KeyError:
        raise Unreadable(f"{field.label} must be one of the choices.") from None
