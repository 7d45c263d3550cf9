"""The search of a file's bytes for what people may not see."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from whyflow.masking import MaskRules
from whyflow.secrets.decodings import decodings_of
from whyflow.secrets.known import SHORTEST_LEARNED, KnownTexts, masking_failed
from whyflow.secrets.rules import prepared

# How far a rule's match may reach across two chunks, and the most bytes of one character.
_RULE_REACH = 8 * 1024
_CHARACTER = 4


class FileSearch:
    """A search of one file as it streams past. `found` says whether it holds a secret or a masked value.

    Files are large and often binary. So short texts and automatic masking don't count, since they would
    match by chance, and known texts are sought only whole, in their usual encodings.
    """

    def __init__(self, known: KnownTexts, rules: MaskRules | None) -> None:
        self._known = known
        self._indexes = known.secrets, known.inherited.index, known.masked
        self._rules = rules if rules and (rules.fields or rules.patterns or rules.presets) else None
        self.found = False

    def passing(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The same chunks."""
        tail = b""
        for chunk in chunks:
            if not self.found and (self._rules or not self._known.empty):
                data = tail + chunk
                self.found = self._is_in(data.decode(errors="ignore"))
                tail = data[-_RULE_REACH - _CHARACTER * max(each.longest for each in self._indexes) :]
            yield chunk

    def _is_in(self, text: str) -> bool:
        try:
            spans = (span for index in self._indexes for span in index.find(text))
            if any(end - start >= SHORTEST_LEARNED for start, end in spans):
                return True
            return bool(self._rules and prepared(self._rules).find(decodings_of(text), self._known))
        except Exception as error:
            failure = masking_failed(error)
        raise failure
