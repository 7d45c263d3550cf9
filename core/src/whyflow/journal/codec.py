"""Events and workflows as the JSON that is stored."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

import attrs

from whyflow.items import Item
from whyflow.journal import events
from whyflow.jsontext import Endless, from_stored, to_stored, to_stored_quickly
from whyflow.values import Json, Keys
from whyflow.workflow.definition import Effect, Places, Workflow

if TYPE_CHECKING:
    import cattrs

dumps = to_stored
loads = from_stored

# JSON takes these as they are, so they need no copy.
_AS_THEY_ARE = (Any, Effect | None, Item, Keys, tuple[Keys, ...], tuple[str, ...], Places)


@cache
def _converter() -> cattrs.Converter:
    import cattrs

    converter = cattrs.Converter(omit_if_default=True, detailed_validation=False)
    converter.register_unstructure_hook_func(lambda kind: kind in _AS_THEY_ARE, cattrs.fns.identity)
    converter.register_unstructure_hook(float, lambda each: each if math.isfinite(each) else Endless(each))
    converter.register_structure_hook_func(lambda kind: kind == Keys, lambda value, _: tuple(value))
    converter.register_structure_hook_func(lambda kind: kind == Item, lambda value, _: value)
    # cattrs would compile code for every class that a field might hold, and most runs meet few of them.
    converter.register_unstructure_hook_factory(_is_class, lambda kind: lambda it: _unstructurer(kind)(it))
    converter.register_structure_hook_func(_is_class, _structure)
    return converter


def _is_class(kind: Any) -> bool:
    """`attrs.has` would have the fields of a class worked out."""
    return isinstance(kind, type) and "__attrs_attrs__" in vars(kind)


def _structure(data: Json, kind: type) -> Any:
    return _structurer(kind)(data, kind)


@cache
def _structurer(kind: type) -> Callable[[Json, type], Any]:
    return _converter().gen_structure_attrs_fromdict(kind)


@cache
def _unstructurer(kind: type) -> Callable[[Any], Any]:
    return _converter().gen_unstructure_attrs_fromdict(kind)


def type_name(kind: type[events.Event]) -> str:
    return "".join(f"_{each.lower()}" if each.isupper() else each for each in kind.__name__)[1:]


_KINDS = {type_name(kind): kind for kind in events.KINDS}


@cache
def _writer(kind: type) -> tuple[str, Callable[[Any], Any]]:
    from cattrs import fns, gen

    at = gen.override(unstruct_hook=fns.identity)  # A clock's time is finite.
    return type_name(kind), gen.make_dict_unstructure_fn(attrs.resolve_types(kind), _converter(), True, at=at)


def event_to_json(event: events.Event) -> dict[str, Json]:
    name, unstructure = _writer(type(event))  # type: ignore[arg-type]
    data: dict[str, Json] = unstructure(event)
    data["type"] = name
    return data


def events_text(batch: Iterable[events.Event]) -> str:
    return to_stored_quickly([event_to_json(event) for event in batch])


def event_from_json(data: dict[str, Json]) -> events.Event:
    event: events.Event = _structure(data, _KINDS[data["type"]])
    return event


def workflow_to_json(workflow: Workflow) -> Json:
    return _converter().unstructure(workflow)


def workflow_from_json(data: Json) -> Workflow:
    return _converter().structure(data, Workflow)
