"""The `http` step."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

import attrs

from whyflow import Checker, Connection, Context, Effect, Json, NodeType, Target, Text, field
from whyflow_http_toolkit import addresses, bodies, checks, messages
from whyflow_http_toolkit.addresses import Unsendable
from whyflow_http_toolkit.connection import (
    FILE_TIMEOUT,
    RETRY,
    TIMEOUT,
    HttpConnection,
    sends_key,
    unsendable_as_failure,
)
from whyflow_http_toolkit.messages import Body, Parse, Reading, Request
from whyflow_http_toolkit.settings import Settings, statuses

# Text rather than `Json`, so that `1.10` keeps its spelling.
Fields = dict[str, str | list[str | dict[str, Json] | None] | dict[str, Json] | None]

_BODIES = ("json", "form", "multipart", "body")
_OPENS_JSON = re.compile(r'\s*[{\[][\s{\[]*"')


@attrs.frozen
class Http:
    """Make an HTTP request. The output is {status, headers, body}."""

    url: str = field("", doc="The whole address. Values in it are percent-encoded.", in_parts=True)
    connection: Connection | None = field(None, doc="Gives base_url and auth.", connection_types=("http",))
    path: str = field("", doc="The address below the connection's base_url.", in_parts=True)
    method: str = field("GET", doc="GET, HEAD and OPTIONS read; the others write.")
    query: Fields = field(attrs.Factory(dict), doc="Added to the query. Null is left out.")
    headers: Fields = field(attrs.Factory(dict), doc="Never recorded.", recorded=False)
    json: Json = field(None, doc="A body, sent as JSON.")
    form: Fields | None = field(None, doc="A body, sent as a URL-encoded form.")
    multipart: Fields | None = field(None, doc="A body, sent as a multipart form. An artifact is an upload.")
    body: str | dict[str, Json] | None = field(
        None, doc="A body, sent as it is: text, {base64: ...} or an artifact."
    )
    ok_status: int | list[int] = field(attrs.Factory(list), doc="Statuses that succeed besides 2xx.")
    parse: Parse | None = field(None, doc="How to read the answer. By default its media type decides.")
    encoding: str | None = field(None, doc="The answer's text encoding, whatever it declares.")
    save: str | None = field(None, doc="Keep the answer's body as an artifact of this name.")


def _run(config: Http, ctx: Context) -> Json:
    from whyflow_http_toolkit.client import Client

    connection = config.connection
    with ctx.logged_call(connection) as call, unsendable_as_failure():
        call.method = config.method.upper()
        request = _request(config, ctx)
        if isinstance(connection, HttpConnection):
            return connection.client().call(request, call, ctx)
        with contextlib.closing(Client(Settings(), ctx.folder, ctx.account)) as client:
            return client.call(request, call, ctx)


def _request(config: Http, ctx: Context) -> Request:
    if fault := checks.method_fault(config.method):
        raise Unsendable(*fault, "method")
    address = _address(config)
    headers = messages.header_fields(config.headers)
    body = _body(config, ctx, headers.get("content-type"))
    if (
        config.multipart is not None
        and messages.essence(headers.get("content-type", "")) == messages.MULTIPART
    ):
        # As copied from curl, it would lack the boundary.
        del headers["content-type"]
    reading = Reading(config.parse, config.encoding, config.save)
    return Request(config.method.upper(), address, headers, body, statuses(config.ok_status), reading)


def _is_whole(config: Http) -> bool:
    # A url that was written is a Text, even if its template gave nothing.
    return isinstance(config.url, Text) or config.connection is None


def _address(config: Http) -> str:
    """The address with the step's `query`."""
    if _is_whole(config):
        own = addresses.assemble(_pieces(config.url, opening_as_is=True), "url").strip()
    else:
        own = addresses.assemble(_pieces(config.path, opening_as_is=False), "path")
    # A next-page link brings its own values for the names in `query`.
    taken = addresses.parameter_names(own)
    added = {name: value for name, value in config.query.items() if name not in taken}
    addresses.check_filters(config.method, added)
    query = addresses.pairs(added)
    if isinstance(config.connection, HttpConnection) and not _is_whole(config):
        own = addresses.join(config.connection.base_url, own)
    return addresses.with_query(own, query)


def _pieces(text: str, *, opening_as_is: bool) -> Iterator[tuple[str, bool]]:
    parts = text.parts if isinstance(text, Text) else ((text, False),)
    for at, (part, is_value) in enumerate(parts):
        encoded = is_value and not (opening_as_is and at == 0)
        yield (addresses.encode(part), True) if encoded else (part, False)


def _body(config: Http, ctx: Context, media_type: str | None) -> Body | None:
    if config.json is not None:
        return bodies.json_body(config.json)
    if config.form is not None:
        return bodies.form_body(addresses.form_pairs(config.form), config.form)
    if config.multipart is not None:
        return bodies.multipart_body(config.multipart, ctx.artifact, {})
    return None if config.body is None else bodies.raw_body(config.body, ctx.artifact, media_type)


def _timeout(config: Http) -> float:
    moves_files = (
        config.save is not None or config.multipart is not None or bodies.looks_like_artifact(config.body)
    )
    return FILE_TIMEOUT if moves_files else TIMEOUT


def _effect(config: Http) -> Effect:
    if isinstance(config.connection, HttpConnection):
        return config.connection.effect_of(config.method.upper())
    return "read" if config.method.upper() in messages.READ_METHODS else "write"


def _target(config: Http) -> Target:
    connection, headers = (
        config.connection,
        [name for name, text in config.headers.items() if text is not None],
    )
    if isinstance(connection, HttpConnection):
        return Target(connection.name, connection.destination, connection.sends_key(headers))
    return Target("http", addresses.origin(config.url), sends_key(None, headers))


def _check(written: Json, checker: Checker) -> None:
    if not isinstance(written, dict):
        return
    given = {key for key, value in written.items() if value is not None}
    for message, hint, key in (
        *_address_faults(written, given),
        *_body_faults(written, given),
        *_answer_faults(written, given),
    ):
        checker.problem("config_invalid", message, hint, (key,) if key else ())
    checks.check_address(written.get("url"), checker, ("url",))
    checks.check_method(written.get("method"), checker, ("method",))
    checks.check_headers(written.get("headers"), checker)
    checks.check_statuses(written.get("ok_status"), checker, ("ok_status",))
    checks.check_encoding(written.get("encoding"), checker, ("encoding",))
    _check_json_text(written, checker)


def _check_json_text(written: Json, checker: Checker) -> None:
    """JSON that is typed as text, as it would be for curl."""
    texts = {key: each for key in ("json", "body") if isinstance(each := written.get(key), str)}
    typed = {key: text for key, text in texts.items() if _OPENS_JSON.match(text)}
    if "json" in typed:
        message = "json is text, so it would be sent as one quoted string."
        checker.problem("config_invalid", message, "Write it as YAML, with no quotes around it.", ("json",))
    if any(not each.startswith("to_json(") for each in checker.templates(typed.get("body", ""))):
        message = "A value inside JSON text isn't escaped, so a quote in it would change the request."
        hint = "Write the body as YAML under json, or each value as ${{ to_json(value) }}, without quotes."
        checker.problem("config_invalid", message, hint, ("body",))


def _address_faults(written: Json, given: set[str]) -> Iterator[tuple[str, str, str]]:
    path = written.get("path")
    if {"url", "path"} <= given:
        yield "A request has a url or a path, not both.", "Remove one of them.", "path"
    elif "path" in given and "connection" not in given:
        yield "path needs a connection, whose base_url it follows.", "Add one, or use url.", "path"
    elif not given & {"url", "connection"}:
        yield "The request has no address.", "Give it a url, or a connection and a path.", ""
    elif isinstance(path, str) and "://" in path.partition("?")[0].partition("${{")[0]:
        yield "path is below the connection's base_url, so it can't be a whole address.", "Use url.", "path"


def _body_faults(written: Json, given: set[str]) -> Iterator[tuple[str, str, str]]:
    keys = [key for key in _BODIES if key in given]
    if len(keys) > 1:
        yield f"A request has one body, and this has {' and '.join(keys)}.", "Keep one of them.", keys[1]
    if keys and "method" not in given:
        yield f"The request has {keys[0]} but no method, so it would be a GET.", "Add method: POST.", keys[0]
    if isinstance(written.get("body"), dict) and not bodies.is_bytes(written["body"]):
        yield "body takes text, {base64: ...} or an artifact.", "Send a list or an object as json.", "body"


def _answer_faults(written: Json, given: set[str]) -> Iterator[tuple[str, str, str]]:
    for key in ("parse", "encoding"):
        if {"save", key} <= given:
            yield f"save keeps the bytes as they are, so {key} has no effect.", f"Remove {key}.", key
    if written.get("parse") == "bytes" and "encoding" in given:
        yield "parse: bytes reads no text, so encoding has no effect.", "Remove one of them.", "encoding"


NODE_TYPE = NodeType(
    "http",
    Http,
    _run,
    effect=_effect,
    retry=RETRY,
    timeout=_timeout,
    main_field="url",
    check=_check,
    target=_target,
    honours_account=True,
)
