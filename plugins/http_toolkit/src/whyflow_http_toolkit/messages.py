"""Requests and answers as plain data, and their bodies as JSON values."""

from __future__ import annotations

import base64
import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import NoReturn

import attrs

from whyflow import Json, to_text
from whyflow_http_toolkit.addresses import Unsendable

READ_METHODS = ("GET", "HEAD", "OPTIONS")
TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
FORM = "application/x-www-form-urlencoded"

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@attrs.frozen
class Body:
    """`shown` is what the call log gets."""

    content: bytes
    media_type: str
    shown: Json


@attrs.frozen
class Request:
    """`address` is kept as it was written, since a secret in it is only recognised in that spelling.

    Header names are in lower case. `ok_status` lists what counts as success besides 2xx.
    """

    method: str
    address: str
    headers: Mapping[str, str] = attrs.Factory(dict)
    body: Body | None = None
    ok_status: tuple[int, ...] = ()

    def accepts(self, status: int) -> bool:
        return 200 <= status < 300 or status in self.ok_status


@attrs.frozen
class Answer:
    status: int
    headers: dict[str, str]
    content: bytes = b""
    charset: str = "utf-8"

    def body(self) -> Json:
        """Null, parsed JSON, text, or `{base64}` for other bytes. Raises ValueError for broken JSON."""
        if not self.content or not is_json(self.headers.get("content-type", "")):
            return self.unparsed()
        text = self.content.decode(self.charset).removeprefix("\ufeff")
        try:
            return json.loads(text, parse_constant=_no_number, parse_float=_finite) if text.strip() else None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    def unparsed(self) -> Json:
        is_text = self.headers.get("content-type", "").lower().startswith("text/")
        try:
            text = self.content.decode(self.charset, "replace" if is_text else "strict")
        except ValueError:
            return {"base64": base64.b64encode(self.content).decode()}
        return text.removeprefix("\ufeff") or None

    def readable(self) -> Json:
        """The body of an error, which is worth showing even if it isn't the JSON that it claims to be."""
        try:
            return self.body()
        except ValueError:
            return self.unparsed()


def _no_number(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a JSON number")


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError("a number in it is out of range")
    return number


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return essence(media_type).endswith(("/json", "+json"))


def json_text(value: Json) -> str:
    """Compact, and in ASCII, so that it also fits in a header."""
    return json.dumps(value, separators=(",", ":"))


def json_body(value: Json, media_type: str = "application/json") -> Body:
    return Body(json_text(value).encode(), media_type, value)


def form_body(encoded: Iterable[str], shown: Json) -> Body:
    return Body("&".join(encoded).encode(), FORM, shown)


def is_bytes(value: Json) -> bool:
    return isinstance(value, dict) and list(value) == ["base64"] and isinstance(value["base64"], str)


def raw_body(value: Json, media_type: str | None = None) -> Body:
    """Text goes as UTF-8, and `{base64}` as the bytes that it spells."""
    if isinstance(value, dict | list) and not is_bytes(value):
        raise Unsendable("body takes text or {base64: ...}.", "Send a list or an object as json.", "body")
    usual = "application/octet-stream" if is_bytes(value) else "text/plain; charset=utf-8"
    return Body(bytes_of(value), media_type or usual, value)


def bytes_of(value: Json) -> bytes:
    if not is_bytes(value):
        return to_text(value).encode(errors="replace")
    try:
        return base64.b64decode("".join(value["base64"].split()), validate=True)
    except ValueError as error:
        raise Unsendable(f"The body's base64 is not valid: {error}.", field="body") from None


def header_fields(given: Mapping[str, Json]) -> dict[str, str]:
    """Headers that are safe to send, by lower-case name. Null is left out. Errors never quote a value."""
    fields = {name.lower(): to_text(value).strip() for name, value in given.items() if value is not None}
    for name, value in fields.items():
        if fault := header_name_fault(name):
            raise Unsendable(fault, field="headers")
        if _CONTROL.search(value):
            message = f"The header {name} holds a line break or another control character."
            raise Unsendable(message, "Send such a value in the body.", "headers")
    return fields


def header_name_fault(name: str) -> str | None:
    if name.lower() in ("content-length", "transfer-encoding"):
        return f"The header {name} follows from the body and can't be set."
    return None if TOKEN.fullmatch(name) else f"{name!r} can't be the name of a header."
