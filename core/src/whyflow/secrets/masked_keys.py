"""The key names that are masked, and the places where values stand under them in text."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from whyflow import lazy
from whyflow.secrets.credentials import URL_PASSWORD, is_nothing, is_ordinary
from whyflow.secrets.decodings import unescape

# Masked by default at the end of any name (`db_password`, `X-Api-Key`).
_ENDINGS = (
    *("password", "passwd", "passphrase", "secret", "apikey", "privatekey", "secretkey", "secretaccesskey"),
    *("accesstoken", "refreshtoken", "authtoken", "apitoken", "bearertoken", "sessiontoken", "securitytoken"),
)
# Masked by default only as a whole name: `next_page_token` and `payment_authorization` are plain data.
_NAMES = ("token", "idtoken", "privatetoken", "authorization", "proxyauthorization", "cookie", "setcookie")
# These have everyday meanings too.
_AMBIGUOUS = ("token", "authorization", "cookie")
# The name before the rest of a value that was cut off. That is hidden, whatever it looks like.
_CARRIED_ON = "carried-on.password"
_STEMS = ("pass", "secret", "key", "token", "authorization", "cookie")

# A string that is cut off runs to the end of its line.
_STRING = r""""((?:[^"\\\r\n]++|\\.?)*+)"?|'((?:[^'\\\r\n]++|\\.?)*+)'?"""
_SCALAR = r"(-?[0-9][0-9.eE+-]*+)|(?:true|false|null|True|False|None)\b"
_TOKEN = lazy.pattern(rf"[\s,:]*+(?:(?:{_STRING})([ \t]*:)?|{_SCALAR}|([\[{{])|([\]}}])|\Z)")
_MEMBER = lazy.pattern(r"""(?:"([^"\r\n]{1,200}+)"|'([^'\r\n]{1,200}+)')[ \t]*+:\s*+""")
_QUOTED = lazy.pattern(_STRING)
_PAIR = lazy.pattern(r"""(?<![\w.\[\]-])([\w.\[\]-]++)(?: ?= ?(?=["'][^\s,}\]])|=(?![="']))""")
_BARE = lazy.pattern(r"""(?:[^\s&"'<>;,\\]++|'(?=\w)|[;,](?![\s"']|\w{1,40}=|\Z)|\\(?!"))++""")
_NO_VALUE = lazy.pattern(r"\$[{(].*|\$[A-Z_]+|true|false|null|True|False|None")
_HEADER = lazy.pattern(r"""(?i)authorization: *+(?:bearer|basic|token) ++(?!\$)([\w.~+/=-]++)""")
_SCHEME = lazy.pattern(r"(?i)(?:bearer|basic|token) +(\S+)")


class Masked(NamedTuple):
    """A stretch of text to hide, and the texts that it stands for.

    `reopen` is set when the text ended inside the value: put before what follows, it carries the value on.
    `name` is the key that it stands under, if any.
    """

    start: int
    end: int
    texts: Iterable[str]
    reopen: str = ""
    name: str = ""


class MaskedKeys:
    """The default key names and the given ones, in any letter case and with any separators."""

    def __init__(self, names: Iterable[str] = (), exempt: Iterable[str] = ()) -> None:
        own = tuple(map(_fold, names))
        self._own = frozenset(own)
        self._exempt = frozenset(map(_fold, exempt))
        self._names = frozenset(_NAMES + own)
        self._stems = _STEMS + own
        self._verdicts: dict[str, bool] = {}

    def masks(self, key: str) -> bool:
        """Whether a key is masked. Of a flattened one (`user.email`, `user[email]`), the last part counts."""
        verdict = self._verdicts.get(key)
        if verdict is None:
            whole, last = _spellings(key)
            verdict = whole in self._names or last in self._names or last.endswith(_ENDINGS)
            if len(self._verdicts) >= 4096:
                self._verdicts.clear()
            if len(key) <= 200:
                self._verdicts[key] = verdict
        return verdict

    def exempts(self, key: str) -> bool:
        """Whether `mask.except` names a key, and `mask.fields` doesn't."""
        return not self._exempt.isdisjoint(names := _spellings(key)) and self._own.isdisjoint(names)

    def telling(self, key: str, texts: Iterable[str], cleared: Container[str]) -> list[str] | None:
        """Of the texts under a masked key, those to hide elsewhere too. None if the value can be shown."""
        if not self._own.isdisjoint(names := _spellings(key)):
            return list(texts)
        if self.exempts(key):
            return None
        is_plain = is_ordinary if names[1] in _AMBIGUOUS else is_nothing
        return [text for text in texts if text not in cleared and not is_plain(text)] or None

    def find(self, text: str) -> Iterator[Masked]:
        """Values under masked names in JSON, URLs, form bodies and headers, and the passwords of URLs."""
        if "@" in text:
            yield from _groups(URL_PASSWORD, text)
        folded = _fold(text)
        if not any(map(folded.__contains__, self._stems)):
            return
        if ":" in text:
            yield from self._after(_MEMBER, text)
        if "=" in text:
            yield from self._after(_PAIR, text)
        if "authorization:" in folded:
            yield from _groups(_HEADER, text)

    def _after(self, name: re.Pattern[str], text: str) -> Iterator[Masked]:
        read = _json_value if name is _MEMBER else _pair_value
        done = 0
        for match in name.finditer(text):
            key = match[1] or match[2]
            if self.masks(key) and match.end() > done and (found := read(text, match.end())):
                done = found.end
                yield found if key == _CARRIED_ON else found._replace(name=key)


def credentials_in(text: str) -> list[str]:
    """The part that matters of `Bearer TOKEN` or of a URL with a password, which also travels alone."""
    if match := _SCHEME.fullmatch(text):
        return [match[1]]
    return [part for found in _groups(URL_PASSWORD, text) for part in found.texts]


def _spellings(key: str) -> tuple[str, str]:
    whole = _fold(key)
    return whole, whole.rstrip("[]").replace("[", ".").rpartition(".")[2]


def _fold(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "").replace(" ", "")


def _groups(pattern: re.Pattern[str], text: str) -> Iterator[Masked]:
    for match in pattern.finditer(text):
        if not _NO_VALUE.fullmatch(match[1]):
            yield Masked(*match.span(1), (match[1], unquote(match[1])))


def _pair_value(text: str, at: int) -> Masked | None:
    match = _QUOTED.match(text, at) or _BARE.match(text, at)
    if not match:
        return None
    group = match.lastindex or 0
    value = match[group]
    if _NO_VALUE.fullmatch(value):
        return None
    # A backslash may belong to the value, or start an escaped line break after it.
    return Masked(*match.span(group), (value, unquote(value), value.partition("\\")[0]))


def _json_value(text: str, at: int) -> Masked | None:
    """The value at a place. Logs cut JSON off and Python prints its own kind, so no JSON parser will do."""
    texts: list[str] = []
    depth, end = 0, at
    while token := _TOKEN.match(text, end):
        double, single, colon, number, opens, closes = token.groups()
        leaf = double or single or number
        if leaf and not depth:
            return Masked(*token.span(1 if double else 2 if single else 4), (unescape(leaf),))
        if leaf and not colon:
            texts.append(unescape(leaf))
        end = token.end()
        depth += bool(opens) - bool(closes)
        if depth <= 0 or end == len(text):
            break
    if end == len(text) and (depth > 0 or end == at):
        return Masked(at, end, texts, f'"{_CARRIED_ON}":' + "[" * depth)
    return Masked(at, end, texts) if text.startswith(("[", "{"), at) else None
