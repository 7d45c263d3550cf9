"""Masked texts such as a PIN, which are so short that they would turn up inside other words by chance."""

from __future__ import annotations

from whyflow import lazy
from whyflow.masking import Span

LENGTHS = (4, 5)
# Up to this many, looking for each is faster than going through a text's words.
_FEW = 64
_STANDING_ALONE = [lazy.pattern(rf"(?<![^\W_])(?=(.{{{length}}})(?![^\W_]))") for length in LENGTHS]


class ShortWords:
    """Texts to search for where no letter or digit touches them. One thread may add while others search."""

    def __init__(self) -> None:
        self._words: dict[str, None] = {}

    def add(self, word: str) -> bool:
        """True if it is new."""
        is_new = word not in self._words
        self._words[word] = None
        return is_new

    def __contains__(self, word: str) -> bool:
        return word in self._words

    def __bool__(self) -> bool:
        return bool(self._words)

    def find(self, text: str) -> list[Span]:
        words = self._words
        if len(words) <= _FEW and not any(map(text.__contains__, list(words))):
            return []
        return [
            each.span(1) for alone in _STANDING_ALONE for each in alone.finditer(text) if each[1] in words
        ]
