"""Exact arithmetic on numbers as they are written, so that add(0.1, 0.2) is 0.3 and round(2.5) is 3."""

from __future__ import annotations

import functools
from decimal import ROUND_05UP, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal, Inexact

from whyflow import lazy
from whyflow.expressions.faults import Fault
from whyflow.numbers import MAX_DIGITS, Number, OutOfRange, decimal_of, is_number, read_fraction, read_number
from whyflow.values import Json

_MAX_PLACES = 300
_QUOTIENT_PLACES = 20
# These raise Inexact, an ArithmeticError, where a result would have to be rounded.
_EXACT = Context(prec=MAX_DIGITS, traps=[Inexact])
_ROUNDING = Context(prec=MAX_DIGITS)
_NUMBER = lazy.pattern(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def add(a: Number, b: Number) -> Number:
    return _plain(_EXACT.add(_exact(a), _exact(b)))


def subtract(a: Number, b: Number) -> Number:
    return _plain(_EXACT.subtract(_exact(a), _exact(b)))


def multiply(a: Number, b: Number) -> Number:
    return _plain(_EXACT.multiply(_exact(a), _exact(b)))


def divide(a: Number, b: Number) -> Number:
    if b == 0:
        raise Fault(
            "expression_failed", "div() can't divide by zero.", "Test first: if(b == 0, 0, div(a, b))."
        )
    return _quotient(_exact(a), _exact(b))


def _quotient(a: Decimal, b: Decimal) -> Number:
    """One that doesn't end is cut so that it never ends in 0 or 5, and so rounds as the true one would."""
    context = Context(prec=MAX_DIGITS, rounding=ROUND_05UP)
    quotient = context.divide(a, b)
    if context.flags[Inexact]:
        context.prec = _QUOTIENT_PLACES + max(quotient.adjusted() + 1, 0)
    return _plain(context.plus(quotient))


def absolute(number: Number) -> Number:
    return _plain(_exact(number).copy_abs()) if number < 0 else number


def floor(number: Number) -> Number:
    return _plain(_exact(number).to_integral_value(ROUND_FLOOR))


def ceiling(number: Number) -> Number:
    return _plain(_exact(number).to_integral_value(ROUND_CEILING))


def rounded(number: Number, places: Number = 0) -> Number:
    return _plain(_to_places("round", number, places))


def fixed(number: Number, places: Number) -> str:
    result = _to_places("fixed", number, places)
    return format(result or result.copy_abs(), "f")


def _to_places(name: str, number: Number, places: Number) -> Decimal:
    if abs(places) > _MAX_PLACES or places != int(places):
        message = f"{name}() takes a whole number of places, at most {_MAX_PLACES}."
        raise Fault("expression_failed", message, f"For cents, write {name}(amount, 2).")
    return _exact(number).quantize(Decimal(f"1e{-int(places)}"), ROUND_HALF_UP, _ROUNDING)


def total(numbers: list[Number]) -> Number:
    return _plain(_sum(numbers))


def average(numbers: list[Number]) -> Number | None:
    return _quotient(_sum(numbers), Decimal(len(numbers))) if numbers else None


def to_number(value: Json) -> Number | None:
    """A number, or the one that a text spells. Python's own `nan`, `inf` and `1_000` are not numbers."""
    if not isinstance(value, str):
        return value if is_number(value) else None
    text = value.strip()
    try:
        return read_number(text) if len(text) <= MAX_DIGITS and _NUMBER.fullmatch(text) else None
    except OutOfRange:
        return None


def _sum(numbers: list[Number]) -> Decimal:
    return functools.reduce(_EXACT.add, map(_exact, numbers), Decimal(0))


def _exact(number: Number) -> Decimal:
    float(number)  # Raises OverflowError before any work is spent on a huge integer.
    return decimal_of(number)


def _plain(number: Decimal) -> Number:
    """A whole result is written without a fraction: div(10, 2) is 5."""
    result = read_fraction(str(number.normalize(_EXACT)))
    return int(result) if result.is_integer() else result
