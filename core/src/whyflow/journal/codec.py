"""Events and workflows as the JSON that is stored. A field that has its default is left out.

cattrs reads them back. It takes a tenth of a short run's time to load, so a few plain events do without.
"""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Callable, Iterable
from functools import cache
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin

import attrs

from whyflow import structs
from whyflow.items import Item
from whyflow.journal import events
from whyflow.jsontext import Endless, from_stored, to_stored, to_stored_quickly
from whyflow.values import Json, Keys
from whyflow.workflow.definition import Workflow

if TYPE_CHECKING:
    import cattrs

dumps = to_stored
loads = from_stored

# Fields whose annotations begin so hold no instance and no infinity, and are written without a look inside.
_AS_THEY_ARE = (
    *("Json", "str", "int", "bool", "Literal[", "Item", "Effect", "Keys", "Places"),
    *("tuple[str, ...]", "tuple[Keys, ...]", "dict[str, Json]"),
)

# Past so many events in one process, cattrs is worth loading, since it reads each several times as fast.
_FEW = 300
_read = itertools.count()


def type_name(kind: type[events.Event]) -> str:
    return "".join(f"_{each.lower()}" if each.isupper() else each for each in kind.__name__)[1:]


_KINDS = {type_name(kind): kind for kind in events.KINDS}


# Writing


def event_to_json(event: events.Event) -> dict[str, Json]:
    return _writers[type(event)](event)


def events_text(batch: Iterable[events.Event]) -> str:
    return to_stored_quickly([_writers[type(event)](event) for event in batch])


def workflow_to_json(workflow: Workflow) -> Json:
    return _to_json(workflow)


def _to_json(value: Any) -> Json:
    if isinstance(value, float):
        return value if math.isfinite(value) else Endless(value)
    if isinstance(value, (tuple, list)):
        return list(map(_to_json, value))
    if isinstance(value, dict):
        return {key: _to_json(each) for key, each in value.items()}
    return _writers[type(value)](value) if _is_class(type(value)) else value


class _Writers(dict[type, Callable[[Any], dict[str, Json]]]):
    """By class. Each is compiled, since a loop over the fields takes three times as long."""

    def __missing__(self, kind: type) -> Callable[[Any], dict[str, Json]]:
        scope: dict[str, Any] = {"to_json": _to_json}
        required, lines = [], []
        for name, annotation, default, _ in structs.fields(kind):
            # A clock's time is finite.
            is_plain = name == "at" or str(annotation).startswith(_AS_THEY_ARE)
            value = f"it.{name}" if is_plain else f"to_json(it.{name})"
            if default is attrs.NOTHING:
                required.append(f"{name!r}: {value}")
            else:
                scope[f"_{name}"] = default.factory() if hasattr(default, "factory") else default
                differs = "is not None" if default is None else f"!= _{name}"
                lines.append(f"if it.{name} {differs}: data[{name!r}] = {value}")
        if issubclass(kind, events.Event):
            lines.append(f"data['type'] = {type_name(kind)!r}")
        exec(
            "\n ".join(["def write(it):", f"data = {{{', '.join(required)}}}", *lines, "return data"]), scope
        )
        return self.setdefault(kind, scope["write"])


_writers = _Writers()


def _is_class(kind: Any) -> bool:
    """`attrs.has` would have the fields of a class worked out."""
    return isinstance(kind, type) and "__attrs_attrs__" in vars(kind)


# Reading


def event_from_json(data: dict[str, Json]) -> events.Event:
    kind = _KINDS[data["type"]]
    if next(_read) < _FEW and (plain := _plain_event(kind, data)):
        return plain
    event: events.Event = _structure(data, kind)
    return event


def _plain_event(kind: type[events.Event], data: dict[str, Json]) -> events.Event | None:
    """None unless each value is already what its field holds, which leaves cattrs nothing to do."""
    annotations = {each.name: each.type for each in structs.fields(kind)}
    given = {name: value for name, value in data.items() if name in annotations}
    for name, value in given.items():
        if annotations[name] == "tuple[Keys, ...]":
            given[name] = tuple(map(tuple, value))
        elif not _is_of(_resolved(annotations[name], kind.__module__), value):
            return None
    return kind(**given)


@cache
def _resolved(annotation: str, module: str) -> Any:
    return eval(annotation, {"Item": Item} | vars(sys.modules[module]))


def _is_literal(kind: Any) -> bool:
    return getattr(kind, "__origin__", None) is Literal


def _is_of(kind: Any, value: Json) -> bool:
    if _is_literal(kind):
        return value in get_args(kind)
    if get_origin(kind) in (Union, UnionType):
        return any(_is_of(each, value) for each in get_args(kind))
    return kind is Any or kind is type(value)


def workflow_from_json(data: Json) -> Workflow:
    return _converter().structure(data, Workflow)


@cache
def _converter() -> cattrs.Converter:
    import cattrs

    converter = cattrs.Converter(detailed_validation=False)
    converter.register_structure_hook_func(lambda kind: kind == Keys, lambda value, _: tuple(value))
    converter.register_structure_hook_func(lambda kind: kind == Item, lambda value, _: value)
    converter.register_structure_hook_func(_is_literal, _one_of)
    # cattrs would compile code for every class that a field might hold, and most runs meet few of them.
    converter.register_structure_hook_func(_is_class, _structure)
    return converter


def _one_of(value: Json, kind: Any) -> Json:
    """The error that cattrs has for this isn't a ValueError, so it would not count as unreadable data."""
    if value not in kind.__args__:
        raise ValueError(f"{value!r} is not one of {kind.__args__}")
    return value


def _structure(data: Json, kind: type) -> Any:
    return _structurer(kind)(data, kind)


@cache
def _structurer(kind: type) -> Callable[[Json, type], Any]:
    return _converter().gen_structure_attrs_fromdict(kind)
