"""The refusal to read text that could not be decoded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from whyflow.failures import Failure
from whyflow.jsontext import is_plain
from whyflow.undecodable import Undecodable, find_undecodable
from whyflow.values import Json, Keys, path_text

if TYPE_CHECKING:
    from whyflow.expressions.faults import Fault
    from whyflow.expressions.tree import Span


_FIX = "Set `encoding` where the text comes from to the one that it is in, such as `encoding: windows-1252`."


def first_undecodable(value: Json) -> tuple[Keys, Undecodable] | None:
    return None if is_plain(value) else find_undecodable(value)


def undecodable_fault(name: str, keys: Keys, text: Undecodable, span: Span | None = None) -> Fault:
    from whyflow.expressions.faults import Fault

    place = f"{name}, at {path_text(keys)}," if keys else name
    message = f"{place} is not valid text in the encoding {text.encoding}."
    blind = f"{name} is not valid text in its encoding."
    return Fault("undecodable_text", message, _FIX, blind=blind, span=span)


def require_decoded(value: Json, name: str) -> None:
    """Raise Failure if a value holds an `Undecodable`. `name` begins the message."""
    if found := first_undecodable(value):
        fault = undecodable_fault(name, *found)
        raise Failure(fault.code, fault.message, fix=fault.fix, retry="never")
