"""Events and workflows as the JSON that is stored: fields by name, with defaults left out."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import attrs

from whyflow.items import Item
from whyflow.journal import events
from whyflow.jsontext import from_stored, to_stored
from whyflow.values import Json, Keys
from whyflow.workflow.definition import Workflow

dumps = to_stored
loads = from_stored

_FACTORY: Any = attrs.Factory
# None if the value needs no change.
_Convert = Callable[[Any], Any] | None


class _Field(NamedTuple):
    name: str
    default: object
    write: _Convert
    read: _Convert


@cache
def _fields(kind: Any) -> list[_Field]:
    declared = {name: base for base in kind.__mro__[-2::-1] for name in base.__annotations__}
    return [
        _Field(
            each.name,
            each.default.factory() if type(each.default) is _FACTORY else each.default,
            *_converters(declared[each.name].__module__, declared[each.name].__annotations__[each.name]),
        )
        for each in attrs.fields(kind)
        if each.init
    ]


@cache
def _converters(module: str, annotation: str) -> tuple[_Convert, _Convert]:
    kind = eval(annotation, vars(sys.modules[module]))
    return _write_nested if _holds_class(kind) else None, _reader(kind)


def _is_class(kind: Any) -> bool:
    """`attrs.has` would generate the fields of every class that a field might hold."""
    return isinstance(kind, type) and "__attrs_attrs__" in vars(kind)


def _holds_class(kind: Any) -> bool:
    return any(map(_holds_class, parts)) if (parts := get_args(kind)) else _is_class(kind)


@cache
def _writer(kind: Any) -> Callable[[Any, dict[str, Json]], dict[str, Json]]:
    """What adds an instance's fields to a dict. Written out, it takes half the time of a loop over them."""
    scope: dict[str, Any] = {"nested": _write_nested}
    lines = ["def write(instance, data):"]
    for name, default, write, _ in _fields(kind):
        scope[f"usual_{name}"] = default
        differs = f"(value := instance.{name}) is not usual_{name} and value != usual_{name}"
        lines.append(f" if {differs}: data['{name}'] = {'nested(value)' if write else 'value'}")
    exec("\n".join([*lines, " return data"]), scope)
    return scope["write"]  # type: ignore[no-any-return]


def _write_nested(value: Any) -> Json:
    if isinstance(value, tuple | list):
        return [_write_nested(each) for each in value]
    if isinstance(value, dict):
        return {key: _write_nested(each) for key, each in value.items()}
    return None if value is None else _writer(value.__class__)(value, {})


def _read(kind: Any, data: Json) -> Any:
    """A field that the class lacks is passed over."""
    given = {}
    for name, _, _, read in _fields(kind):
        if name in data:
            given[name] = data[name] if read is None else read(data[name])
    return kind(**given)


def _reader(kind: Any) -> _Convert:
    origin, parts = get_origin(kind), get_args(kind)
    if kind in (Any, Item):
        return None
    if kind == Keys:
        return tuple
    if origin is None:
        return partial(_read, kind) if _is_class(kind) else kind
    if origin is Literal:
        return partial(_one_of, parts)
    readers = [_reader(each) or _same for each in parts if each not in (..., NoneType)]
    read = readers[-1]
    if origin in (Union, UnionType) and len(readers) == 1:
        return lambda value: None if value is None else read(value)
    if origin is dict:
        return lambda value: {key: read(each) for key, each in value.items()}
    if origin is list or parts[-1] is ...:
        return lambda value: origin(map(read, value))
    if origin is tuple:
        return lambda value: tuple(read(each) for read, each in zip(readers, value, strict=True))
    raise TypeError(f"A field of the type {kind} can't be stored.")


def _same(value: Json) -> Json:
    return value


def _one_of(choices: tuple[Json, ...], value: Json) -> Json:
    if value not in choices:
        raise ValueError(f"{value!r} is not one of {choices}")
    return value


_NAMES = {
    kind: "".join(f"_{each.lower()}" if each.isupper() else each for each in kind.__name__)[1:]
    for kind in vars(events).values()
    if isinstance(kind, type) and issubclass(kind, events.Event)
}
_KINDS = {name: kind for kind, name in _NAMES.items()}


def type_name(kind: type[events.Event]) -> str:
    return _NAMES[kind]


def event_to_json(event: events.Event) -> dict[str, Json]:
    return _writer(event.__class__)(event, {"type": _NAMES[type(event)]})


def event_from_json(data: dict[str, Json]) -> events.Event:
    event: events.Event = _read(_KINDS[data["type"]], data)
    return event


def workflow_to_json(workflow: Workflow) -> Json:
    return _write_nested(workflow)


def workflow_from_json(data: Json) -> Workflow:
    workflow: Workflow = _read(Workflow, data)
    return workflow
