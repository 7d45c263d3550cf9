"""The shapes of Python annotations and of config classes."""

from __future__ import annotations

import functools
import keyword
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from whyflow.configs import shapes
from whyflow.configs.records import Field, Record
from whyflow.configs.shapes import ANY, UNKNOWN, Inspection, Mismatch, Shape
from whyflow.contracts.connectors import Connection, Tool
from whyflow.contracts.fields import Duration, options_of
from whyflow.contracts.notifiers import Notifier, NotifierName
from whyflow.times import duration_text
from whyflow.values import Json, Keys, as_json, to_text
from whyflow.words import listing

_PLAIN: dict[object, Shape] = {
    Any: ANY,
    object: ANY,
    None: shapes.NULL,
    type(None): shapes.NULL,
    bool: shapes.BOOLEAN,
    int: shapes.Number(whole=True),
    float: shapes.Number(whole=False),
    Duration: shapes.DurationShape(),
}


class Link(shapes.Textual):
    """The name of a connection or a tool. `types` are the connection types that it accepts, or any."""

    def __init__(self, cls: type, types: tuple[str, ...], *, opens: bool = True) -> None:
        self.cls, self.types, self._opens = cls, types, opens
        self.words = "a tool name" if cls is Tool else "a connection name"

    def accepts(self, connection_type: str) -> bool:
        return not self.types or connection_type in self.types

    def refusal(self, name: str, connection_type: str) -> str:
        wanted = f"this needs {listing(self.types, 'or')}" if self.types else "this needs another"
        wanted += ", which can notify people" * (self.cls is Notifier)
        return f"The connection {name} is of the type {connection_type}, and {wanted}."

    def advice(self, value: Json) -> str:
        return "Declare it under connections, and write its name here."

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        name = to_text(value)
        if found.resolver is None:
            return found.link(self, name, path)
        if not self._opens:
            return name
        try:
            if self.cls is Tool:
                return found.resolver.tool(name)
            connection = found.resolver.connection(name)
        except ValueError as error:
            return found.add(path, sentence(error))
        if isinstance(connection, self.cls) and self.accepts(connection.type):
            return connection
        return found.add(path, self.refusal(name, connection.type))


class ConfigClass(Record):
    """The shape of an attrs class. Its fields are read late, since a class may contain itself."""

    def __init__(self, cls: type) -> None:
        super().__init__({})
        self.cls = cls
        self.attributes = {key_of(each): each for each in attrs.fields(cls) if each.init}

    @functools.cached_property
    def fields(self) -> Mapping[str, Field]:
        hints = typing.get_type_hints(self.cls)
        return {
            key: _field(attribute, hints.get(attribute.name, attribute.type or Any))
            for key, attribute in self.attributes.items()
        }

    @functools.cached_property
    def _required(self) -> frozenset[str]:
        return frozenset(key for key, field in self.fields.items() if field.required)

    @functools.cached_property
    def _checks(self) -> dict[str, Callable[[Json], bool]]:
        named_alike = (key for key, each in self.attributes.items() if each.alias == key)
        return {key: self.fields[key].shape.is_ready for key in named_alike}

    def takes_as_it_is(self, value: Json) -> bool:
        """A quick look. If true, the members of the value are the arguments for an instance."""
        checks = self._checks
        if type(value) is not dict or not self._required.issubset(value):
            return False
        for key, each in value.items():  # noqa: SIM110 (a generator would take as long as the checks)
            if key not in checks or not checks[key](each):
                return False
        return True

    def _inspect(self, value: Json, path: Keys, found: Inspection) -> Any:
        arguments = (self._built if found.building else self._checked)(value, path, found)
        try:
            return UNKNOWN if arguments is None else self.cls(**arguments)
        except ValueError as error:
            return found.add(path, sentence(error))

    def _built(self, value: Json, path: Keys, found: Inspection) -> dict[str, Any] | None:
        # A union tries each of its classes, and the wrong one must cost nothing and open no connection.
        if not self.attributes.keys() >= value.keys() >= self._required:
            raise Mismatch
        arguments = {}
        for key, each in value.items():
            arguments[self.attributes[key].alias] = self.fields[key].shape.inspect(each, (*path, key), found)
        return arguments

    def _checked(self, value: Json, path: Keys, found: Inspection) -> dict[str, Any] | None:
        known = len(found.misfits)
        built = super()._inspect(value, path, found)
        for key, each in built.items():
            self._validate(key, each, (*path, key), found)
        if len(found.misfits) > known or len(built) < len(value) or found.partial:
            return None
        return {self.attributes[key].alias: each for key, each in built.items()}

    def _validate(self, key: str, value: Any, path: Keys, found: Inspection) -> None:
        """Run one field's validator by itself, so that a template elsewhere doesn't put off its verdict."""
        attribute = self.attributes[key]
        if attribute.validator is None or attribute.converter is not None:
            return
        try:
            attribute.validator(None, attribute, value)
        except ValueError as error:
            found.add(path, sentence(error))
        except AttributeError:
            # It compares with other fields, and has its say when the instance is made.
            return


def sentence(error: ValueError) -> str:
    """What a validator said. Those of attrs pass more arguments after their message."""
    text = str(error.args[0] if error.args else "").strip() or "The config is not valid"
    return text if text.endswith((".", "?", "!")) else f"{text}."


def key_of(attribute: attrs.Attribute[Any]) -> str:
    """A field's key in a file. A Python keyword loses its underscore: `from_` is `from`."""
    name = attribute.alias or attribute.name
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name


@functools.cache
def shape_of(annotation: Any, connection_types: tuple[str, ...] = ()) -> Shape:
    """Raises TypeError for an annotation that a config can't have."""
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if annotation in _PLAIN:
        return _PLAIN[annotation]
    if origin is typing.Literal:
        return shapes.Choice(*arguments)
    if origin in (typing.Union, types.UnionType):
        members = [shape_of(each, connection_types) for each in arguments]
        return ANY if ANY in members else shapes.Either(*members)
    if origin in (list, Sequence) or (origin is tuple and arguments[1:] == (...,)):
        element = shape_of(arguments[0], connection_types) if arguments else ANY
        return shapes.ListOf(element, tuple if origin is tuple else list)
    if origin in (dict, Mapping):
        return shapes.MapOf(shape_of(arguments[1], connection_types) if arguments else ANY)
    return _class_shape(annotation, connection_types)


def _class_shape(cls: Any, connection_types: tuple[str, ...]) -> Shape:
    if cls is NotifierName:
        return Link(Notifier, connection_types, opens=False)
    if isinstance(cls, type) and issubclass(cls, str):
        return shapes.TEXT
    if isinstance(cls, type) and issubclass(cls, Connection | Tool):
        return Link(cls, connection_types)
    if attrs.has(cls):
        return ConfigClass(cls)
    raise TypeError(f"a config field can't be of the type {getattr(cls, '__name__', cls)}")


def _field(attribute: attrs.Attribute[Any], annotation: Any) -> Field:
    options = options_of(attribute)
    shape = shape_of(annotation, options.connection_types)
    required = attribute.default is attrs.NOTHING
    return Field(shape, options.doc, required, _default(attribute.default, shape), options.credential)


def _default(default: Any, shape: Shape) -> Json:
    """A default as it would be written, or null if JSON can't say it."""
    if factory := getattr(default, "factory", None):
        return factory() if factory in (list, dict) else None
    members = shape.members if isinstance(shape, shapes.Either) else (shape,)
    if isinstance(default, int | float) and _PLAIN[Duration] in members:
        return duration_text(default)
    try:
        return as_json(default)
    except ValueError:
        return None
