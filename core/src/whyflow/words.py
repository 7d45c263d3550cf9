"""Small pieces of English that messages share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from whyflow import lazy

_SEPARATORS = lazy.pattern(r"[-_ .]")


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known spelling that `word` was most likely meant to be."""
    import difflib

    by_lower = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def slip_of(word: str, known: Iterable[str]) -> str | None:
    """The first known spelling that is one slip away from `word`. Far stricter than `nearest`.

    A slip is another case or separator, two neighbours swapped, or one letter doubled, added, dropped or
    changed. Short words differ by a letter on purpose (id and ip, date and data), and so do numbered ones.
    """
    plain = _plain(word)
    return next((name for name in known if plain and name != word and _is_slip(plain, _plain(name))), None)


def _plain(word: str) -> str:
    return _SEPARATORS.sub("", word).casefold()


def _is_slip(first: str, second: str) -> bool:
    short, long = (first, second) if len(first) <= len(second) else (second, first)
    if len(long) - len(short) > 1 or short == long:
        return short == long
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if long[at].isdigit():
        return False
    if len(short) < len(long):
        doubled = at > 0 and long[at] == long[at - 1]
        return short[at:] == long[at + 1 :] and len(long) >= (3 if doubled else 4)
    if short[at + 1 :] == long[at + 1 :]:
        return len(long) >= 5 and not short[at].isdigit()
    return short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]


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
    for unit, factor in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= factor:
            return f"{size / factor:.1f}".removesuffix(".0") + f" {unit}"
    return count(size, "byte")
