"""Small pieces of English that messages share."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known spelling that `word` was most likely meant to be."""
    by_lower = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def listing(names: Sequence[str], conjunction: str = "and", most: int = 12) -> str:
    """Join names as "a, b and c", counting those past `most`."""
    shown = list(names) if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} {conjunction} {shown[-1]}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest spelling, or else lists the choices."""
    names = list(known)
    if match := nearest(word, names):
        return f"Did you mean {match}?"
    return f"Choose from {listing(names, 'or')}." if names else ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def size_text(size: int) -> str:
    for unit, factor in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= factor:
            return f"{size / factor:.1f}".removesuffix(".0") + f" {unit}"
    return count(size, "byte")
