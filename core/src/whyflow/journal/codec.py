"""Events and workflows as the JSON that is stored."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import attrs
import cattrs

from whyflow.items import Item
from whyflow.journal import events
from whyflow.jsontext import from_stored, to_stored
from whyflow.values import Json, Keys
from whyflow.workflow.definition import Places, Workflow

dumps = to_stored
loads = from_stored

_converter = cattrs.Converter(omit_if_default=True, detailed_validation=False)
# JSON takes these as they are, so they need no copy.
_AS_THEY_ARE = (Any, Item, Keys, tuple[Keys, ...], tuple[str, ...], Places)
_converter.register_unstructure_hook_func(lambda kind: kind in _AS_THEY_ARE, cattrs.fns.identity)
_converter.register_structure_hook_func(lambda kind: kind == Keys, lambda value, _: tuple(value))
_converter.register_structure_hook_func(lambda kind: kind == Item, lambda value, _: value)


@_converter.register_unstructure_hook_factory(attrs.has)
def _on_first_use(kind: type) -> Callable[[Any], Any]:
    """cattrs would compile code for every class that a field might hold, and most runs meet few of them."""
    return lambda value: _unstructurer(kind)(value)


@cache
def _unstructurer(kind: type) -> Callable[[Any], Any]:
    return _converter.gen_unstructure_attrs_fromdict(kind)


def type_name(kind: type[events.Event]) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind.__name__).lower()


_KINDS = {
    type_name(kind): kind
    for kind in vars(events).values()
    if isinstance(kind, type) and issubclass(kind, events.Event)
}


@cache
def _writer(kind: type) -> tuple[str, Callable[[Any], Any]]:
    return type_name(kind), _unstructurer(kind)


def event_to_json(event: events.Event) -> dict[str, Json]:
    name, unstructure = _writer(type(event))  # type: ignore[arg-type]
    return {"type": name, **unstructure(event)}


def event_from_json(data: dict[str, Json]) -> events.Event:
    return _converter.structure(data, _KINDS[data["type"]])


def workflow_to_json(workflow: Workflow) -> Json:
    return _converter.unstructure(workflow)


def workflow_from_json(data: Json) -> Workflow:
    return _converter.structure(data, Workflow)
