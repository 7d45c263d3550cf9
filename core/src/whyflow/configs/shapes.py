"""Shapes: what a value must look like.

Each rule is written once, in a shape's `inspect`. The `Inspection` says what is wanted of it: every fault of
a file, or the config of an attempt.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import attrs

from whyflow import structs
from whyflow.contracts.connectors import Connection, Tool
from whyflow.numbers import is_number
from whyflow.times import parse_duration
from whyflow.values import Json, Keys, copied, kind_of, path_text, same, to_text
from whyflow.words import listing, nearest

UNKNOWN: Any = object()
"""What `inspect` gives for a value that is faulty, or that only a run can tell."""

TEMPLATE_SCHEMA = {"type": "string", "pattern": r"\$\{\{"}
_NULL_HINT = "Its template gave null. Give that a default with not_null(value, default)."
_DURATION_PATTERN = r"^ *([0-9]+(\.[0-9]+)? ?(ms|s|m|h|d) ?)+ *$"


class Resolver(Protocol):
    """The source of the connections and tools that a config names. Either method may raise `Failure`."""

    def connection(self, name: str) -> Connection: ...

    def tool(self, name: str) -> Tool: ...


@structs.frozen
class Misfit:
    """One fault of a value. `on_key`: it is the last key of the path, and not its value."""

    code: str
    message: str
    hint: str
    path: Keys
    on_key: bool = False


@structs.define
class Inspection:
    """The terms of one inspection, and what it found.

    under: the path to the value, for messages. whole: what to call the value when that is empty.
    resolver: opens the connections and tools that are named. Without one, `link` checks their names.
    templates: texts may hold templates. partial: required keys may be absent.
    building: only the result is wanted. The first fault raises Mismatch, and JSON values are copied.
    """

    under: Keys = ()
    whole: str = "The config"
    link: Callable[[Any, str, Keys], Any] = lambda _shape, _name, _path: UNKNOWN
    templates: bool = False
    partial: bool = False
    building: bool = False
    resolver: Resolver | None = None
    misfits: list[Misfit] = attrs.Factory(list)

    def name(self, path: Keys) -> str:
        return path_text(self.under + path) or self.whole

    def knows(self, results: Iterable[Any]) -> bool:
        return self.building or all(each is not UNKNOWN for each in results)

    def lets_pass(self, shape: Shape, values: Iterable[Json]) -> bool:
        """Whether no member of a list or mapping needs a look of its own. It keeps long ones cheap."""
        return self.building and (shape is ANY or (shape is TEXT and set(map(type, values)) <= {str}))

    def add(
        self, path: Keys, message: str, hint: str = "", code: str = "config_invalid", on_key: bool = False
    ) -> Any:
        if self.building:
            raise Mismatch(message)
        self.misfits.append(Misfit(code, message, hint, path, on_key))
        return UNKNOWN


class Mismatch(ValueError):
    """The end of an inspection that is `building`, at its first fault."""


class Shape:
    """Any JSON value. Subclasses narrow it."""

    words = "any value"
    example = ""

    def takes(self, value: Json) -> bool:
        """Whether the value is of this shape's own kind, whatever it holds."""
        return True

    def is_ready(self, value: Json) -> bool:
        """A quick look. If true, `inspect` would give back this very value."""
        return False

    def spells(self, value: Json) -> bool:
        """Whether a number, boolean or null is meant as text here."""
        return False

    def member(self, container: Json, key: str | int) -> Shape:
        """The shape of what a list or mapping holds under a key."""
        return ANY

    def schema(self, templates: bool = False, within: tuple[Shape, ...] = ()) -> Json:
        """JSON Schema. `within` holds the shapes around this one, since a class may contain itself."""
        own = {} if self in within else self._schema(templates, (*within, self))
        return {"anyOf": [own, TEMPLATE_SCHEMA]} if templates and own and self is not TEXT else own

    def inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        """The Python value. Each fault is added to `found`, and gives UNKNOWN."""
        if found.templates and isinstance(value, str) and "${{" in value:
            if self.takes(value) or (value.startswith("${{") and value.endswith("}}")):
                return UNKNOWN
            hint = "Only a value that is one whole ${{ }} keeps its type."
            return found.add(path, f"{found.name(path)} must be {self.words}, but this gives text.", hint)
        if self.takes(value) or (isinstance(value, int | float) and self.spells(value)):
            return self._inspect(value, path, found)
        given = "but it has no value" if value is None else f"not {kind_words(value)}"
        # By the time that names are resolved the file has been checked, so a null came from a template.
        hint = _NULL_HINT if value is None and found.resolver is not None else self.advice(value)
        return found.add(path, f"{found.name(path)} must be {self.words}, {given}.", hint)

    def advice(self, value: Json) -> str:
        """A hint for a value of the wrong kind."""
        return f"For example: {self.example}" if self.example else ""

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        return value

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        return {}


def kind_words(value: Json) -> str:
    return "a mapping" if isinstance(value, dict) else kind_of(value)


class _Null(Shape):
    words = "null"

    def takes(self, value: Json) -> bool:
        return value is None

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        return {"type": "null"}


class Textual(Shape):
    words = "text"

    def takes(self, value: Json) -> bool:
        return isinstance(value, str)

    def is_ready(self, value: Json) -> bool:
        return self is TEXT and isinstance(value, str)

    def spells(self, value: Json) -> bool:
        return True

    def advice(self, value: Json) -> str:
        if isinstance(value, list | dict):
            return 'Text that holds ": " or starts with a bracket goes in quotes.'
        return 'For empty text, write "".'

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        return to_text(value)

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        return {"type": ["string", "number", "boolean"]}


class _Boolean(Shape):
    words = "true or false"

    def takes(self, value: Json) -> bool:
        return isinstance(value, bool)

    is_ready = takes

    def advice(self, value: Json) -> str:
        return "Write true or false without quotes; yes, no, on and off are text." * isinstance(value, str)

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        return {"type": "boolean"}


class Number(Shape):
    def __init__(self, whole: bool, least: int | None = None, most: int | None = None) -> None:
        self.whole, self.least, self.most = whole, least, most
        self.words = "a whole number" if whole else "a number"

    def takes(self, value: Json) -> bool:
        return is_number(value)

    def is_ready(self, value: Json) -> bool:
        return type(value) is (int if self.whole else float) and not self._wanted(value)

    def advice(self, value: Json) -> str:
        hint = "Write it without quotes or leading zeros. In a template, to_number() converts text."
        return hint if isinstance(value, str) and value.strip("+-0123456789. ") == "" else ""

    def _wanted(self, value: float) -> str:
        if self.least is not None and value < self.least:
            return f"at least {self.least:,}"
        if abs(value) > (self.most or 1e308):
            return f"at most {self.most:,}" if self.most else "smaller"
        return self.words if self.whole and value != int(value) else ""

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        if wanted := self._wanted(value):
            return found.add(path, f"{found.name(path)} must be {wanted}.")
        return int(value) if self.whole else value if isinstance(value, float) else float(value)

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        bounds = {"minimum": self.least, "maximum": self.most}
        kind = "integer" if self.whole else "number"
        return {"type": kind} | {key: bound for key, bound in bounds.items() if bound is not None}


class Choice(Shape):
    def __init__(self, *options: Json) -> None:
        self.options = options
        self.words = listing([to_text(option) for option in options], "or", most=30)

    def takes(self, value: Json) -> bool:
        return any(kind_of(option) == kind_of(value) for option in self.options)

    def spells(self, value: Json) -> bool:
        return not self.takes(value) and self.takes("")

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        given = to_text(value) if self.spells(value) else value
        for option in self.options:
            if same(option, given):
                return option
        meant = nearest(to_text(value)[:100], map(to_text, self.options))
        hint = f"Did you mean {meant}?" if meant else ""
        return found.add(path, f"{found.name(path)} must be {self.words}.", hint)

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        return {"enum": list(self.options)}


class DurationShape(Shape):
    """A duration. `positive` refuses a zero."""

    words = "a duration"
    example = "30s, 5m or 1h30m"

    def __init__(self, positive: bool = False) -> None:
        self.positive = positive

    def takes(self, value: Json) -> bool:
        # A bare number is taken in order to be told that it lacks a unit.
        return isinstance(value, str) or is_number(value)

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        try:
            seconds = parse_duration(value)
            if self.positive and not seconds:
                raise ValueError("it must be longer than zero")
            return seconds
        except ValueError as error:
            cause, _, advice = str(error).rpartition(": ") if ": " in str(error) else (error, "", "")
            hint = advice and f"{advice.capitalize()}."
            return found.add(path, f"{found.name(path)}: {cause}.", hint, "duration_invalid")

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        return {"type": "string", "pattern": _DURATION_PATTERN}


class ListOf(Shape):
    def __init__(self, element: Shape, make: Callable[[Any], Any] = list, example: str = "") -> None:
        self.element, self.make, self.example = element, make, example
        self.words = "a list" if element is ANY else f"a list of {_plural(element)}"

    def takes(self, value: Json) -> bool:
        return isinstance(value, list)

    def member(self, container: Json, key: str | int) -> Shape:
        return self.element

    def advice(self, value: Json) -> str:
        if isinstance(value, dict):
            return 'Start each entry with "- ".'
        return super().advice(value) or "Put it in square brackets, even a single one: [a, b]."

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        if found.lets_pass(self.element, value):
            return self.make(value if self.element is TEXT else copied(value))
        built = [self.element.inspect(each, (*path, index), found) for index, each in enumerate(value)]
        return self.make(built) if found.knows(built) else UNKNOWN

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        return {"type": "array", "items": self.element.schema(templates, within)}


class MapOf(Shape):
    def __init__(self, element: Shape, example: str = "") -> None:
        self.element, self.example = element, example
        self.words = "a mapping" if element is ANY else f"a mapping of names to {_plural(element)}"

    def takes(self, value: Json) -> bool:
        return isinstance(value, dict)

    def member(self, container: Json, key: str | int) -> Shape:
        return self.element

    def advice(self, value: Json) -> str:
        return super().advice(value) or 'Write each entry as "name: value", with no dash before it.'

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        if found.lets_pass(self.element, value.values()):
            return copied(value)
        built = {key: self.element.inspect(each, (*path, key), found) for key, each in value.items()}
        return built if found.knows(built.values()) else UNKNOWN

    def _schema(self, templates: bool, within: tuple[Shape, ...]) -> Json:
        return {"type": "object", "additionalProperties": self.element.schema(templates, within)}


class _Data(Shape):
    """Any JSON value, which is known only if it holds no template."""

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        if found.building:
            return copied(value)
        return UNKNOWN if found.templates and _has_template(value) else value


def _has_template(value: Json) -> bool:
    if isinstance(value, list | dict):
        return any(map(_has_template, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "${{" in value


class Either(Shape):
    """A union. A value goes to a member of its own kind, and is turned into text only if there is none."""

    def __init__(self, *members: Shape) -> None:
        self.members = members
        named = [member.words for member in members if member is not NULL]
        self.words = listing(list(dict.fromkeys(named)), "or")

    def takes(self, value: Json) -> bool:
        return any(member.takes(value) for member in self.members)

    def spells(self, value: Json) -> bool:
        return not self.takes(value) and any(member.spells(value) for member in self.members)

    def member(self, container: Json, key: str | int) -> Shape:
        shapes = (member.member(container, key) for member in self._candidates(container))
        return next((shape for shape in shapes if shape is not ANY), ANY)

    def advice(self, value: Json) -> str:
        return self.members[0].advice(value)

    def _candidates(self, value: Json) -> Sequence[Shape]:
        own = [member for member in self.members if member.takes(value)]
        return own or [member for member in self.members if member.spells(value)]

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        def faults(member: Shape) -> int:
            trial = Inspection(templates=found.templates, partial=found.partial)
            member.inspect(value, path, trial)
            return len(trial.misfits)

        candidates = self._candidates(value)
        if len(candidates) == 1:
            return candidates[0].inspect(value, path, found)
        if not found.building:
            return min(candidates, key=faults).inspect(value, path, found)
        for member in candidates[:-1]:
            with contextlib.suppress(Mismatch):
                return member.inspect(value, path, found)
        return candidates[-1].inspect(value, path, found)

    def schema(self, templates: bool = False, within: tuple[Shape, ...] = ()) -> Json:
        return {"anyOf": [member.schema(templates, within) for member in self.members]}


def _plural(shape: Shape) -> str:
    if isinstance(shape, Either | Choice | _Boolean):
        return f"values ({shape.words})"
    first, of, rest = shape.words.removeprefix("a ").partition(" of ")
    return f"{first}s{of}{rest}"


ANY = _Data()
NULL = _Null()
TEXT = Textual()
BOOLEAN = _Boolean()
