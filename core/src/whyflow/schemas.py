"""JSON Schema checks that say what is wrong in plain words. Nothing is ever fetched."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any

from whyflow import structs
from whyflow.jsontext import from_stored, is_plain, json_text, to_stored
from whyflow.numbers import Exact
from whyflow.schema_patterns import MOST_BACKTRACKS, backtracks
from whyflow.values import Json, Keys, dig, kind_of, path_text, to_text
from whyflow.words import count, listing, nearest, suggestion

_TOO_COSTLY = "shorter, since the schema has a pattern that backtracks, as a look-ahead does"
MOST_FAULTS = 100

_TYPES = {
    "string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false",
    "array": "a list", "object": "an object", "null": "null",
}  # fmt: skip
_BOUNDS = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "more than",
    "exclusiveMaximum": "less than",
}
_SIZES = {
    "minLength": ("text of at least", "character"),
    "maxLength": ("text of at most", "character"),
    "minItems": ("a list of at least", "element"),
    "maxItems": ("a list of at most", "element"),
    "additionalItems": ("a list of at most", "element"),
    "minProperties": ("an object with at least", "key"),
    "maxProperties": ("an object with at most", "key"),
}
_FIXED = {
    "uniqueItems": "a list without repeated elements",
    "contains": "a list with an element of the required form",
    "not": "something other than what the schema rules out",
    "falseSchema": "left out",
    "propertyNames": "an object whose keys have the allowed form",
    "oneOf": "of exactly one of the allowed forms",
}
_FORMATS = {
    "date": "2030-01-31", "time": "09:00:00Z", "date-time": "2030-01-31T09:00:00Z", "duration": "PT5M",
    "email": "ada@example.com", "hostname": "example.com", "uri": "https://example.com/a",
    "ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "uuid": "", "regex": "", "uri-reference": "",
    "uri-template": "", "iri": "", "iri-reference": "", "idn-email": "", "idn-hostname": "",
    "json-pointer": "", "relative-json-pointer": "",
}  # fmt: skip
_NOTES = ("description", "title", "format")


@structs.frozen
class SchemaFault:
    """One way in which a value misses its schema.

    message: a sentence that starts with the path, or with "The value". It never quotes the value.
    expected: what would fit, as in "a number". given: the value at `path`, or null if there is none.
    """

    path: Keys
    message: str
    expected: str
    given: Json


def faults(schema: Json, value: Json, under: Keys = (), *, formats: bool = False) -> list[SchemaFault]:
    """The first hundred faults of a value. `under` is put before every path.

    A schema that `schema_error` refuses gives one fault that says so. With `formats`, text must also have
    its `format`, if that is one of JSON Schema's own.
    """
    if _is_simple(schema) and not (formats and schema.get("format") in _FORMATS):
        if _has_type(value, schema.get("type")):
            return []
        return [_wrong_type(under, [schema["type"]], value)]
    if not (limit := backtracks(text := to_stored(schema), value)):
        return [_must_be(under, _TOO_COSTLY, value)]
    validator = _validator(text, formats, limit)
    if isinstance(validator, str):
        return [SchemaFault(under, f"The schema is not valid: {validator}", "a valid schema", value)]
    try:
        plain = value if is_plain(value) else _for_validator(value)
        errors = [] if validator.is_valid(plain) else validator.iter_errors(plain)
    except (ValueError, RecursionError):
        return [_must_be(under, "valid Unicode, and not nested so deeply", value)]
    found = (fault for error in errors for fault in _explain(error, schema, value, under))
    return list(itertools.islice(found, MOST_FAULTS))


def schema_error(schema: Json) -> str | None:
    """Why a schema can't be used, as a sentence, or None."""
    if _is_simple(schema):
        return None
    if not isinstance(schema, dict | bool):
        return f"A schema is a mapping such as {{type: string}}, not {kind_of(schema)}."
    validator = _validator(to_stored(schema), False)
    return validator if isinstance(validator, str) else None


def _is_simple(schema: Json) -> bool:
    """Whether a schema asks for one type at most, which is not worth importing a validator for."""
    return isinstance(schema, dict) and all(
        key == "default" or (isinstance(each, str) and (key in _NOTES or (key == "type" and each in _TYPES)))
        for key, each in schema.items()
    )


def _has_type(value: Json, name: str | None) -> bool:
    if name == "integer":
        return kind_of(value) == "a number" and value == int(value)
    return name is None or kind_of(value) == ("a boolean" if name == "boolean" else _TYPES[name])


@functools.lru_cache(maxsize=512)
def _validator(schema_text: str, formats: bool, limit: int = MOST_BACKTRACKS) -> Any:
    """A validator, or the reason why there can be none."""
    import jsonschema_rs

    schema = from_stored(schema_text)
    try:
        return jsonschema_rs.validator_for(
            _for_validator(schema),
            offline=True,
            validate_formats=formats or None,
            pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=limit),
        )
    except jsonschema_rs.ValidationError as error:
        return _schema_fault(error, schema)
    except ValueError as error:
        return f"{error}."


def _for_validator(value: Json) -> Json:
    """The validator takes a Decimal, but no subclass of float or str."""
    if isinstance(value, dict):
        return {key: _for_validator(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_for_validator(each) for each in value]
    if isinstance(value, Exact):
        return value.decimal
    return str.__str__(value) if isinstance(value, str) else value


def _schema_fault(error: Any, schema: Json) -> str:
    path = tuple(error.instance_path)
    given = dig(schema, path)
    if "not present in a registry" in error.message:
        return "A $ref can only point inside the schema, as #/$defs/name does."
    if path[-1:] == ("type",) and isinstance(given, str):
        return f"{path_text(path)} can't be {given}. {suggestion(given, _TYPES)}"
    if path[-1:] == ("required",) and isinstance(given, bool):
        return f"{path_text(path)} must be a list of the keys that an object needs."
    return f"{path_text(path)}: {error.message}.".removeprefix(": ")


def _explain(error: Any, schema: Json, value: Json, under: Keys) -> Iterator[SchemaFault]:
    inner = tuple(error.instance_path)
    path, given, keyword, facts = under + inner, dig(value, inner), error.kind.name, error.kind.as_dict()
    properties = dig(schema, (*error.schema_path[:-1], "properties")) or {}
    if keyword == "required":
        key = facts["property"]
        wanted = _types_text(dig(properties, (key, "type"))) or "a value"
        yield SchemaFault((*path, key), f"{path_text((*path, key))} is required.", wanted, None)
    elif keyword in ("additionalProperties", "unevaluatedProperties"):
        for key in facts["unexpected"]:
            meant = nearest(key[:100], (name for name in properties if name not in given))
            message = f"{path_text((*path, key))} is not a known key."
            hint = f" Did you mean {meant}?" if meant else ""
            yield SchemaFault((*path, key), message + hint, "no such key", given[key])
    elif "Max limit for backtracking" in str(facts.get("error", "")):
        yield _must_be(path, _TOO_COSTLY, given)
    elif keyword == "type":
        yield _wrong_type(path, facts["types"], given)
    elif keyword in ("anyOf", "oneOf") and all(facts["context"]):
        yield from _alternatives(facts["context"], schema, value, under, inner)
    else:
        yield _must_be(path, _expected(keyword, next(iter(facts.values()), None)), given)


def _alternatives(
    branches: list[list[Any]], schema: Json, value: Json, under: Keys, inner: Keys
) -> Iterator[SchemaFault]:
    """The faults of the only alternative of the right type, or else one fault that names them all."""

    def wrong_type(error: Any) -> bool:
        return bool(error.kind.name == "type" and tuple(error.instance_path) == inner)

    path, given = under + inner, dig(value, inner)
    close = [errors for errors in branches if not any(map(wrong_type, errors))]
    if not close:
        errors = (error for errors in branches for error in errors if wrong_type(error))
        yield _wrong_type(path, [name for error in errors for name in error.kind.types], given)
        return
    told = [
        [fault for error in errors for fault in _explain(error, schema, value, under)] for errors in close
    ]
    if len(told) > 1 and all(len(each) == 1 and each[0].path == path for each in told):
        yield _must_be(path, listing([each[0].expected for each in told], "or"), given)
    else:
        yield from min(told, key=len)


def _expected(keyword: str, fact: Json) -> str:
    if keyword in _BOUNDS:
        return f"{_BOUNDS[keyword]} {to_text(fact)}"
    if keyword in _SIZES:
        return f"{_SIZES[keyword][0]} {count(fact, _SIZES[keyword][1])}"
    if keyword == "enum":
        return listing([json_text(option, spaces=True) for option in fact], "or", most=20) or "absent"
    if keyword == "format" and (example := _FORMATS.get(fact)):
        return f"text in the format {fact}, such as {example}"
    phrases = {
        "const": "exactly {}",
        "pattern": "text that matches {}",
        "format": "text in the format {}",
        "multipleOf": "a multiple of {}",
    }
    if keyword in phrases:
        return phrases[keyword].format(to_text(fact))
    return _FIXED.get(keyword, f"what the schema's {keyword} allows")


def _types_text(names: Json) -> str:
    wanted = names if isinstance(names, list) else [names]
    return listing([words for name, words in _TYPES.items() if name in wanted], "or")


def _wrong_type(path: Keys, names: list[str], given: Json) -> SchemaFault:
    return _must_be(path, _types_text(names), given, f", not {_kind(given, names)}")


def _kind(given: Json, wanted: list[str]) -> str:
    return "a fraction" if "integer" in wanted and isinstance(given, float) else kind_of(given)


def _must_be(path: Keys, expected: str, given: Json, rest: str = "") -> SchemaFault:
    return SchemaFault(path, f"{path_text(path) or 'The value'} must be {expected}{rest}.", expected, given)


# Its public name.
schema_faults = faults
