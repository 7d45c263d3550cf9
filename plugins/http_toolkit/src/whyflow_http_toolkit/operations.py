"""An operation of an API: the schema of its arguments, and the request that they make."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator, Mapping
from typing import Literal

import attrs

from whyflow import Json, to_text
from whyflow_http_toolkit import messages
from whyflow_http_toolkit.addresses import assemble, encode, join, with_query
from whyflow_http_toolkit.messages import Body, Request

PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")

_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


@attrs.frozen
class Parameter:
    """`argument` is what callers name it, and `name` what the API does. `style` is OpenAPI's, or `json`.

    place: path, query, header, cookie, or body for one key of a JSON object.
    """

    argument: str
    name: str
    place: str
    schema: Json
    required: bool
    style: str = "form"
    explode: bool = True


@attrs.frozen
class Payload:
    """A request body that is given whole, as the argument `body`.

    styles: (style, explode) for the fields of a form. files: the fields of a multipart form that are files.
    """

    media_type: str
    schema: Json
    required: bool
    styles: Mapping[str, tuple[str, bool]] = attrs.Factory(dict)
    files: frozenset[str] = frozenset()


@attrs.frozen
class Operation:
    """defaults: arguments for those left out. definitions: what the schemas refer to, under `$defs`."""

    name: str
    method: str
    path: str
    description: str = ""
    parameters: tuple[Parameter, ...] = ()
    payload: Payload | None = None
    definitions: Mapping[str, Json] = attrs.Factory(dict)
    defaults: Mapping[str, Json] = attrs.Factory(dict)
    effect: Literal["read", "idempotent", "write"] | None = None
    ok_status: tuple[int, ...] = ()
    timeout: float | None = None

    def without(self, supplied: set[tuple[str, str]]) -> Operation:
        """Less the parameters, as (place, name), that the connection fills in."""
        kept = (
            each
            for each in self.parameters
            if (each.place, each.name.lower() if each.place == "header" else each.name) not in supplied
        )
        return attrs.evolve(self, parameters=tuple(kept))

    def schema(self) -> Json:
        members: dict[str, Parameter | Payload] = {each.argument: each for each in self.parameters}
        if self.payload is not None:
            members["body"] = self.payload
        return {
            "type": "object",
            "properties": {name: member.schema for name, member in members.items()},
            "required": [name for name, member in members.items() if member.required],
            "additionalProperties": False,
            **({"$defs": dict(self.definitions)} if self.definitions else {}),
        }

    def request(self, base_url: str, given: Json) -> Request:
        """For arguments that fit the schema. Raises Unsendable."""
        arguments = {**self.defaults, **given}
        query = [pair for each in self._given("query", arguments) for pair in _query(*each)]
        address = with_query(join(base_url, self._path(arguments)), query)
        headers = {each.name: _header(each, value) for each, value in self._given("header", arguments)}
        if cookies := [pair for each in self._given("cookie", arguments) for pair in _query(*each)]:
            headers["cookie"] = "; ".join(cookies)
        body = self._body(arguments)
        return Request(self.method, address, messages.header_fields(headers), body, self.ok_status)

    def _given(self, place: str, arguments: Json) -> Iterator[tuple[Parameter, Json]]:
        for parameter in self.parameters:
            if parameter.place == place and arguments.get(parameter.argument) is not None:
                yield parameter, arguments[parameter.argument]

    def _path(self, arguments: Json) -> str:
        values = {each.name: _segment(each, value) for each, value in self._given("path", arguments)}
        pieces = enumerate(PLACEHOLDER.split(self.path))
        return assemble((values.get(text, ""), True) if at % 2 else (text, False) for at, text in pieces)

    def _body(self, arguments: Json) -> Body | None:
        if self.payload is not None:
            return _payload(self.payload, arguments["body"]) if "body" in arguments else None
        keys = [each for each in self.parameters if each.place == "body"]
        value = {each.name: arguments[each.argument] for each in keys if each.argument in arguments}
        return messages.json_body(value) if keys else None


def _items(value: Json, explode: bool) -> list[str]:
    """A value as the encoded texts that a style puts its delimiter between."""
    if isinstance(value, dict):
        return [f"{encode(key)}{'=' if explode else ','}{encode(item)}" for key, item in value.items()]
    return [encode(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _segment(parameter: Parameter, value: Json) -> str:
    name, explode = encode(parameter.name), parameter.explode
    items = _items(value, explode)
    if parameter.style == "json":
        return encode(messages.json_text(value))
    if parameter.style == "label":
        return "." + ("." if explode else ",").join(items)
    if parameter.style != "matrix":
        return ",".join(items)
    if explode and isinstance(value, dict):
        return "".join(f";{item}" for item in items)
    return "".join(f";{name}={item}" for item in (items if explode else [",".join(items)]))


def _header(parameter: Parameter, value: Json) -> str:
    if parameter.style == "json":
        return messages.json_text(value)
    if isinstance(value, dict):
        value = [f"{key}{'=' if parameter.explode else ','}{to_text(item)}" for key, item in value.items()]
    return ",".join(map(to_text, value)) if isinstance(value, list) else to_text(value)


def _query(parameter: Parameter, value: Json) -> list[str]:
    return _pairs(parameter.name, value, parameter.style, parameter.explode)


def _pairs(name: str, value: Json, style: str, explode: bool) -> list[str]:
    if style == "json":
        return [f"{encode(name)}={encode(messages.json_text(value))}"]
    if style == "deepObject":
        return list(_deep(name, value))
    items = _items(value, explode)
    if explode:
        return items if isinstance(value, dict) else [f"{encode(name)}={item}" for item in items]
    delimiter = _DELIMITERS.get(style, ",")
    return [f"{encode(name)}={','.join(items).replace(',', delimiter)}"] if items else []


def _deep(name: str, value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _deep(f"{name}[{key}]", item)
    elif value is not None:
        yield f"{encode(name)}={encode(value)}"


def _payload(payload: Payload, value: Json) -> Body:
    kind = messages.essence(payload.media_type)
    if messages.is_json(kind):
        return messages.json_body(value, payload.media_type)
    if kind == messages.FORM and isinstance(value, dict):
        return messages.form_body(
            (pair for field in value.items() for pair in _field(payload, *field)), value
        )
    if kind == "multipart/form-data" and isinstance(value, dict):
        return _multipart(payload, value)
    return messages.raw_body(value, None if "*" in kind else payload.media_type)


def _field(payload: Payload, name: str, value: Json) -> list[str]:
    usual = ("json" if isinstance(value, dict) else "form", True)
    return [] if value is None else _pairs(name, value, *payload.styles.get(name, usual))


def _multipart(payload: Payload, fields: dict[str, Json]) -> Body:
    boundary = secrets.token_hex(16)
    parts = [
        f"--{boundary}\r\n".encode() + _part(name, item, name in payload.files)
        for name, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    content = b"".join(parts) + f"--{boundary}--\r\n".encode()
    return Body(content, f"multipart/form-data; boundary={boundary}", fields)


def _part(name: str, value: Json, is_file: bool) -> bytes:
    quoted = re.sub(r'["\\\r\n]', lambda match: encode(match[0]), name)
    head = f'Content-Disposition: form-data; name="{quoted}"'
    if is_file or messages.is_bytes(value):
        head += f'; filename="{quoted}"\r\nContent-Type: application/octet-stream'
    elif isinstance(value, dict | list):
        head += "\r\nContent-Type: application/json"
    return f"{head}\r\n\r\n".encode(errors="replace") + messages.bytes_of(value) + b"\r\n"
