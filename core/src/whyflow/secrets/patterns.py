"""The regular expressions of `mask.patterns`. They run on RE2, which never backtracks."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator

from whyflow import lazy
from whyflow.masking import Span

# What RE2 would read as less than people mean, and so leave in the clear: its classes know only ASCII.
_CLASSES = {r"\w": r"\pL\pN_", r"\d": r"\p{Nd}", r"\s": r"\s\v\pZ"}
_IDIOMS = {r"[^\W\d_]": r"\pL", r"[^\W_]": r"[\pL\pN]", "{,": "{0,", r"\Z": r"\z"}
_PIECE = lazy.pattern(
    r"\\Q.*?(?:\\E|\Z)|\\u[0-9a-fA-F]{4}|\\.|\[:\^?[a-z]+:\]|\[\^\\W(?:\\d)?_\]|\[\^?\]?|\]|\{,(?=[0-9]+\})",
    re.DOTALL,
)

# One search takes linear time, but a pattern such as `a*b|a` reads to the end for each of its matches.
_SECONDS, _SECONDS_A_CHARACTER = 1.0, 2e-5

SYNTAX = "RE2 has no look-ahead, look-behind or back-references."


class PatternError(Exception):
    """The error for a pattern that can't be used. It quotes nothing of the text that was searched."""


class Pattern:
    """A compiled pattern. Raises `PatternError`."""

    def __init__(self, source: str) -> None:
        import re2  # type: ignore[import-untyped]

        options = re2.Options()
        options.log_errors, options.never_capture = False, True
        self._source = source
        try:
            self._compiled = re2.compile("(?m)" + _encodable(_widened(source)), options)
        except re2.error as error:
            reason = error.args[0].decode(errors="replace").partition(":")[0]
            raise PatternError(f"The pattern {source} is not in RE2 syntax: {reason}.") from None

    def find(self, text: str) -> Iterator[Span]:
        limit = time.thread_time() + _SECONDS + _SECONDS_A_CHARACTER * len(text)
        for number, match in enumerate(self._compiled.finditer(_encodable(text)), 1):
            if number % 16 == 0 and time.thread_time() > limit:
                raise PatternError(f"The pattern {self._source} takes too long on so long a text.")
            start, end = match.span()
            if start < end:
                yield start, end


def _encodable(text: str) -> str:
    """With `?` for each half of a surrogate pair, so that every place stays the same."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _widened(source: str) -> str:
    in_class = False

    def widen(match: re.Match[str]) -> str:
        nonlocal in_class
        piece = match[0]
        if piece in _CLASSES:
            return _CLASSES[piece] if in_class else f"[{_CLASSES[piece]}]"
        if piece.startswith("\\u") and len(piece) == 6:
            return rf"\x{{{piece[2:]}}}"
        if in_class:
            in_class = not (piece.endswith("]") and not piece.startswith(("\\", "[:")))
            return piece
        in_class = piece.startswith("[") and piece not in _IDIOMS and not piece.startswith("[:")
        return _IDIOMS.get(piece, piece)

    return _PIECE.sub(widen, source)
