"""Masking rules made ready for use, with the defaults added."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache

from whyflow import lazy
from whyflow.masking import PRESETS, MaskRules
from whyflow.secrets.decodings import Decoding
from whyflow.secrets.known import KnownTexts
from whyflow.secrets.masked_keys import Masked, MaskedKeys
from whyflow.secrets.patterns import Pattern

# No field rule can match in a text without one of these.
_SIGN = lazy.pattern(r"""[=%\\@&\x1b]|:(?<=["' \tnN]:)""")


class PreparedRules:
    """The finder of what some rules mask. It knows nothing of any run, so all runs share it."""

    def __init__(self, rules: MaskRules) -> None:
        self.everything = rules.everything
        self.fields = MaskedKeys(rules.fields, rules.exempt)
        self._patterns = [Pattern(pattern) for pattern in rules.patterns]
        self._presets = [PRESETS[name] for name in rules.presets]
        self.has_patterns = bool(self._patterns or self._presets)
        # Keys that are neither masked nor hold anything to mask. Most values have no others.
        self.plain_keys: set[str] = set()

    def may_match(self, text: str) -> bool:
        """A quick look. If false, `find` finds nothing."""
        return self.has_patterns or _SIGN.search(text) is not None

    def note_plain(self, key: str) -> None:
        if len(self.plain_keys) >= 4096:
            self.plain_keys.clear()
        if len(key) <= 200:
            self.plain_keys.add(key)

    def find(self, decodings: list[Decoding], known: KnownTexts) -> list[Masked]:
        """What is masked in any decoding of a text, placed in the text as it is."""
        found: dict[int, Masked] = {}
        for decoding in decodings:
            for masked in self._under_names(decoding.text, known):
                placed = masked if decoding is decodings[0] else _placed(masked, decoding)
                # Decoding can end a value early (`a%26b`), so its least decoded form counts.
                found.setdefault(placed.start, placed)
        if not self.has_patterns:
            return list(found.values())
        matches = (
            _placed(masked, decoding) for decoding in decodings for masked in self._matches(decoding.text)
        )
        return [*found.values(), *matches]

    def telling(self, key: str, texts: Iterable[str], known: KnownTexts) -> list[str] | None:
        """As `MaskedKeys.telling`. What is exempt here stays so in later steps and in the run's output."""
        if self.fields.exempts(key):
            known.add_cleared(texts)
            return None
        return self.fields.telling(key, texts, known.cleared)

    def _under_names(self, text: str, known: KnownTexts) -> Iterator[Masked]:
        for masked in self.fields.find(text):
            # Of a value that goes on past the text, the rest can't be judged yet.
            if not masked.name or (masked.reopen and not self.fields.exempts(masked.name)):
                yield masked
            elif (texts := self.telling(masked.name, masked.texts, known)) is not None:
                yield masked._replace(texts=texts)

    def _matches(self, text: str) -> Iterator[Masked]:
        for find in (*(pattern.find for pattern in self._patterns), *self._presets):
            yield from (Masked(start, end, (text[start:end],)) for start, end in find(text))


def _placed(masked: Masked, decoding: Decoding) -> Masked:
    if masked.start == masked.end:
        at = decoding.place(masked.start)
        return Masked(at, at, (), masked.reopen)
    return Masked(*decoding.span(masked.start, masked.end), masked.texts, masked.reopen)


DEFAULTS = PreparedRules(MaskRules())


@lru_cache(maxsize=256)
def prepared(rules: MaskRules | None) -> PreparedRules:
    return DEFAULTS if rules is None else PreparedRules(rules)
