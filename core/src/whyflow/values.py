"""JSON values, the only kind of data that moves through a workflow."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any, TypeAlias

from whyflow import lazy
from whyflow.jsontext import TooDeep as TooDeep
from whyflow.jsontext import json_text, to_stored
from whyflow.numbers import SPARSE, Exact, number_text, read_fraction, read_number, whole_as_int
from whyflow.undecodable import Undecodable

# A recursive alias would need a cast at every subscript, and says no more than the name does.
Json: TypeAlias = Any
Keys: TypeAlias = tuple[str | int, ...]

HIDDEN = "***"
MAX_DEPTH = 200
_FEW = 16  # Most configs and outputs are flat objects of no more members, which need no bookkeeping.
_ATOMS = frozenset({str, int, bool, type(None)})

_IDENTIFIER = lazy.pattern(r"[A-Za-z_][A-Za-z0-9_]*")
_KINDS: dict[type, str] = {
    type(None): "null",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    Exact: "a number",
    list: "a list",
    dict: "an object",
}


def kind_of(value: Json) -> str:
    """Name a value's type as a sentence would: "a number", "text"."""
    return "text" if isinstance(value, str) else _KINDS.get(type(value), type(value).__name__)


def compact(value: Json) -> str:
    """JSON without spaces, and with every character as it is."""
    return json_text(value)


def in_backticks(value: Json) -> str:
    """JSON that can stand between the backticks of an expression."""
    return json_text(value, spaces=True).replace("`", "\\u0060")


def same(a: Json, b: Json, visit: Callable[[int], None] = lambda _: None) -> bool:
    """JSON equality. Python's own holds true to be 1, at any depth. `visit` is told each container's size."""
    if not isinstance(a, list | dict):
        return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)
    if a is b:
        return True
    if kind_of(a) != kind_of(b) or len(a) != len(b):
        return False
    visit(len(a))
    if isinstance(a, list):
        return all(same(left, right, visit) for left, right in zip(a, b, strict=True))
    return all(key in b and same(value, b[key], visit) for key, value in a.items())


def canonical(value: Json) -> str:
    """A text that two values share if and only if they are the `same`."""
    return to_stored(whole_as_int(value), spaces=True, sort_keys=True)


def to_text(value: Json) -> str:
    """Text as it is, anything else as compact JSON."""
    return value if isinstance(value, str) else compact(value)


def path_text(keys: Keys) -> str:
    """Spell a path as an expression would: `body.lines[0]."unit price"`."""
    return "".join(map(_segment, keys)).removeprefix(".")


def _segment(key: str | int) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    return "." + (key if _IDENTIFIER.fullmatch(key) else json.dumps(key, ensure_ascii=not key.isprintable()))


def texts_in(value: Json, place: Keys = ()) -> Iterator[tuple[Keys, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(each, (*place, key))


def dig(value: Json, keys: Keys) -> Json:
    """The value at a path, or null where the path leads nowhere. What is inside a hidden value is hidden."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
            value = value[key]
        else:
            return HIDDEN if value == HIDDEN else None
    return value


def put(value: Json, keys: Keys, new: Json) -> Json:
    """A copy with `new` at a path that exists. Only the containers on the path are copied."""
    if not keys:
        return new
    copy = value.copy()
    copy[keys[0]] = put(value[keys[0]], keys[1:], new)
    return copy


def copied(value: Json) -> Json:
    """A copy that shares no list or object with the value. Unlike `as_json`, it leaves a `Text` whole."""
    if isinstance(value, dict):
        return {key: copied(each) for key, each in value.items()}
    return [copied(each) for each in value] if isinstance(value, list) else value


def fits(value: Json, size: int) -> bool:
    """Whether a value takes roughly `size` characters or fewer, found without looking at more than that."""
    return size_of(value, size) <= size


def size_of(value: Json, most: int) -> int:
    """Roughly the characters that a value takes. Counting stops once it is past `most`."""
    if type(value) is dict and len(value) <= _FEW:
        size = 2
        for key, member in value.items():
            if (kind := type(member)) is str:
                size += len(key) + len(member) + 5
            elif kind is int or kind is bool or member is None:
                size += len(key) + 7
            else:
                return _size_by_levels(value, most)
        return size
    if isinstance(value, (list, dict)):
        return _size_by_levels(value, most)
    return len(value) + 2 if isinstance(value, str) else 4


def _size_by_levels(value: Json, most: int) -> int:
    # A list or an object can stand in many places of one level, and is then gone through once.
    size = 0
    level: dict[int, list[Any]] = {id(value): [value, 1]}
    while level:
        below: dict[int, list[Any]] = {}
        for container, times in level.values():
            size += (len(container) + 2) * times
            if size > most:
                return int(size)
            if isinstance(container, dict):
                size += (sum(map(len, container)) + 2 * len(container)) * times
                container = container.values()
            for member in container:
                if (kind := type(member)) is str:
                    size += (len(member) + 2) * times
                elif kind is int or kind is bool or member is None:
                    size += 4 * times
                elif isinstance(member, (list, dict)):
                    below.setdefault(id(member), [member, 0])[1] += times
                elif isinstance(member, float) and (type(member) is Exact or 0 < abs(member) < 1e-4):
                    size += len(number_text(member)) * times  # 1e300 is 301 characters once it is text.
                else:
                    size += (len(member) + 2 if isinstance(member, str) else 4) * times
        level = below
    return size


def as_json(value: object, _depth: int = 0) -> Json:
    """A copy made of plain JSON types. Raises ValueError for what JSON can't hold."""
    if type(value) in _ATOMS:
        return value
    if _depth > MAX_DEPTH:
        raise TooDeep(f"it is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, (dict, Mapping)):
        copy = {}
        for key, item in value.items():
            if not isinstance(key, str):
                raise ValueError(
                    f"it has a key of the Python type {type(key).__name__}, and JSON keys are text"
                )
            copy[key] = item if type(item) in _ATOMS else as_json(item, _depth + 1)
        return copy
    if isinstance(value, (list, tuple)):
        return [as_json(item, _depth + 1) for item in value]
    if isinstance(value, str):
        return value if isinstance(value, Undecodable) else str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, Exact):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return float(value) if abs(value) < SPARSE else read_fraction(repr(float(value)))
    if isinstance(value, Decimal) and value.is_finite():
        return read_number(str(value))
    found = value if isinstance(value, float | Decimal) else f"a Python {type(value).__name__}"
    raise ValueError(f"it holds {found}, which JSON can't")
