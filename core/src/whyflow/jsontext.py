"""JSON as text, read and written with every number exact."""

from __future__ import annotations

import functools
import json
import marshal
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NoReturn

from whyflow import lazy
from whyflow.numbers import Exact, Number, is_number, number_text, read_fraction, read_number
from whyflow.undecodable import Undecodable

# How Python ends a float that has an exponent. A match inside a string only costs time.
_EXPONENT = lazy.pattern(r"e[+-][0-9]{2,3}(?![^,\]}\n])")
# A stored `Exact` ends so, and a float never does. Text without it can be read at full speed.
_SPECIAL = "E0"
# A stored `Undecodable` holds this number. No `Exact` is zero, and so no data can pass for one.
_MARK = f"-0{_SPECIAL}"


class TooDeep(ValueError):
    """The error for JSON that is valid, but nested past the limit."""


class Endless(float):
    """An infinity or NaN that is to be stored. `to_stored_quickly` would write a plain one as null."""


def parse_json(text: str | bytes) -> Any:
    """The value of a JSON text.

    Raises ValueError: `json.JSONDecodeError` for bad syntax, and others for NaN, a number past the
    limits, and nesting that Python can't follow.
    """
    try:
        return json.loads(text, parse_float=read_fraction, parse_constant=_no_number)
    except RecursionError:
        raise TooDeep("it is nested too deeply") from None


def _no_number(name: str) -> NoReturn:
    raise ValueError(f"it holds {name}, which JSON can't")


def json_text(
    value: Any,
    *,
    indent: int | None = None,
    spaces: bool = False,
    sort_keys: bool = False,
    ascii: bool = False,
) -> str:
    """A value as JSON, with numbers in plain digits. `spaces` puts one after each comma and colon."""
    encoder = _encoder(indent, spaces, sort_keys, ascii)
    if is_plain(value) and not _EXPONENT.search(text := encoder.encode(value)):
        return text
    return _written(value, encoder, _in_digits)


def spelled(value: Any, spell: Callable[[Number], str]) -> str:
    """Compact JSON in which `spell` writes each number."""
    encoder = _encoder(None, False, False, False)
    return _written(value, encoder, lambda each: spell(each) if is_number(each) else None)


def to_stored(value: Any, *, spaces: bool = False, sort_keys: bool = False) -> str:
    """A value as it is stored: ASCII, so that a NUL or half a surrogate pair is safe in any database."""
    encoder = _encoder(None, spaces, sort_keys, True)
    return encoder.encode(value) if is_plain(value) else _written(value, encoder, _for_storage)


def to_stored_quickly(value: Any) -> str:
    """As `to_stored`, but floats may be spelled otherwise, so it is not for digests. See also `Endless`."""
    try:
        data = _quick_encoder()(value)
    except TypeError:  # An integer beyond 64 bits, or half a surrogate pair.
        return to_stored(value)
    return data.decode() if data.isascii() else to_stored(value)


@functools.cache
def _quick_encoder() -> Callable[[Any], bytes]:
    import orjson

    def as_fragment(value: Any) -> object:
        return orjson.Fragment(to_stored(value))

    return functools.partial(orjson.dumps, default=as_fragment, option=orjson.OPT_PASSTHROUGH_SUBCLASS)


def from_stored(text: str) -> Any:
    """The value that `to_stored` wrote."""
    return (_CAREFUL if _SPECIAL in text else _QUICK).decode(text)


def is_plain(value: Any) -> bool:
    """Whether a value holds built-in types alone, and so no `Exact` and no `Undecodable`."""
    # marshal refuses subclasses, and goes through a value many times faster than Python code can.
    try:
        marshal.dumps(value)
    except ValueError:
        return False
    return True


@functools.cache
def _encoder(indent: int | None, spaces: bool, sort_keys: bool, ascii: bool) -> json.JSONEncoder:
    separators = (", " if spaces and indent is None else ",", ": " if spaces or indent is not None else ":")
    return json.JSONEncoder(
        ensure_ascii=ascii, check_circular=False, sort_keys=sort_keys, indent=indent, separators=separators
    )


def _in_digits(value: Any) -> str | None:
    if isinstance(value, Decimal):
        value = read_number(str(value))
    return number_text(value) if type(value) in (int, float, Exact) else None


def _for_storage(value: Any) -> str | None:
    if isinstance(value, Undecodable):
        return f'{{"undecodable":{_MARK},"encoding":{json.dumps(value.encoding)},"size":{value.size}}}'
    return number_text(value) + _SPECIAL if isinstance(value, Exact) else None


def _written(
    value: Any, encoder: json.JSONEncoder, spell: Callable[[Any], str | None], margin: str = "\n"
) -> str:
    """What the encoder would write, if it had a hook that let `spell` give the text of a value."""
    if not isinstance(value, (dict, list, tuple)) or not value:
        return spell(value) or encoder.encode(value)
    inner, outer = ("", "") if encoder.indent is None else (margin + " " * int(encoder.indent), margin)
    if isinstance(value, dict):
        keys = sorted(value) if encoder.sort_keys else value
        names = [encoder.encode(str(key)) + encoder.key_separator for key in keys]
        members, brackets = [value[key] for key in keys], "{}"
    else:
        names, members, brackets = [""] * len(value), list(value), "[]"
    parts = [name + _written(each, encoder, spell, inner) for name, each in zip(names, members, strict=True)]
    return brackets[0] + inner + (encoder.item_separator + inner).join(parts) + outer + brackets[1]


def _mark_or_fraction(text: str) -> Any:
    if not text.endswith(_SPECIAL):
        return float(text)
    return Undecodable if text == _MARK else read_fraction(text)


def _unmarked(data: dict[str, Any]) -> Any:
    return Undecodable(data["encoding"], data["size"]) if data.get("undecodable") is Undecodable else data


_QUICK = json.JSONDecoder()
_CAREFUL = json.JSONDecoder(parse_float=_mark_or_fraction, object_hook=_unmarked)
