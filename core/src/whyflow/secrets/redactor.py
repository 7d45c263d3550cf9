"""The redactor, which turns values into what people may see."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from operator import is_
from typing import TYPE_CHECKING, TypeAlias

from whyflow import lazy
from whyflow.masking import MaskRules, Span
from whyflow.numbers import number_text
from whyflow.secrets.decodings import Decoding, decodings_of
from whyflow.secrets.forms import SHORTEST_PART, leaves
from whyflow.secrets.inherited import Inherited
from whyflow.secrets.known import SHORTEST_LEARNED, KnownTexts, joined, masking_failed
from whyflow.secrets.rules import DEFAULTS, PreparedRules, prepared
from whyflow.values import HIDDEN, Json

if TYPE_CHECKING:
    from whyflow.secrets import file_search, stream
    from whyflow.secrets.file_search import FileSearch
    from whyflow.secrets.stream import RedactingStream
else:
    file_search = lazy.module("whyflow.secrets.file_search")
    stream = lazy.module("whyflow.secrets.stream")

Replace: TypeAlias = Callable[[Json], str]

# What the rules found in the texts of one value. Their decodings are kept too, since they are dear to make.
_Findings: TypeAlias = dict[str, tuple[list[Decoding], list[Span]]]

_TEXTLESS = frozenset({int, float, bool, type(None)})


class Redactor:
    """The hider of secrets and masked values for one family of runs. Safe to share between threads.

    Nothing is changed in place, and whatever has nothing to hide comes back as the same object, at every
    level. Any error inside is raised as the failure `masking_failed`, which holds no part of the value.
    """

    def __init__(self, inherited: Inherited | None = None) -> None:
        self._known = KnownTexts(inherited or Inherited())

    def add_secret(self, text: str) -> None:
        """Hide a text from now on, however short, with its encodings and its telling lines and leaves."""
        _guarded(lambda: self._known.add_secret(text))

    def add_derived(self, value: Json) -> None:
        """Treat as secrets the texts and numbers, of 4 characters or more, in a value computed from one."""
        _guarded(lambda: self._known.add_derived(text for _, text in leaves(value)))

    def text(self, text: str, rules: MaskRules | None = None) -> str:
        """What people may see of a text."""
        shown: str = self.value(text, rules)
        return shown

    def value(self, value: Json, rules: MaskRules | None = None, replace: Replace | None = None) -> Json:
        """What people may see of a value. What the rules mask in it is learned, and hidden from then on.

        `replace` gives the stand-in for each masked value or stretch of text that holds no secret.
        """
        known = self._known
        try:
            ready = DEFAULTS if rules is None else prepared(rules)
            findings: _Findings = {}
            if ready.everything:
                known.add_masked(_telling_leaves(value))
                return _Masker(known, ready, findings, replace).stand_in(value)
            # All is learned before anything is hidden, since a text may turn up before its masked place.
            if not _learn(value, ready, known, findings) and known.empty:
                return value
            return _Masker(known, ready, findings, replace).shown(value)
        except Exception as error:
            failure = masking_failed(error)
        raise failure

    def is_clear(self, value: Json) -> bool:
        """A quick look at a flat value. If true, the default rules learn and hide nothing in it."""
        if not self._known.empty:
            return False
        if type(value) is not dict:
            return type(value) in _TEXTLESS
        for key, item in value.items():
            if key not in DEFAULTS.plain_keys:
                return False
            if type(item) not in _TEXTLESS and (type(item) is not str or DEFAULTS.may_match(item)):
                return False
        return True

    def without_secrets(self, value: Json) -> Json:
        """A value with its secrets hidden, and nothing else."""
        known = self._known
        return _guarded(lambda: _SecretHider(known).shown(value)) if known.longest_secret else value

    def without_named_secrets(self, value: Json) -> Json:
        """The same for comparing requests, where what only looks like a secret must count as data."""
        known = self._known
        return _guarded(lambda: _NamedHider(known).shown(value)) if known.secrets.longest else value

    def check(self, rules: MaskRules | None) -> None:
        """Fail now if the rules can't be applied, as with a pattern that an earlier release allowed."""
        if rules is not None and rules.patterns:
            _guarded(lambda: prepared(rules))

    def take_learned(self) -> Json | None:
        """The masked texts and derived secrets learned since the last call, in the clear, or None."""
        return self._known.take_learned()

    def relearn(self, learned: Json) -> None:
        """Take in what `take_learned` gave elsewhere. It is not given out again."""
        _guarded(lambda: self._known.add_derived(learned.get("derived", ()), news=False))
        _guarded(lambda: self._known.add_masked(learned.get("masked", ()), news=False))
        _guarded(lambda: self._known.add_cleared(learned.get("cleared", ()), news=False))

    def stream(self, rules: MaskRules | None = None) -> RedactingStream:
        """A redactor for one text that arrives in pieces."""
        return stream.RedactingStream(self._known, _guarded(lambda: prepared(rules)))

    def file_search(self, rules: MaskRules | None) -> FileSearch:
        return file_search.FileSearch(self._known, rules)


def _guarded(work: Callable[[], Json]) -> Json:
    try:
        return work()
    except Exception as error:
        failure = masking_failed(error)
    raise failure


def _learn(value: Json, rules: PreparedRules, known: KnownTexts, findings: _Findings) -> bool:
    """Learn all that the rules mask in a value. True if there is any."""
    if isinstance(value, str):
        return rules.may_match(value) and _learn_text(value, rules, known, findings)
    found = False
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in rules.plain_keys:
                found |= _learn_key(key, item, rules, known, findings)
            if type(item) not in _TEXTLESS or rules.has_patterns:
                found |= _learn(item, rules, known, findings)
    elif isinstance(value, (list, tuple)):
        for item in value:
            if type(item) not in _TEXTLESS or rules.has_patterns:
                found |= _learn(item, rules, known, findings)
    elif rules.has_patterns and _is_number(value):
        return _learn_text(number_text(value), rules, known, findings)
    return found


def _learn_key(key: str, item: Json, rules: PreparedRules, known: KnownTexts, findings: _Findings) -> bool:
    found = _learn(key, rules, known, findings)
    if rules.fields.masks(key):
        texts = rules.telling(key, _texts(item), known)
        known.add_masked(texts or ())
        return found or texts is not None
    if not found:
        rules.note_plain(key)
    return found


def _learn_text(text: str, rules: PreparedRules, known: KnownTexts, findings: _Findings) -> bool:
    if text in findings:
        return bool(findings[text][1])
    decodings = decodings_of(text)
    found = rules.find(decodings, known)
    if found or len(decodings) > 1:
        known.add_masked(part for masked in found for part in masked.texts)
        findings[text] = (decodings, [(masked.start, masked.end) for masked in found])
    return bool(found)


def _telling_leaves(value: Json) -> list[str]:
    """Of a result that is masked whole. Its short words, such as `json` or `user`, are mostly labels."""
    texts = [text for _, text in leaves(value)]
    return [text for text in texts if len(texts) == 1 or len(text) >= SHORTEST_LEARNED or not text.isalpha()]


def _texts(value: Json) -> list[str]:
    """Its texts and numbers, or else its keys, which are then all that it has to tell."""
    return [text for _, text in leaves(value)] or list(value if isinstance(value, dict) else ())


def _is_number(value: Json) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


class _SecretHider:
    """One pass over a value that hides its secrets."""

    def __init__(self, known: KnownTexts) -> None:
        self._known = known

    def shown(self, value: Json) -> Json:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, (list, tuple)):
            items = list(map(self.shown, value))
            return value if all(map(is_, items, value)) else items
        return self._number(value) if _is_number(value) else value

    def _object(self, value: dict[str, Json]) -> Json:
        keys = list(map(self._text, value))
        items = list(map(self._member, value, value.values()))
        if not all(map(is_, keys, value)):
            return dict(zip(_distinct(keys, value), items, strict=True))
        return value if all(map(is_, items, value.values())) else dict(zip(keys, items, strict=True))

    def _member(self, key: str, item: Json) -> Json:
        return self.shown(item)

    def _text(self, text: str) -> str:
        spans = self._spans(decodings_of(text))
        return _spliced(text, joined(spans), lambda _: HIDDEN) if spans else text

    def _spans(self, decodings: list[Decoding]) -> list[Span]:
        return self._known.secret_spans(decodings)

    def _number(self, number: float) -> Json:
        digits = number_text(number)
        # A secret such as "1" hides the number 1, not every number with that digit.
        enough = min(SHORTEST_PART, len(digits.removeprefix("-").removesuffix(".0")))
        spans = self._known.secrets.find(digits)
        return HIDDEN if spans and any(end - start >= enough for start, end in spans) else number


class _NamedHider(_SecretHider):
    """One pass over a value that hides only the whole secrets that the run names."""

    def _spans(self, decodings: list[Decoding]) -> list[Span]:
        return self._known.named_spans(decodings)


class _Masker(_SecretHider):
    """One pass over a value that also hides what the rules found and what has been learned."""

    def __init__(
        self, known: KnownTexts, rules: PreparedRules, findings: _Findings, replace: Replace | None
    ) -> None:
        self._known = known
        self._rules = rules
        self._findings = findings
        self._replace = replace

    def stand_in(self, value: Json) -> Json:
        if value == HIDDEN:
            return value
        if self._replace is None or _SecretHider(self._known).shown(value) is not value:
            return HIDDEN
        return self._replace(value)

    def _member(self, key: str, item: Json) -> Json:
        if item is None or isinstance(item, bool) or not self._rules.fields.masks(key):
            return self.shown(item)
        texts = self._rules.fields.telling(key, _texts(item), self._known.cleared)
        return self.shown(item) if texts is None else self.stand_in(item)

    def _text(self, text: str) -> str:
        decodings, ruled = self._findings.get(text) or (decodings_of(text), [])
        secret = self._known.secret_spans(decodings)
        spans = secret + ruled + self._known.masked_spans(decodings)
        if not spans:
            return text
        starts = sorted(start for start, _ in secret)

        def stand_in(span: Span) -> str:
            if self._replace is None or bisect_left(starts, span[0]) < bisect_left(starts, span[1]):
                return HIDDEN
            stretch = text[span[0] : span[1]]
            return HIDDEN if stretch == HIDDEN else self._replace(stretch)

        return _spliced(text, joined(spans), stand_in)

    def _number(self, number: float) -> Json:
        digits = number_text(number)
        if digits in self._findings or digits in self._known.short or self._known.masked.find(digits):
            return self.stand_in(number)
        return super()._number(number)


def _spliced(text: str, spans: list[Span], stand_in: Callable[[Span], str]) -> str:
    parts: list[str] = []
    at = 0
    for span in spans:
        parts += (text[at : span[0]], stand_in(span))
        at = span[1]
    result = "".join(parts) + text[at:]
    return text if result == text else result


def _distinct(keys: list[str], original: dict[str, Json]) -> list[str]:
    """Number the keys that hiding made alike: `***`, `*** (2)`. Unchanged keys keep their names."""
    taken = {key for key, old in zip(keys, original, strict=True) if key is old}
    counts: dict[str, int] = {}
    result = []
    for key, old in zip(keys, original, strict=True):
        name = key
        while key is not old and name in taken:
            counts[key] = counts.get(key, 1) + 1
            name = f"{key} ({counts[key]})"
        taken.add(name)
        result.append(name)
    return result
