"""A conversation, in a form that belongs to neither protocol."""

from __future__ import annotations

import json
import math
import re
from typing import Literal, TypeAlias

import attrs

from whyflow import Json

# cut: it ran into a token limit. refused: the model or a filter declined.
Ending: TypeAlias = Literal["whole", "cut", "refused"]

_DEEPEST = 100


@attrs.frozen
class ToolCall:
    """`arguments` is an object, or else whatever the model wrote in its place.

    `opaque` holds what the provider wants to get back with the call, such as a signature.
    """

    id: str
    name: str
    arguments: Json
    opaque: Json = None


@attrs.frozen
class Reply:
    """One turn of the model. `opaque` is reasoning that the provider wants back, and nobody else sees."""

    text: str
    calls: list[ToolCall]
    ending: Ending = "whole"
    opaque: Json = None

    @classmethod
    def from_json(cls, stored: Json) -> Reply:
        return cls(**stored | {"calls": [ToolCall(**call) for call in stored["calls"]]})


@attrs.frozen
class UserMessage:
    text: str


@attrs.frozen
class ToolMessage:
    call_id: str
    text: str
    failed: bool


Message: TypeAlias = UserMessage | Reply | ToolMessage


@attrs.frozen
class Offer:
    """A tool as the model is told of it."""

    name: str
    description: str
    schema: Json


@attrs.frozen
class Request:
    model: str
    system: str
    messages: list[Message]
    offers: list[Offer]


@attrs.frozen
class Usage:
    """Tokens. `input` includes those read from the provider's cache and those written to it."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_written: int = 0


def wire_name(name: str) -> str:
    """The nearest tool name that every provider accepts."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name.replace(".", "__"))[:64] or "_"


def parse_json(text: str) -> Json:
    """Raises ValueError, also for what a workflow can't hold: NaN, infinity, endless nesting."""
    try:
        value = json.loads(text, parse_float=_finite, parse_constant=_finite)
        if _is_within(value, _DEEPEST):
            return value
    except RecursionError:
        pass
    raise ValueError("It is nested too deeply")


def json_or_text(text: str) -> Json:
    """The object or list that a text spells, or else the text."""
    try:
        value = parse_json(text)
    except ValueError:
        return text
    return value if isinstance(value, dict | list) else text


def _finite(spelling: str) -> float:
    if not math.isfinite(number := float(spelling)):
        raise ValueError(f"{spelling} is not a JSON number")
    return number


def _is_within(value: Json, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    inner = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_is_within(each, depth - 1) for each in inner)
