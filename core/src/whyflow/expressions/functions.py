"""The functions: what each takes, and what it does with arguments of the right types."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any

from whyflow import structs
from whyflow.expressions import arithmetic, dates
from whyflow.expressions.budget import Budget
from whyflow.expressions.faults import Fault, too_deep
from whyflow.jsontext import parse_json
from whyflow.values import Json, TooDeep, as_json, compact, kind_of, same, to_text
from whyflow.words import count, nearest

ANY = ()
TEXT = ("text",)
NUMBER = ("a number",)
TIME = TEXT + NUMBER
LIST = ("a list",)
OBJECT = ("an object",)
NUMBERS = ("a list of numbers",)
TEXTS = ("a list of texts",)
KEY = ("an expression after &",)

_ELEMENTS = {NUMBERS[0]: "a number", TEXTS[0]: "text"}
_TYPE_NAMES = {"text": "string", "a list": "array"}
_HABITS = {
    "success": "A step runs only while nothing has failed, so leave it out.",
    "failure": "Put the step under finally, with if: run.status == 'failed'.",
    "cancelled": "Put the step under finally, with if: run.status == 'cancelled'.",
    "always": "Put the step under finally, which runs after any outcome.",
    "now": "Read run.started_at, which stays the same when the run is resumed.",
    "today": "Read run.date, which stays the same when the run is retried.",
    "range": "Write the list out, as in [0, 1, 2], or have a script print it.",
}
_OTHER_NAMES = {
    "len": "length", "size": "length", "count": "length", "coalesce": "not_null", "default": "not_null",
    "str": "to_string", "string": "to_string", "int": "to_number", "float": "to_number",
    "number": "to_number", "strip": "trim", "concat": "join", "includes": "contains",
    "subtract": "sub", "multiply": "mul", "divide": "div", "strftime": "date_format",
    "strptime": "date_parse",
}  # fmt: skip


@structs.frozen
class Function:
    """A function. `takes` has the kinds for each parameter. A `budgeted` one gets the Budget first."""

    usage: str
    takes: tuple[tuple[str, ...], ...]
    run: Callable[..., Json]
    optional: int = 0
    variadic: bool = False
    budgeted: bool = False

    def kinds(self, index: int) -> tuple[str, ...]:
        return self.takes[min(index, len(self.takes) - 1)]


def accepts(kinds: tuple[str, ...], value: Json) -> bool:
    if callable(value) or kinds is KEY:
        return callable(value) and kinds is KEY
    if not kinds or kind_of(value) in kinds:
        return True
    if not isinstance(value, list):
        return False
    found = set(map(kind_of, value))
    return any(found <= {_ELEMENTS[kind]} for kind in kinds if kind in _ELEMENTS)


def misuse(name: str, given: int) -> tuple[str, str, str] | None:
    """The code, message and hint for a call that can't work, whatever its arguments hold."""
    function = FUNCTIONS.get(name)
    if function is None:
        match = _OTHER_NAMES.get(name) or nearest(name, FUNCTIONS)
        hint = f"Did you mean {match}?" if match else f"The functions are {', '.join(sorted(FUNCTIONS))}."
        return "unknown_function", f"There is no function {name}.", _HABITS.get(name, hint)
    most = len(function.takes)
    least = most - function.optional
    if least <= given and (function.variadic or given <= most):
        return None
    lead = "at least " if function.variadic else f"{least} or " if least < most else ""
    message = f"{name}() takes {lead}{count(most, 'argument')}, not {given}."
    return "wrong_arguments", message, f"Write {name}({function.usage})."


def _contains(budget: Budget, whole: Json, part: Json) -> bool:
    budget.scan(len(whole))
    if isinstance(whole, str):
        return isinstance(part, str) and part in whole
    if not isinstance(part, list | dict) and part not in (0, 1):
        return part in whole
    budget.visit(len(whole))
    return any(same(element, part, budget.visit) for element in whole)


def _join(budget: Budget, separator: str, texts: list[str]) -> str:
    budget.allow(sum(map(len, texts)) + len(separator) * (len(texts) - 1))
    return separator.join(texts)


def _replace(budget: Budget, text: str, old: str, new: str) -> str:
    budget.allow(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _split(text: str, separator: str) -> list[str]:
    # Empty text has no parts, so a loop over the lines of no output runs no times.
    return text.split(separator) if text and separator else list(text)


def _to_json(budget: Budget, value: Json) -> str:
    budget.allow_value(value)
    return compact(value)


def _to_string(budget: Budget, value: Json) -> str:
    budget.allow_value(value)
    return to_text(value)


def _from_json(text: str) -> Json:
    blind = "from_json() was given text that is not JSON."
    fix = "Look at the text: it must be one JSON value, with nothing before or after it."
    try:
        return as_json(parse_json(text.removeprefix("\ufeff")))
    except (RecursionError, TooDeep):
        raise too_deep() from None
    except json.JSONDecodeError as error:
        reason = (
            f"{error.msg} at line {error.lineno}, column {error.colno}" if text.strip() else "it is empty"
        )
    except ValueError as error:
        reason = str(error).partition(":")[0]
    raise Fault("expression_failed", f"{blind[:-1]}: {reason}.", fix, blind=blind)


def _matches(text: str, pattern: str) -> bool:
    return _compiled(pattern).search(text.encode(errors="replace")) is not None


@functools.lru_cache(maxsize=128)
def _compiled(pattern: str) -> Any:
    # RE2 takes time in proportion to the text, whatever the pattern.
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        # RE2 goes on to quote a piece of the pattern, which may be a piece of a secret.
        reason = error.args[0].decode(errors="replace").partition(":")[0]
        blind = "matches() was given a pattern that it can't read."
        fix = "Patterns use RE2 syntax, which has no look-ahead, look-behind or back-references."
        raise Fault("expression_failed", f"{blind[:-1]}: {reason}.", fix, blind=blind) from None


def _ordered_by(name: str, pick: Callable[..., Json], elements: list[Json], key: Callable[..., Json]) -> Json:
    keys = [key(element) for element in elements]
    if not accepts(NUMBERS + TEXTS, keys):
        blind = f"{name}() needs a number from every element, or text from every element."
        found = " and ".join(sorted(set(map(kind_of, keys))))
        fix = "Check the key's spelling, or leave out the elements that lack it: list[?key != null]."
        raise Fault("type_mismatch", f"{blind} It got {found}.", fix, blind=blind)
    if pick is sorted:
        return [elements[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]
    return elements[pick(range(len(keys)), key=keys.__getitem__)] if elements else None


def _by(name: str, pick: Callable[..., Json]) -> Function:
    return Function("list, &key", (LIST, KEY), functools.partial(_ordered_by, name, pick))


def _type(value: Json) -> str:
    kind = kind_of(value)
    return _TYPE_NAMES.get(kind) or kind.split()[-1]


def _merge(*objects: dict[str, Json]) -> dict[str, Json]:
    return {key: value for each in objects for key, value in each.items()}


FUNCTIONS = {
    "abs": Function("number", (NUMBER,), arithmetic.absolute),
    "add": Function("a, b", (NUMBER, NUMBER), arithmetic.add),
    "avg": Function("numbers", (NUMBERS,), arithmetic.average),
    "ceil": Function("number", (NUMBER,), arithmetic.ceiling),
    "contains": Function("list or text, value", (LIST + TEXT, ANY), _contains, budgeted=True),
    "date_add": Function("time, amount, zone", (TIME, TEXT, TEXT), dates.add, optional=1),
    "date_diff": Function("a, b, zone", (TIME, TIME, TEXT), dates.difference, optional=1),
    "date_format": Function("time, pattern, zone", (TIME, TEXT, TEXT), dates.formatted, optional=1),
    "date_parse": Function("text, pattern, zone", (TEXT, TEXT, TEXT), dates.parsed, optional=1),
    "div": Function("a, b", (NUMBER, NUMBER), arithmetic.divide),
    "ends_with": Function("text, end", (TEXT, TEXT), str.endswith),
    "fixed": Function("number, places", (NUMBER, NUMBER), arithmetic.fixed),
    "floor": Function("number", (NUMBER,), arithmetic.floor),
    "from_json": Function("text", (TEXT,), _from_json),
    "join": Function("separator, texts", (TEXT, TEXTS), _join, budgeted=True),
    "keys": Function("object", (OBJECT,), list),
    "length": Function("value", (TEXT + LIST + OBJECT,), len),
    "lower": Function("text", (TEXT,), str.lower),
    "map": Function("&expression, list", (KEY, LIST), lambda key, elements: list(map(key, elements))),
    "matches": Function("text, pattern", (TEXT, TEXT), _matches),
    "max": Function("list", (NUMBERS + TEXTS,), functools.partial(max, default=None)),
    "max_by": _by("max_by", max),
    "merge": Function("object, ...", (OBJECT,), _merge, variadic=True),
    "min": Function("list", (NUMBERS + TEXTS,), functools.partial(min, default=None)),
    "min_by": _by("min_by", min),
    "mul": Function("a, b", (NUMBER, NUMBER), arithmetic.multiply),
    "replace": Function("text, old, new", (TEXT, TEXT, TEXT), _replace, budgeted=True),
    "reverse": Function("list or text", (LIST + TEXT,), lambda value: value[::-1]),
    "round": Function("number, places", (NUMBER, NUMBER), arithmetic.rounded, optional=1),
    "sort": Function("list", (NUMBERS + TEXTS,), sorted),
    "sort_by": _by("sort_by", sorted),
    "split": Function("text, separator", (TEXT, TEXT), _split),
    "starts_with": Function("text, start", (TEXT, TEXT), str.startswith),
    "sub": Function("a, b", (NUMBER, NUMBER), arithmetic.subtract),
    "sum": Function("numbers", (NUMBERS,), arithmetic.total),
    "to_array": Function("value", (ANY,), lambda value: value if isinstance(value, list) else [value]),
    "to_json": Function("value", (ANY,), _to_json, budgeted=True),
    "to_number": Function("value", (ANY,), arithmetic.to_number),
    "to_string": Function("value", (ANY,), _to_string, budgeted=True),
    "trim": Function("text", (TEXT,), str.strip),
    "type": Function("value", (ANY,), _type),
    "upper": Function("text", (TEXT,), str.upper),
    "values": Function("object", (OBJECT,), lambda value: list(value.values())),
    # These two stop at their answer, so the evaluator runs them itself.
    "if": Function("test, then, else", (ANY, ANY, ANY), NotImplemented),
    "not_null": Function("value, default", (ANY,), NotImplemented, variadic=True),
}
