"""The functions on dates and times, which are ISO 8601 text."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal

from whyflow import lazy
from whyflow.expressions.faults import Fault
from whyflow.expressions.phrases import value_text
from whyflow.numbers import Number, decimal_of, read_number
from whyflow.times import zone_named

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST = 200
# Python takes any character between the day and the hour, so that 2030-01-31+01:00 would be one o'clock.
_ISO = lazy.pattern(r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8})([T ][0-9].*)?")
_PART = r"([0-9]{1,12}) ?(mo|ms|[ywdhms]) ?"
_MONTHS = {"y": 12, "mo": 1}
_DAYS = {"w": 7, "d": 1}
_MILLISECONDS = {"h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_CODE = lazy.pattern(r"%-?.?", re.S)
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S"}
# Only these mean the same on every system.
_OF_DAY, _OF_CLOCK = "YymdjaAbBuwGV", "HIMSfpz"


def add(time: str | Number, amount: str, zone: str | None = None) -> str:
    """Days and longer units move along the calendar, and shorter ones are time that passes."""
    moment, match = _moment(time, zone), re.fullmatch(f"([+-]?)((?:{_PART})+)", amount.strip()[:_LONGEST])
    if match is None or len(amount) > _LONGEST:
        fix = "Write whole numbers with units, as in -1d or 1h30m. The units are y, mo, w, d, h, m, s and ms."
        raise _fault(amount, "is not an amount of time", fix)
    parts = [(int(match[1] + digits), unit) for digits, unit in re.findall(_PART, match[2])]
    units = {unit for _, unit in parts}
    if _is_date(time) and units == {"m"}:
        raise _fault(amount, "adds minutes to a date", "For months write mo. For minutes, write 0h30m.")
    months, days, rest = (
        sum(n * of.get(unit, 0) for n, unit in parts) for of in (_MONTHS, _DAYS, _MILLISECONDS)
    )
    with _within_calendar():
        if months or days:
            moment = _months_later(moment, months) + timedelta(days=days)
        if _is_date(time) and units.isdisjoint(_MILLISECONDS):
            return moment.date().isoformat()
        moment = (moment.astimezone(UTC) + timedelta(milliseconds=rest)).astimezone(moment.tzinfo)
    return _text(moment, fraction=isinstance(time, str) and "." in time)


def difference(a: str | Number, b: str | Number, zone: str | None = None) -> Number:
    """The seconds from `b` to `a`."""
    span = (_moment(a, zone) - _EPOCH) - (_moment(b, zone) - _EPOCH)
    return read_number(str(Decimal(span // timedelta(microseconds=1)) / 1_000_000))


def formatted(time: str | Number, pattern: str, zone: str | None = None) -> str:
    moment = _moment(time, zone)

    def spell(match: re.Match[str]) -> str:
        if (code := match[0]) == "%s":
            return str((moment - _EPOCH) // timedelta(seconds=1))
        if re.fullmatch("%-[mdjHIMS]", code):
            return str(int(moment.strftime(code.replace("-", ""))))
        return moment.strftime(_known(code, "Z"))

    return _CODE.sub(spell, _expanded(pattern))


def parsed(text: str, pattern: str, zone: str | None = None) -> str:
    """A date, or a time if the pattern has a part of one."""
    full = _CODE.sub(lambda match: _known(match[0].replace("-", "")), _expanded(pattern))
    codes = {code[1] for code in _CODE.findall(full)}
    if codes.isdisjoint("YyG") or ("I" in codes) != ("p" in codes):
        raise _fault(pattern, "leaves the time open", "A pattern needs a year, and %I and %p go together.")
    try:
        moment = datetime.strptime(text.strip() if len(text) <= _LONGEST else "", full)
    except (ValueError, re.error):
        fix = "The pattern must cover the whole text, as %d.%m.%Y does 31.01.2030, and the day must exist."
        raise _fault(text, "doesn't fit the pattern", fix) from None
    moment = _in_zone(moment, zone)
    return moment.date().isoformat() if codes.isdisjoint(_OF_CLOCK) else _text(moment, fraction=False)


def _moment(time: str | Number, zone: str | None) -> datetime:
    if not isinstance(time, str):
        with _within_calendar():
            return _in_zone(_EPOCH + timedelta(microseconds=int(decimal_of(time).scaleb(6))), zone)
    with contextlib.suppress(ValueError):
        if _ISO.fullmatch(time.strip()):
            return _in_zone(datetime.fromisoformat(time.strip()), zone)
    fix = "Write it like 2030-01-31 or 2030-01-31T09:00:00Z, or read it with date_parse(text, pattern)."
    raise _fault(time, "is not a date or a time", fix)


def _in_zone(moment: datetime, name: str | None) -> datetime:
    try:
        zone: tzinfo = (moment.tzinfo or UTC) if name is None else zone_named(name)
    except ValueError:
        fix = "Use a name such as Europe/Berlin. If the system has no time zone database, install tzdata."
        raise _fault(name, "is not a known time zone", fix) from None
    with _within_calendar():
        return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


def _is_date(time: str | Number) -> bool:
    return isinstance(time, str) and len(time.strip()) <= len("2030-01-31") and "T" not in time


def _months_later(moment: datetime, months: int) -> datetime:
    import calendar

    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    first = moment.replace(year=year, month=month + 1, day=1)
    return first.replace(day=min(moment.day, calendar.monthrange(year, month + 1)[1]))


def _text(moment: datetime, fraction: bool) -> str:
    """With `fraction` it has the form of `run.started_at`, so that the two can be compared as text."""
    whole = "milliseconds" if fraction or moment.microsecond else "seconds"
    text = moment.isoformat(timespec="microseconds" if moment.microsecond % 1000 else whole)
    return text.replace("+00:00", "Z")


def _expanded(pattern: str) -> str:
    if len(pattern) > _LONGEST:
        raise _fault(pattern, "is too long for a pattern", f"Keep it within {_LONGEST} characters.")
    if "%" not in pattern:
        raise _fault(pattern, "has no code, so it is no pattern", "Write it like %Y-%m-%d %H:%M.")
    return _CODE.sub(lambda match: _SHORTHANDS.get(match[0], match[0]), pattern)


def _known(code: str, more: str = "") -> str:
    if len(code) != 2 or code[1] not in f"{_OF_DAY}{_OF_CLOCK}{more}%":
        codes = " ".join(f"%{letter}" for letter in _OF_DAY + _OF_CLOCK + more)
        raise _fault(code, "is not a code that the pattern can have", f"The codes are {codes}.")
    return code


@contextlib.contextmanager
def _within_calendar() -> Iterator[None]:
    try:
        yield
    except (OverflowError, ValueError):
        fix = "A number stands for seconds since 1970, not milliseconds."
        raise Fault("expression_failed", "A time is outside the years 1 to 9999.", fix) from None


def _fault(value: object, what: str, fix: str) -> Fault:
    return Fault("expression_failed", f"The value {value_text(value)} {what}.", fix, blind=f"A value {what}.")
