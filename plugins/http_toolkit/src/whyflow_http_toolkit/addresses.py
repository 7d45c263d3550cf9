"""Building addresses so that a value stays a value, whatever it holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import parse_qsl, quote, unquote, unquote_plus, urlsplit

from whyflow import Json, to_text

# Marks where a value stands while segments are checked. Encoded text can't hold it.
_VALUE = "\0"
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Unsendable(Exception):
    """A request can't be made of what was given. `field` is the config field at fault, if one is."""

    def __init__(self, message: str, fix: str = "", field: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.field = field


def encode(value: Json) -> str:
    """Percent-encode all but letters, digits and `-._~`."""
    return quote(to_text(value), safe="", errors="replace")


def encode_reserved(value: Json) -> str:
    """For OpenAPI's `allowReserved`. Escapes and reserved characters stay, but for those that end a value."""
    text = quote(to_text(value), safe=":/?@!$'()*,;=%", errors="replace")
    return re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", text)


def assemble(pieces: Iterable[tuple[str, bool]], field: str = "") -> str:
    """Join (text, is an encoded value) pieces, unless a value would select another path.

    Encoding can't protect a segment of dots, which servers resolve even as `%2E`, nor an empty one,
    which turns `DELETE /users/{id}` into `DELETE /users/`.
    """
    marked = "".join(_VALUE + text if is_value else text.replace(_VALUE, "%00") for text, is_value in pieces)
    for segment in re.split(r"[?#]", marked, maxsplit=1)[0].split("/"):
        text = segment.replace(_VALUE, "")
        if _VALUE in segment and unquote(text) in ("", ".", ".."):
            what = f"is {text!r}" if text else "is empty"
            message = f"A value in the path {what}, so the request would go to another path."
            raise Unsendable(message, "Check where the value comes from.", field)
    return marked.replace(_VALUE, "")


def join(base: str, path: str) -> str:
    """`path` below `base`, keeping the query of each."""
    if not path:
        return base
    root, _, query = base.strip().partition("?")
    address = root + path if path.startswith("?") else f"{root.rstrip('/')}/{path.lstrip('/')}"
    return with_query(address, [query] if query else [])


def pairs(values: Mapping[str, Json]) -> Iterator[str]:
    """Encoded `name=value` texts. A list repeats its name, and null is left out."""
    for name, value in values.items():
        for each in value if isinstance(value, list) else [value]:
            if each is not None:
                yield f"{encode(name)}={encode(each)}"


def check_filters(method: str, query: Mapping[str, Json]) -> None:
    """The query of these methods often picks the rows, and a request that lacks it changes them all."""
    for name, value in query.items() if method.upper() in ("DELETE", "PATCH") else ():
        if not any(pairs({name: value})):
            what = "null" if value is None else "an empty list"
            message = f"The parameter {name} is {what}, and without it the request could change too much."
            fix = "Skip the step with if. Or, to do without the parameter, give an object that lacks it."
            raise Unsendable(message, fix, "query")


def form_pairs(fields: Mapping[str, Json]) -> Iterator[str]:
    """As `pairs`, but what is nested is named in brackets."""
    for name, value in fields.items():
        is_flat = isinstance(value, list) and not any(isinstance(each, dict | list) for each in value)
        yield from pairs({name: value}) if is_flat else bracketed(name, value)


def bracketed(name: str, value: Json, spell: Callable[[Json], str] = encode) -> Iterator[str]:
    """Encoded pairs such as `order[lines][0]=7`."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from bracketed(f"{name}[{key}]", item, spell)
    elif value is not None:
        yield f"{encode(name)}={spell(value)}"


def parameter_names(address: str) -> set[str]:
    query = address.partition("#")[0].partition("?")[2]
    return {name for name, _ in parse_qsl(query, keep_blank_values=True)}


def with_query(address: str, added: Iterable[str]) -> str:
    """Add encoded pairs to the address's own query."""
    query = "&".join(added)
    if not query:
        return address
    front, mark, fragment = address.partition("#")
    glue = "" if front.endswith(("?", "&")) else "&" if "?" in front else "?"
    return front + glue + query + mark + fragment


def without_parameter(address: str, name: str) -> str:
    front, _, query = address.partition("#")[0].partition("?")
    kept = (pair for pair in query.split("&") if unquote_plus(pair.partition("=")[0]) != name)
    return with_query(front, kept)


def origin(address: str) -> str | None:
    """`scheme://host[:port]` in one spelling, or None if this is no HTTP address."""
    try:
        parts = urlsplit(address.strip())
        host, port = parts.hostname, parts.port
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not host:
        return None
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}")


def lacks_scheme(written: Json) -> bool:
    """Whether an address in a file is wrong whatever its templates give."""
    return isinstance(written, str) and not re.match(r"(?i)\s*(https?://|[a-z]*\$\{\{)", written)
