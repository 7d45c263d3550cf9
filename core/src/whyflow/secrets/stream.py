"""The redaction of a log as it is written, wherever its pieces happen to be cut."""

from __future__ import annotations

from collections.abc import Callable

from whyflow import lazy
from whyflow.masking import Span
from whyflow.secrets.decodings import Decoding, decodings_of
from whyflow.secrets.known import KnownTexts, joined, masking_failed
from whyflow.secrets.masked_keys import Masked
from whyflow.secrets.rules import PreparedRules
from whyflow.values import HIDDEN

_BATCH = 64 * 1024
_LINE_END = lazy.pattern(r"[\r\n]|\Z")

# How far a rule's match may reach in a very long line, and how long escaping twice can make one character.
_RULE_REACH = 8 * 1024
_ESCAPED = 20


class RedactingStream:
    """A filter that passes on each whole line, unless its end may be the start of something hidden.

    A very long line is passed on in parts. If a rule masks a stretch of it that is too long to keep in view,
    the rest of that line is hidden. A stream belongs to one writer.
    """

    def __init__(self, known: KnownTexts, rules: PreparedRules) -> None:
        self._known = known
        self._rules = rules
        self._pieces: list[str] = []
        self._size = 0
        self._wait_for = 0
        # Text already passed on that is searched again, since what follows may belong with it.
        self._context = ""
        self._hiding = False
        self._hide_line = False

    def feed(self, text: str) -> str:
        """Take the next piece, and return what may be shown now."""
        if self._rules.everything:
            shown = HIDDEN if text and not self._hiding else ""
            self._hiding |= bool(text)
            return shown
        self._pieces.append(text)
        self._size += len(text)
        if self._size < self._wait_for:
            return ""
        if "\n" in text or "\r" in text or self._size > _BATCH + 2 * self._reach():
            return self._guarded(self._advance)
        return ""

    def flush(self) -> str:
        """Return all that was held back. Call it when the text has ended."""
        return self._guarded(lambda text: self._lines(text, len(text), last=True)) if self._size else ""

    def _guarded(self, work: Callable[[str], str]) -> str:
        try:
            text = self._context + "".join(self._pieces)
            self._pieces, self._size = [], 0
            return work(text)
        except Exception as error:
            failure = masking_failed(error)
        raise failure

    def _reach(self) -> int:
        return _RULE_REACH + _ESCAPED * max(self._known.longest_secret, self._known.masked.longest)

    def _advance(self, text: str) -> str:
        end = self._line_start(text, len(text))
        if len(text) - end > _BATCH + 2 * self._reach():
            return self._part_of_line(text)
        return self._lines(text, end)

    def _line_start(self, text: str, at: int) -> int:
        return max(text.rfind("\n", 0, at) + 1, text.rfind("\r", 0, at) + 1, len(self._context))

    def _lines(self, text: str, end: int, *, last: bool = False) -> str:
        lines = text[:end]
        decodings = decodings_of(lines)
        found = self._rules.find(decodings, self._known) if self._rules.may_match(lines) else []
        self._learn(found, end)
        spans = self._spans(lines, found, decodings)
        unfinished = None if last else self._known.unfinished(decodings)
        cut = end if unfinished is None else self._line_start(text, unfinished)
        shown = self._pass_on(text, cut, spans)
        if cut == end:
            self._context = next((masked.reopen for masked in found if masked.reopen), "")
            self._hiding = any(masked.reopen and masked.start < end for masked in found)
        # Searching a long held text again at every line would take quadratic time.
        self._wait_for = 2 * (end - cut) if end - cut > _BATCH else 0
        return shown

    def _part_of_line(self, text: str) -> str:
        reach = self._reach()
        cut = len(text) - reach
        decodings = decodings_of(text)
        found = self._rules.find(decodings, self._known)
        self._learn(found, cut)
        spans = self._spans(text, found, decodings)
        # A match is found again only while its name, which stands before it, is still in the context.
        if any(masked.start < cut - reach // 2 and masked.end > cut for masked in found):
            self._hide_line = True
        return self._pass_on(text, cut, spans)

    def _learn(self, found: list[Masked], end: int) -> None:
        """Learn from matches that are new and whole."""
        start = len(self._context)
        self._known.add_masked(text for masked in found if start < masked.end <= end for text in masked.texts)

    def _spans(self, text: str, found: list[Masked], decodings: list[Decoding]) -> list[Span]:
        spans = self._known.secret_spans(decodings) + self._known.masked_spans(decodings)
        spans += ((masked.start, masked.end) for masked in found)
        if self._hide_line:
            line_end = _LINE_END.search(text, len(self._context))
            assert line_end is not None
            spans.append((0, line_end.start()))
            self._hide_line = not line_end[0]
        return joined(spans)

    def _pass_on(self, text: str, cut: int, spans: list[Span]) -> str:
        """What may be shown of the text up to a cut. The rest is kept."""
        begin = at = len(self._context)
        parts: list[str] = []
        for start, end in spans:
            if end > begin and max(start, begin) < cut:
                goes_on = self._hiding and start <= begin
                parts += (text[at:start], "" if goes_on else HIDDEN)
                at = end
        if cut > begin:
            self._hiding = at > cut
        self._context = text[max(0, cut - self._reach()) : cut]
        self._pieces, self._size = [text[cut:]], len(text) - cut
        return "".join(parts) + text[at:cut]
