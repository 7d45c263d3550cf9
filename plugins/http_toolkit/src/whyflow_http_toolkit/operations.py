"""An operation of an API: the schema of its arguments, and the request that they make."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Literal

import attrs

from whyflow import Json
from whyflow_http_toolkit import bodies, styles
from whyflow_http_toolkit.addresses import assemble, check_filters, join, with_query
from whyflow_http_toolkit.bodies import Artifacts
from whyflow_http_toolkit.messages import Body, Reading, Request, header_fields
from whyflow_http_toolkit.payloads import Payload

PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")
ACCEPT_JSON = "application/json, */*;q=0.8"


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
    reserved: bool = False

    def pairs(self, value: Json) -> list[str]:
        return styles.pairs(self.name, value, self.style, self.explode, self.reserved)


@attrs.frozen
class Operation:
    """One thing that an API does.

    defaults: arguments for those left out. definitions: what the schemas refer to, under `$defs`.
    servers: its own, if the document gives it any.
    """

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
    accept: str = ACCEPT_JSON
    servers: tuple[str, ...] = ()
    reading: Reading = attrs.Factory(Reading)

    def without(self, supplied: set[tuple[str, str]]) -> Operation:
        """Less the parameters, as (place, name), that the connection fills in."""
        kept = (
            each
            for each in self.parameters
            if (each.place, each.name.lower() if each.place == "header" else each.name) not in supplied
        )
        return attrs.evolve(self, parameters=tuple(kept))

    def schema(self) -> Json:
        properties = {each.argument: each.schema for each in self.parameters}
        required = [each.argument for each in self.parameters if each.required]
        if self.payload is not None:
            properties |= self.payload.properties()
            required += ["body"] if self.payload.required else []
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
            **({"$defs": dict(self.definitions)} if self.definitions else {}),
        }

    def request(self, base_url: str, given: Json, artifacts: Artifacts = lambda _: None) -> Request:
        """For arguments that fit the schema. Raises Unsendable."""
        arguments = {**self.defaults, **given}
        filters = list(self._given("query", arguments))
        check_filters(self.method, {each.argument: value for each, value in filters})
        query = [pair for each, value in filters for pair in each.pairs(value)]
        address = with_query(join(base_url, self._path(arguments)), query)
        headers = {
            each.name: styles.header(value, each.style, each.explode)
            for each, value in self._given("header", arguments)
        }
        if cookies := [
            pair for each, value in self._given("cookie", arguments) for pair in each.pairs(value)
        ]:
            headers["cookie"] = "; ".join(cookies)
        body = self._body(arguments, artifacts)
        return Request(self.method, address, header_fields(headers), body, self.ok_status, self.reading)

    def _given(self, place: str, arguments: Json) -> Iterator[tuple[Parameter, Json]]:
        for parameter in self.parameters:
            if parameter.place == place and arguments.get(parameter.argument) is not None:
                yield parameter, arguments[parameter.argument]

    def _path(self, arguments: Json) -> str:
        values = {
            each.name: styles.segment(each.name, value, each.style, each.explode)
            for each, value in self._given("path", arguments)
        }
        pieces = enumerate(PLACEHOLDER.split(self.path))
        return assemble((values.get(text, ""), True) if at % 2 else (text, False) for at, text in pieces)

    def _body(self, arguments: Json, artifacts: Artifacts) -> Body | None:
        if self.payload is not None:
            return self.payload.body(arguments, self.definitions, artifacts) if "body" in arguments else None
        keys = [each for each in self.parameters if each.place == "body"]
        value = {each.name: arguments[each.argument] for each in keys if each.argument in arguments}
        return bodies.json_body(value) if keys else None
