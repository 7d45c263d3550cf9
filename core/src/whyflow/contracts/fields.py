"""The fields of a config class.

A config class is an attrs class. Its fields may be `str`, `int`, `float`, `bool`, `Literal[...]`,
`Json`, `Duration`, `Connection`, `Tool`, another config class, and lists, dicts and unions of those.
"""

from __future__ import annotations

from typing import Any, NewType

import attrs

from whyflow import structs

Duration = NewType("Duration", float)
"""Written with a unit, such as `1h30m`; arrives as seconds."""


@structs.frozen
class FieldOptions:
    doc: str = ""
    recorded: bool = True
    in_parts: bool = False
    connection_types: tuple[str, ...] = ()
    credential: bool = False


def field(
    default: Any = attrs.NOTHING,
    *,
    doc: str = "",
    recorded: bool = True,
    in_parts: bool = False,
    connection_types: tuple[str, ...] = (),
    credential: bool = False,
) -> Any:
    """An attrs field with whyflow's options. For a list or dict, pass `attrs.Factory(dict)` as the default.

    doc: one line, for `whyflow nodes` and editors.
    recorded: False leaves it out of what the step received and of the ledger.
    in_parts: the text arrives as a `Text`, which tells what was written from what a template gave.
    connection_types: for a `Connection` field, the types that it accepts; any by default.
    credential: a workflow that has it typed in, and not taken from a template, is refused.
    """
    options = FieldOptions(doc, recorded, in_parts, connection_types, credential)
    return attrs.field(default=default, metadata={FieldOptions: options})


def options_of(attribute: attrs.Attribute[Any]) -> FieldOptions:
    options: FieldOptions = attribute.metadata.get(FieldOptions, FieldOptions())
    return options
