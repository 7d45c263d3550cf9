"""What a credential looks like where nobody has declared one: by its name, and by its value."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import unquote

from whyflow import lazy

_NAME_WORD = lazy.pattern(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These tell wherever they stand in a name, unless its last word says that it is only about a credential.
_TELLING = ("password", "passwd", "passphrase", "secret", "token", "apikey")
_ABOUT = lazy.pattern(
    r"file|path|dir|url|uri|endpoint|host|name|id|arn|type|header|prefix|env|command|cmd|helper|store|backend"
    r"|provider|manager|region|version|policy|length|limit|count|ttl|expiry|expiration|at|user|username|field"
)
# These tell only at the end of a name.
_LAST = lazy.pattern(r"key|keys|pass|pwd|pw|pat|auth|authorization|cookie|credentials?|sig")
_OTHER_KEYS = lazy.pattern(
    r"public|pub|publishable|primary|foreign|sort|partition|cache|idempotency|business|project|issue|object"
)

_WORD = lazy.pattern(r"[A-Z]{2,12}|[A-Za-z][a-z]{1,11}")
_UNSPOKEN = lazy.pattern(r"(?i)[^aeiouy]{5}|secret|pass|token|key")
_NOTHING = lazy.pattern(r"(?i)\s*+(?:true|false|yes|no|none|null|n/a)?\s*+")
_PLACEHOLDER = lazy.pattern(
    r"(?i).?|x+|\*+|\.+|<[^<>]*>|n/a|test|any|anything|local|ollama|lm-studio|anonymous|true|false"
    r"|(?:[a-z]{1,12}[ _-]){0,3}(?:no|not|none|null|empty|unused|ignored|dummy|fake|placeholder|your)"
    r"(?:[ _-][a-z]{1,12}){0,3}"
)

URL_PASSWORD = lazy.pattern(r"""://[^\s/:?#"]*+:(?![0-9]+[?#,;'])([^\s/"]+)@""")
_SETTING = lazy.pattern(r"(?<![\w-])([\w-]++) *+= *+")
_ENCLOSED = lazy.pattern(r"""'((?:[^'\\]|\\.)*+)'|"([^"]*+)"|\{((?:[^{}]|\}\})*+)\}""")
_VALUE = lazy.pattern(r"[^;\r\n]*?(?=[;\r\n]|[ &][\w-]{1,40}=|\Z)")

_ISSUED = lazy.pattern(
    r"(?<![\w-])(?:(?:gh[pousr]_|github_pat_|glpat-|xox[abps]-|[sr]k_live_|sk-ant-|sk-proj-)[\w-]{20,}+"
    r"|AKIA[A-Z0-9]{16}\b(?<!EXAMPLE))|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n)++[\w+/]{30,}+"
    # Whoever has one of these addresses can post to it.
    r"|(?<=hooks\.slack\.com/services/)\w++/\w++/\w{20,}+|(?<=discord\.com/api/webhooks/)\d++/[\w-]{30,}+"
)
_ASSIGNED = lazy.pattern(
    r"""(?:\bBearer +|://[\w.-]{0,100}+:|\b(?P<name>[A-Z][A-Z0-9_]{0,100}+)(?:=| = |: )["']?)"""
    r"(?P<value>[\w-]{16,}+)(?![/.]\w)"
)
# A password is often shorter than a key, so it takes a mix of three kinds of character to tell one.
_PASSWORD = lazy.pattern(
    r"""(?:\bcurl\b[^\n]{0,200}? (?:-u ?|--user[ =])["']?[\w.@-]{1,100}+:|://[\w.-]{0,100}+:(?=[^\s/@]{8,100}+@)"""
    r"""|(?:PASSWORD|PASSWD|_PASS|_PWD)(?:=| = |: )["']?)(?P<value>[\w!%+*#-]{8,}+)(?![/.]\w|[(\[])"""
)
_LONG_WORD = lazy.pattern(r"[A-Za-z0-9]{16,}")


def names_credential(name: str) -> bool:
    """Whether a variable, a header or a setting is named like a credential: `STRIPE_KEY`, `X-Auth-Token`."""
    words = [word.lower() for word in _NAME_WORD.findall(name)]
    if not words or _ABOUT.fullmatch(words[-1]) or "page" in words:
        return False
    if any(word.endswith(_TELLING) for word in words):
        return True
    return bool(_LAST.fullmatch(words[-1])) and not any(map(_OTHER_KEYS.fullmatch, words[-2:-1]))


def is_nothing(text: str) -> bool:
    """Whether a text only says that there is a value, or that there is none."""
    return _NOTHING.fullmatch(text) is not None


def is_ordinary(text: str) -> bool:
    """Whether a text is a few words or a small number, such as `ETHEREUM`, `Chocolate chip` or `18`."""
    if len(text) <= 3 and text.isdigit():
        return True
    words = text.split(maxsplit=3)
    if len(words) > 3 or (len(words) > 1 and words[0].lower() in ("bearer", "basic")):
        return False
    return all(_WORD.fullmatch(word) and not _UNSPOKEN.search(word) for word in words)


def is_placeholder(text: str) -> bool:
    """Whether a text stands where a server wants a credential and checks none: `none`, `not-needed`."""
    return _PLACEHOLDER.fullmatch(text.strip()) is not None


def is_path(text: str) -> bool:
    """Whether a text says where a credential is kept. Base64 may start with a slash too, but has capitals."""
    return re.fullmatch(r"(?:~|\.\.?|/home|/Users|/tmp|/var|/run|/etc)/\S*|/[a-z0-9_./-]+", text) is not None


def passwords_in(text: str) -> Iterator[str]:
    """The credentials in a connection string, be it a URL or `name=value` settings."""
    for match in URL_PASSWORD.finditer(text):
        yield from (match[1], unquote(match[1]))
    at = 0
    while setting := _SETTING.search(text, at):
        at = setting.end()
        if names_credential(setting[1]) and (value := _ENCLOSED.match(text, at) or _VALUE.match(text, at)):
            at, found = value.end(), value[value.lastindex or 0].strip()
            yield from (found, unquote(found), re.sub(r"\\(.)|\}(\})", r"\1\2", found))


def issued_credentials(text: str) -> Iterator[tuple[int, int]]:
    """Where a text has a key in a well-known issuer's form, and not a row of x's in its place."""
    return (match.span() for match in _ISSUED.finditer(text) if len(set(match[0][-16:])) > 2)


def evident_credentials(text: str) -> Iterator[tuple[int, int]]:
    """Where free text has an issued key, or a random word in a credential's place."""
    yield from issued_credentials(text)
    for match in _PASSWORD.finditer(text):
        is_mixed = all(any(map(kind, match["value"])) for kind in (str.isupper, str.islower, str.isdigit))
        if is_mixed and "password" not in match["value"].lower():  # As in an example.
            yield match.span("value")
    for match in _ASSIGNED.finditer(text):
        if is_random(match["value"]) and (match["name"] is None or names_credential(match["name"])):
            yield match.span("value")


def is_random(text: str) -> bool:
    """Whether it has a long word of letters and digits, as no person makes up."""
    return bool(random_words(text))


def random_words(text: str) -> list[str]:
    return [each for each in _LONG_WORD.findall(text) if not (each.isalpha() or each.isdigit())]
