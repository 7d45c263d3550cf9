"""Masking rules: what to hide from people besides secrets."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from whyflow import structs

Span: TypeAlias = tuple[int, int]


@structs.frozen
class MaskRules:
    """Key names, regular expressions and names of `PRESETS` to hide, or the whole value.

    exempt: the names of `mask.except`, which are not masked by default.
    """

    fields: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    presets: tuple[str, ...] = ()
    everything: bool = False
    exempt: tuple[str, ...] = ()

    def merged(self, other: MaskRules | None) -> MaskRules:
        """Rules that hide whatever either of the two hides."""
        if other is None:
            return self
        return MaskRules(
            fields=tuple(dict.fromkeys(self.fields + other.fields)),
            patterns=tuple(dict.fromkeys(self.patterns + other.patterns)),
            presets=tuple(dict.fromkeys(self.presets + other.presets)),
            everything=self.everything or other.everything,
            exempt=tuple(dict.fromkeys(self.exempt + other.exempt)),
        )


# Each pattern starts only at the start of a word and never backtracks far, so matching is linear.
# An escape just before an address (`\n`, `%20`) is no part of it.
_EMAIL = (
    r"(?<![\w.+-])(?:(?<=\\)[nrt]|(?<=%)[0-9A-F]{2})?"
    r"((?:[\w.+-]++')?[\w.+-]++@(?:[\w-]{1,63}+\.){1,10}[^\W\d_]{2,24}+)"
)
_IMAGE = r"@\dx\.(?:png|jpe?g|gif|webp|svg)$"
_IBAN = r"(?<![A-Za-z0-9])(?=([A-Za-z]{2}[0-9]{2}(?:[A-Za-z0-9]{11,30}+|(?:[ \xa0-][A-Za-z0-9]{1,4}+){3,8})))"
_CARD = (
    r"(?<![^\W_])(?<![0-9]\.)(?=([2-6][0-9]{3}"
    r"(?:[0-9]{9,15}+|([ \xa0-])[0-9]{4,6}+(?:\2[0-9]{1,6}+){1,3}))(?![^\W_]))"
)
_GROUP = r"[A-Za-z0-9]+"

# The issuers' ranges with their lengths. One random number in ten passes the check digit alone.
_ISSUED = (
    r"4(?:\d{12}|\d{15}|\d{18})|(?:5[0-8]|2[0-7])\d{14}|6\d{15,18}"
    r"|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?|35\d{14}"
)


def _emails(text: str) -> Iterator[Span]:
    if "@" in text:
        for match in re.finditer(_EMAIL, text):
            if not re.search(_IMAGE, match[1]):
                yield match.span(1)


def _ibans(text: str) -> Iterator[Span]:
    return _checked(_IBAN, _is_iban, text)


def _cards(text: str) -> Iterator[Span]:
    return _checked(_CARD, _is_card, text)


def _checked(pattern: str, valid: Callable[[str], bool], text: str) -> Iterator[Span]:
    """The longest valid start of each match, whose last groups may be the words that follow the number."""
    for match in re.finditer(pattern, text):
        groups = re.findall(_GROUP, match[1])
        while groups and not valid("".join(groups)):
            groups.pop()
        if groups:
            yield match.start(), match.start() + len(" ".join(groups))


def _is_iban(code: str) -> bool:
    if not 15 <= len(code) <= 34 or sum(map(str.isdigit, code)) < 8:
        return False
    return int("".join(str(int(char, 36)) for char in code[4:] + code[:4])) % 97 == 1 and not _is_hash(code)


def _is_hash(code: str) -> bool:
    return len(code) == 32 and re.fullmatch(r"[0-9a-fA-F]+", code) is not None


def _is_card(digits: str) -> bool:
    if not re.fullmatch(_ISSUED, digits):
        return False
    doubled = digits[-2::-2].translate(str.maketrans("0123456789", "0246813579"))
    return sum(map(int, digits[::-2] + doubled)) % 10 == 0


PRESETS: Mapping[str, Callable[[str], Iterator[Span]]] = {"email": _emails, "iban": _ibans, "card": _cards}
