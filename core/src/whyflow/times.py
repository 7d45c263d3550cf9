"""Durations and moments as people write them. Inside, both are seconds."""

from __future__ import annotations

import functools
import re
from datetime import UTC, datetime, tzinfo

_UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_PART = r"([0-9]{1,12}(?:\.[0-9]{1,9})?) ?(ms|s|m|h|d) ?"
_LONGEST = 100 * 365 * 86400.0
# As a float, the last microsecond of the year 9999 rounds up to a year that can't be written.
_LATEST = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)


def parse_duration(text: object) -> float:
    """Seconds in `500ms`, `30s` or `1h30m`. Raises ValueError with a sentence for the user."""
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_PART})+", text.strip()):
        bare = re.fullmatch(r"[0-9.]+", str(text))
        advice = f"give it a unit, as in {text}s" if bare else "write it like 500ms, 30s, 5m, 1h30m or 3d"
        raise ValueError(f"{text!r} is not a duration: {advice}")
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, text))
    if seconds > _LONGEST:
        raise ValueError(f"{text} is longer than the limit of 100 years")
    return seconds


def duration_text(seconds: float) -> str:
    """A duration to about three digits, such as `12ms`, `1.5s` or `2h5m`."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    rest, parts = round(seconds), list[str]()
    for unit in "dhms":
        amount, rest = divmod(rest, int(_UNITS[unit]))
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return "".join(parts[:2])


def parse_time(text: str) -> float:
    """The moment in an ISO 8601 text, in UTC unless it has an offset. Raises ValueError."""
    try:
        moment = datetime.fromisoformat(text.strip())
        in_utc = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
        return min(in_utc, _LATEST).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time: write it like 2030-01-31T09:00:00Z") from None


@functools.lru_cache(maxsize=64)
def time_text(moment: float) -> str:
    whole, fraction = divmod(moment, 1)
    second, millisecond = divmod(int(whole) * 1000 + round(fraction * 1e6) // 1000, 1000)
    return f"{_second_text(second)}.{millisecond:03}Z"


@functools.lru_cache(maxsize=64)
def _second_text(second: int) -> str:
    """It is the dear part, and most moments share theirs with the one before."""
    return datetime.fromtimestamp(second, UTC).isoformat().removesuffix("+00:00")


def zone_named(name: str) -> tzinfo:
    """Raises ValueError. UTC needs no time zone database, which a small system may lack."""
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, OSError):
        raise ValueError(f"there is no time zone {name}") from None


def date_text(moment: float, zone: tzinfo) -> str:
    """The calendar day of a moment."""
    return datetime.fromtimestamp(moment, zone).date().isoformat()
