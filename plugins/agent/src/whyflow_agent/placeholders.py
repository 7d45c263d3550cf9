"""Stand-ins for masked values: the model works with them, and never sees what they stand for."""

from __future__ import annotations

import random
import re
import string
from collections.abc import Sequence

import attrs

import whyflow
from whyflow import HIDDEN, Json, to_text
from whyflow_agent.media import take_images
from whyflow_agent.messages import Image

# Loose, so that one which the model mistyped is refused rather than sent as text.
_PLACEHOLDER = re.compile(r"\[hidden:[^\[\]\s\"]{0,40}\]")


class Unswappable(Exception):
    """A placeholder stands where its value may not go. The message is for the model."""


@attrs.frozen
class Masked:
    """A value as the model sees it. `withheld`: a secret was taken out, and left `***`."""

    text: str
    values: dict[str, Json]
    withheld: bool
    images: list[Image] = attrs.Factory(list)


class Placeholders:
    """One value has one placeholder. It is random, so text from outside can't name a value by guessing."""

    def __init__(self, ctx: whyflow.Context) -> None:
        self._ctx = ctx
        self._values: dict[str, Json] = {}
        self._by_value: dict[str, str] = {}
        self._sources: dict[str, set[str]] = {}
        self._withheld = False

    def mask(self, value: Json, *, images: bool = False) -> Masked:
        """Changes nothing here: give the result to `learn`, in a replay too."""
        found: dict[str, tuple[str, Json]] = {}

        def replace(hidden: Json) -> str:
            if isinstance(hidden, str) and hidden in self._values:
                return hidden
            if (identity := _identity(hidden)) not in found:
                found[identity] = self._by_value.get(identity) or _new_placeholder(), hidden
            return found[identity][0]

        masked, attached = take_images(self._ctx.mask(value, replace), images)
        text = to_text(masked)
        values = dict(found.values())
        restored = _PLACEHOLDER.sub(lambda match: to_text(values.get(match[0], "")), text)
        return Masked(text, values, restored.count(HIDDEN) > to_text(value).count(HIDDEN), attached)

    def learn(self, source: str, values: dict[str, Json], withheld: bool) -> None:
        self._withheld |= withheld
        for placeholder, value in values.items():
            self._values[placeholder] = value
            self._by_value[_identity(value)] = placeholder
            self._sources.setdefault(placeholder, set()).add(source)

    def for_call(self, arguments: Json, source: str, code: Sequence[str] = ()) -> Json:
        """Arguments with their true values, all of which must have come from `source`."""
        for name in code:
            if found := _PLACEHOLDER.search(to_text(arguments.get(name, ""))):
                raise Unswappable(f"{found[0]} can't be in {name}, which is code. Pass it as a parameter.")
        text = to_text(arguments)
        if self._withheld and HIDDEN in text:
            raise Unswappable(f"{HIDDEN} stands for a secret, which can't be sent. Leave that part out.")
        for placeholder in self._known_in(text):
            if source not in self._sources[placeholder]:
                raise Unswappable(f"{placeholder} came from elsewhere, and may only be sent back there.")
        return self._swapped(arguments)

    def for_output(self, output: Json) -> Json:
        """Later steps compute with true values, as they do with any other masked output."""
        self._known_in(to_text(output))
        return self._swapped(output)

    def _known_in(self, text: str) -> list[str]:
        found = _PLACEHOLDER.findall(text)
        for placeholder in found:
            if placeholder not in self._values:
                raise Unswappable(f"{placeholder} stands for nothing. Copy placeholders exactly.")
        return found

    def _swapped(self, value: Json) -> Json:
        if isinstance(value, str):
            return self._values[value] if value in self._values else self._in_text(value)
        if isinstance(value, dict):
            return {self._in_text(key): self._swapped(each) for key, each in value.items()}
        return [*map(self._swapped, value)] if isinstance(value, list) else value

    def _in_text(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: to_text(self._values.get(match[0], match[0])), text)


def _identity(value: Json) -> str:
    return whyflow.json_text(value, sort_keys=True)


def _new_placeholder() -> str:
    return f"[hidden:{''.join(random.SystemRandom().choices(string.ascii_lowercase, k=8))}]"
