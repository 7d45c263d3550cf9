"""The decodings of a text: as it is, and with its escapes undone.

An encoder may escape any character or leave it, so undoing escapes finds what no list of encodings could.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import accumulate

from whyflow import lazy
from whyflow.masking import Span

# Each pattern matches the escape of exactly one character.
_MORE = r"%[89ab][0-9a-f]"
_PERCENT = lazy.pattern(
    rf"(%(?i:[0-7][0-9a-f]|[cd][0-9a-f]{_MORE}|e[0-9a-f](?:{_MORE}){{2}}|f[0-4](?:{_MORE}){{3}}))"
)
_BACKSLASH = lazy.pattern(
    r"(\\(?:u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}"
    r"|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[abEfnrtv -/:-@\[-`{-~]"
    # The bytes of one character in octal, as a shell quotes them.
    r"|[01][0-7]{2}|3[0-3][0-7]\\2[0-7]{2}|3[45][0-7](?:\\2[0-7]{2}){2}|36[0-4](?:\\2[0-7]{2}){3}))"
)
_HTML = lazy.pattern(r"(&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});)")
# A colour code stands for no character at all.
_COLOUR = lazy.pattern(r"(\x1b(?:\[[0-9;:]{0,40}[mK]|\(B))")
_WRAP = lazy.pattern(r"([\r\n](?<=[A-Za-z0-9+/_-]{60}[\r\n])\n?[ \t]*)")
_CONTROLS = {"a": "\a", "b": "\b", "E": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

# JSON in JSON, a URL in a URL, or one in the other.
_LAYERS = 2


class Decoding:
    """A text, and the way back from places in it to places in the original."""

    def __init__(self, text: str) -> None:
        self.text = text

    def place(self, at: int) -> int:
        return at

    def span(self, start: int, end: int) -> Span:
        return start, end


class _Decoded(Decoding):
    def __init__(self, source: Decoding, escape: re.Pattern[str], decode: Callable[[str], str]) -> None:
        self._source, self._escape, self._decode = source, escape, decode
        super().__init__("".join(self._decoded(escape.split(source.text))))

    def place(self, at: int) -> int:
        return self._source.place(self._before(at))

    def span(self, start: int, end: int) -> Span:
        here, there = self._starts
        part = bisect_right(here, end - 1) - 1
        after = there[part + 1] if part % 2 else there[part] + end - here[part]
        return self._source.span(self._before(start), after)

    def _before(self, at: int) -> int:
        here, there = self._starts
        part = bisect_right(here, at) - 1
        return there[part] + at - here[part]

    def _decoded(self, parts: list[str]) -> list[str]:
        parts[1::2] = map(self._decode, parts[1::2])
        return parts

    @cached_property
    def _starts(self) -> tuple[list[int], list[int]]:
        """Where plain stretches and escapes start by turns, here and in the source. Only a find needs it."""
        parts = self._escape.split(self._source.text)
        there = list(accumulate(map(len, parts), initial=0))
        return list(accumulate(map(len, self._decoded(parts)), initial=0)), there


def decodings_of(text: str) -> list[Decoding]:
    """The text as it is, followed by each different decoding with one kind of escape undone, or two."""
    decodings = [Decoding(text)]
    if "%" not in text and "\\" not in text and "&" not in text and "\x1b" not in text:
        return decodings
    layer = decodings[:]
    for _ in range(_LAYERS):
        known = len(decodings)
        for source in layer:
            for escape, decode in _ESCAPES:
                if escape.search(source.text):
                    decoding = _Decoded(source, escape, decode)
                    if all(decoding.text != other.text for other in decodings):
                        decodings.append(decoding)
        layer = decodings[known:]
    return decodings


def unwrapped(decoding: Decoding) -> Decoding | None:
    """The decoding with wrapped lines of base64 joined, if it has any."""
    if len(decoding.text) > 60 and _WRAP.search(decoding.text):
        return _Decoded(decoding, _WRAP, lambda _: "")
    return None


def unescape(text: str) -> str:
    """The content of a JSON or Python string. What is no escape stays as it is."""
    return _BACKSLASH.sub(lambda match: _from_backslash(match[0]), text)


@lru_cache(maxsize=4096)
def _from_percent(escape: str) -> str:
    return bytes.fromhex(escape.replace("%", "")).decode(errors="replace")[0]


@lru_cache(maxsize=4096)
def _from_backslash(escape: str) -> str:
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    if escape[1].isdigit():
        return bytes(int(each, 8) for each in escape.split("\\")[1:]).decode(errors="replace")[0]
    if escape.count("\\") == 2:
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be")
    return chr(int(escape[2:], 16))


@lru_cache(maxsize=4096)
def _from_html(escape: str) -> str:
    import html

    return html.unescape(escape)


_ESCAPES: tuple[tuple[re.Pattern[str], Callable[[str], str]], ...] = (
    (_PERCENT, _from_percent),
    (_BACKSLASH, _from_backslash),
    (_HTML, _from_html),
    (_COLOUR, lambda _: ""),
)
