"""From the rows that a driver gives to JSON."""

from __future__ import annotations

import datetime
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal

import whyflow
from whyflow_sql import binary


class Rows:
    """The rows of one step. It fails as soon as they are past the limit, before the rest is fetched."""

    def __init__(self, max_size: int) -> None:
        self.found: list[whyflow.Json] = []
        self._max_size = self._room = max_size

    def add(self, columns: list[str], rows: Iterable[Sequence[object]]) -> None:
        if twice := [name for name in columns if columns.count(name) > 1]:
            raise _invalid(f"Two columns are named {twice[0]}.", "Give each a name of its own with AS.")
        for row in rows:
            self.found.append(
                plain := {name: _plain(each, name) for name, each in zip(columns, row, strict=True)}
            )
            self._room -= len(whyflow.json_text(plain))
            if self._room < 0:
                message = (
                    f"The rows take more than {whyflow.size_text(self._max_size)}, the limit for one value."
                )
                fix = "Select less, or a page at a time. limits.value_size in the settings raises the limit."
                raise whyflow.Failure("limit_exceeded", message, sent=False, retry="never", fix=fix)


def _plain(value: object, column: str) -> whyflow.Json:
    if value is None or isinstance(value, str | int | dict):
        return value
    if isinstance(value, float | Decimal):
        return _number(value, column)
    if isinstance(value, list | tuple):
        return [_plain(each, column) for each in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        seconds = Decimal(abs(value) // datetime.timedelta(microseconds=1)) / 1_000_000
        return f"{'-' if value.days < 0 else ''}PT{seconds:f}S"
    if isinstance(value, bytes | bytearray | memoryview):
        return binary.spelled(value)
    return str(value)


def _number(value: float | Decimal, column: str) -> whyflow.Json:
    if isinstance(value, float) and math.isfinite(value):
        return value
    try:
        return whyflow.parse_json(str(value))
    except ValueError:
        message = f"The column {column} holds a number that JSON can't: NaN, an infinity or one too long."
        raise _invalid(message, "Cast it to text, or to null.") from None


def _invalid(message: str, fix: str) -> whyflow.Failure:
    return whyflow.Failure("rows_invalid", message, sent=False, retry="never", fix=fix)
