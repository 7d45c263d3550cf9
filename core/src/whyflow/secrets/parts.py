"""The long parts of secrets, which give much away when a secret is cut short or wrapped."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress, count

from whyflow import lazy
from whyflow.masking import Span
from whyflow.secrets.index import TextIndex

# So many characters in a row are a part. Words turn up by chance more easily, so it takes more of those.
_RANDOM, _WORDY = 12, 20
# Wherever a part stands, it covers a whole block of this length that starts at a multiple of it.
_BLOCK = 6
_BLOCKS = lazy.pattern(f".{{{_BLOCK}}}", re.DOTALL)
_WORDS = lazy.pattern(r"(?:(?:[A-Z]{1,12}+|[A-Z]?[a-z]{1,12}+)(?:[\W_]++|\Z))++")
_ADDRESS = lazy.pattern(r"://(?:([^\s/]*)@)?[^\s/?]*")
_SETTING = lazy.pattern(r"(?:^|(?<=[\s;?&]))[A-Za-z_ ]{1,30}=(?=[^=\s])")
# A shell splits a secret into words, and its errors quote one of them.
_TELLING_WORD = lazy.pattern(r"(?=\D*+\d)(?=[\W\d_]*+[^\W\d_])[^=]{8,}")
_LONGEST = 1 << 14


class Parts:
    """A set of parts to search for, in time that grows with the text alone."""

    def __init__(self) -> None:
        self._parts: set[str] = set()
        self._blocks: set[str] = set()
        self._words = TextIndex()

    def add(self, secret: str) -> None:
        parts, blocks = _cut(secret[:_LONGEST])
        self._parts |= parts
        self._blocks |= blocks
        if " " in secret:
            for word in filter(_TELLING_WORD.fullmatch, " ".join(_pieces(secret[:_LONGEST])).split()):
                self._words.add(word)

    def find(self, text: str) -> list[Span]:
        words = self._words.find(text)
        return words + self._stretches(text) if len(text) >= _RANDOM and self._parts else words

    def _stretches(self, text: str) -> list[Span]:
        spans: list[Span] = []
        for offset in range(0, len(text), _BLOCK << 12):
            blocks = _BLOCKS.findall(text, offset, offset + (_BLOCK << 12))
            for hit in compress(count(offset, _BLOCK), map(self._blocks.__contains__, blocks)):
                for start, end in self._around(text, hit):
                    if spans and start < spans[-1][1]:
                        spans[-1] = spans[-1][0], max(end, spans[-1][1])
                    else:
                        spans.append((start, end))
        return spans

    def _around(self, text: str, hit: int) -> Iterator[Span]:
        for start in range(max(0, hit - _BLOCK + 1), hit + 1):
            for end in (start + _RANDOM, start + _WORDY):
                if end <= len(text) and text[start:end] in self._parts:
                    yield start, end


@lru_cache(maxsize=256)
def _cut(secret: str) -> tuple[frozenset[str], frozenset[str]]:
    parts = {
        piece[at : at + size]
        for piece in _pieces(secret)
        for size in [_WORDY if _WORDS.fullmatch(piece) else _RANDOM]
        for at in range(len(piece) - size + 1)
    }
    blocks = (part[at : at + _BLOCK] for part in parts for at in range(_BLOCK))
    return frozenset(parts), frozenset(blocks)


def _pieces(secret: str) -> list[str]:
    """Its lines, without what messages name in their own right: a host, or a setting that is no password."""
    if _ADDRESS.search(secret):
        return re.split(r"[\s/?&=]+", _ADDRESS.sub(" ", secret))
    return [] if len(_SETTING.findall(secret)) > 1 else secret.splitlines()
