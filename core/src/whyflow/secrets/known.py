"""The texts that a family of runs must hide, and where they stand in other text."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable

from whyflow.failures import Failure
from whyflow.masking import Span
from whyflow.secrets.decodings import Decoding, unwrapped
from whyflow.secrets.forms import SHORTEST_PART, forms_of, pieces_of
from whyflow.secrets.index import TextIndex
from whyflow.secrets.inherited import Inherited
from whyflow.secrets.masked_keys import credentials_in
from whyflow.secrets.parts import Parts
from whyflow.secrets.patterns import SYNTAX, PatternError
from whyflow.secrets.short_words import LENGTHS, ShortWords
from whyflow.values import Json

SHORTEST_LEARNED = 6


class KnownTexts:
    """Secrets and learned texts. Changes take a lock; searches need none.

    cleared: the texts that stood under a name in `mask.except`.
    """

    def __init__(self, inherited: Inherited) -> None:
        self.empty = not inherited.values
        self.inherited = inherited
        self.cleared: set[str] = set()
        self._parts = Parts()
        self.secrets = TextIndex()
        self.masked = TextIndex()
        self.short = ShortWords()
        self._added: set[str] = set()
        self._news: dict[str, list[str]] = {}
        self._lock = threading.Lock()

    @property
    def longest_secret(self) -> int:
        return max(self.secrets.longest, self.inherited.index.longest)

    def add_secret(self, text: str) -> None:
        self._add_forms(text, news=False)
        with self._lock:
            for piece in pieces_of(text):
                self._parts.add(piece)

    def _add_forms(self, text: str, *, news: bool) -> None:
        if not text or text in self._added:
            return
        with self._lock:
            self.empty = False
            for form in forms_of(text):
                self.secrets.add(form)
            if news and text not in self._added:
                self._news.setdefault("derived", []).append(text)
            self._added.add(text)

    def add_derived(self, texts: Iterable[str], *, news: bool = True) -> None:
        """Their parts are not hidden, since most of what is computed from a secret may be plain data."""
        for text in texts:
            if len(text.strip()) >= SHORTEST_PART:
                self._add_forms(text, news=news)

    def add_masked(self, texts: Iterable[str], *, news: bool = True) -> None:
        for text in texts:
            if not text.strip("* \t\r\n"):
                continue
            # A script's output ends in a line break that later steps trim.
            trimmed = text.strip()
            if len(trimmed) >= min(LENGTHS):
                self._learn(trimmed, news)
            elif len(text) >= SHORTEST_LEARNED:
                self._learn(text, news)
            for part in credentials_in(trimmed) if " " in trimmed or "://" in trimmed else ():
                if len(part) >= SHORTEST_LEARNED:
                    self._learn(part, news)

    def add_cleared(self, texts: Iterable[str], *, news: bool = True) -> None:
        for text in texts:
            with self._lock:
                if news and text not in self.cleared:
                    self._news.setdefault("cleared", []).append(text)
                self.cleared.add(text)

    def _learn(self, text: str, news: bool) -> None:
        with self._lock:
            self.empty = False
            if (self.short if len(text) in LENGTHS else self.masked).add(text) and news:
                self._news.setdefault("masked", []).append(text)

    def take_learned(self) -> Json | None:
        if not self._news:
            return None
        with self._lock:
            news, self._news = self._news, {}
        return news or None

    def secret_spans(self, decodings: list[Decoding]) -> list[Span]:
        if not self.longest_secret:
            return []
        return _spans(self._secrets_in, _with_unwrapped(decodings))

    def _secrets_in(self, text: str) -> list[Span]:
        inherited = self.inherited
        return (
            self.secrets.find(text)
            + self._parts.find(text)
            + inherited.index.find(text)
            + inherited.parts.find(text)
        )

    def named_spans(self, decodings: list[Decoding]) -> list[Span]:
        """Only whole secrets that the run names, and none that is hidden on suspicion."""
        return _spans(self.secrets.find, _with_unwrapped(decodings))

    def masked_spans(self, decodings: list[Decoding]) -> list[Span]:
        spans = _spans(self.masked.find, decodings) if self.masked.longest else []
        return spans + _spans(self.short.find, decodings) if self.short else spans

    def unfinished(self, decodings: list[Decoding]) -> int | None:
        """In whole lines, the first place where a known text starts that further lines could complete."""
        searches = [
            (index, decoding, index.longest_multiline)
            for index in (self.secrets, self.inherited.index, self.masked)
            for decoding in decodings
            if index.longest_multiline
        ]
        for joined in filter(None, map(unwrapped, decodings)) if self.longest_secret else ():
            searches += ((index, joined, index.longest) for index in (self.secrets, self.inherited.index))
        places = ((decoding, index.unfinished(decoding.text, within)) for index, decoding, within in searches)
        return min((decoding.place(at) for decoding, at in places if at is not None), default=None)


def _with_unwrapped(decodings: list[Decoding]) -> list[Decoding]:
    return [*decodings, *filter(None, map(unwrapped, decodings))]


def _spans(find: Callable[[str], list[Span]], decodings: list[Decoding]) -> list[Span]:
    spans = find(decodings[0].text)
    for decoding in decodings[1:]:
        spans += (decoding.span(*span) for span in find(decoding.text))
    return spans


def joined(spans: Iterable[Span]) -> list[Span]:
    """Spans in order, with those that overlap made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start < result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        elif start < end:
            result.append((start, end))
    return result


def masking_failed(error: Exception) -> Failure:
    """The failure for an error in masking. It names only the error's type, whose words may quote the value.

    Raise it outside the `except` block, so that it doesn't carry the error along.
    """
    if isinstance(error, PatternError):
        return Failure(
            "masking_failed", str(error), fix=f"Change it in mask.patterns. {SYNTAX}", retry="never"
        )
    return Failure(
        "masking_failed",
        f"A value could not be masked ({type(error).__name__}), so it is withheld.",
        fix="Check the step's mask rules, and that the value is plain JSON.",
        retry="never",
    )
