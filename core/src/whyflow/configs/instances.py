"""Config classes: from JSON to an instance, strictly, and from a class to its description."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import attrs

from whyflow import reports
from whyflow.configs.classes import ConfigClass, key_of, sentence, shape_of
from whyflow.configs.records import Record
from whyflow.configs.shapes import Inspection, Misfit, Resolver, Shape
from whyflow.contracts.fields import FieldOptions, options_of
from whyflow.failures import Failure
from whyflow.values import Json

_MOST_TOLD = 10


def structure(cls: Any, value: Json, links: Resolver) -> Any:
    """An instance of a config class from a rendered value. For `Json`, the value itself.

    Raises the Failure `config_invalid`, or one that `links` raised.
    """
    if cls is Any:
        return value
    shape = shape_of(cls)
    try:
        if type(shape) is ConfigClass and shape.takes_as_it_is(value):
            return cls(**value)
        return shape.inspect(value, (), Inspection(resolver=links, building=True))
    except ValueError as error:
        raise _failure(shape, value, Inspection(resolver=links), error) from None


def _failure(shape: Shape, value: Json, found: Inspection, error: ValueError) -> Failure:
    """The failure that tells of every fault, and not only of the first."""
    shape.inspect(value, (), found)
    misfits = found.misfits[:_MOST_TOLD] or [Misfit("config_invalid", sentence(error), "", ())]
    return Failure(
        "config_invalid",
        "\n".join(misfit.message for misfit in misfits),
        fix=" ".join(dict.fromkeys(misfit.hint for misfit in misfits if misfit.hint)),
        field=misfits[0].path,
        sent=False,
        retry="never",
    )


def describe(cls: Any) -> list[reports.FieldReport]:
    """A config's fields, with their types in words. `Json` has none."""
    shape = shape_of(cls)
    return [
        {
            "name": name,
            "type": field.shape.words,
            "required": field.required,
            "default": field.default,
            "doc": field.doc,
        }
        for name, field in (shape.fields.items() if isinstance(shape, Record) else ())
    ]


def json_schema(cls: Any, templates: bool = False) -> Json:
    """JSON Schema of a config. With `templates`, any value may be a template instead."""
    return shape_of(cls).schema(templates)


@functools.cache
def in_parts(cls: Any) -> frozenset[str]:
    """The top-level fields that want their text as a `Text`."""
    return _fields_with(cls, lambda options: options.in_parts)


@functools.cache
def unrecorded(cls: Any) -> frozenset[str]:
    """The top-level fields that are left out of the record."""
    return _fields_with(cls, lambda options: not options.recorded)


def _fields_with(cls: Any, test: Callable[[FieldOptions], bool]) -> frozenset[str]:
    attributes = attrs.fields(cls) if attrs.has(cls) else ()
    return frozenset(key_of(each) for each in attributes if test(options_of(each)))
