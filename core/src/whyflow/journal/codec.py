"""Events and workflows as the JSON that is stored."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import cattrs

from whyflow.journal import events
from whyflow.values import Json, Keys
from whyflow.workflow.definition import Workflow

# ASCII, so that a NUL or half a surrogate pair is safe in any database.
dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

_converter = cattrs.Converter(omit_if_default=True, detailed_validation=False)
_converter.register_unstructure_hook_func(lambda kind: kind is Any or kind == Keys, lambda value: value)
_converter.register_structure_hook_func(lambda kind: kind == Keys, lambda value, _: tuple(value))


def type_name(kind: type[events.Event]) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind.__name__).lower()


_KINDS = {
    type_name(kind): kind
    for kind in vars(events).values()
    if isinstance(kind, type) and issubclass(kind, events.Event)
}


@cache
def _writer(kind: type[events.Event]) -> tuple[str, Callable[[Any], Any]]:
    return type_name(kind), _converter.get_unstructure_hook(kind)


def event_to_json(event: events.Event) -> dict[str, Json]:
    name, unstructure = _writer(type(event))  # type: ignore[arg-type]
    return {"type": name, **unstructure(event)}


def event_from_json(data: dict[str, Json]) -> events.Event:
    return _converter.structure(data, _KINDS[data["type"]])


def workflow_to_json(workflow: Workflow) -> Json:
    return _converter.unstructure(workflow)


def workflow_from_json(data: Json) -> Workflow:
    return _converter.structure(data, Workflow)
