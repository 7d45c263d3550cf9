"""Connections of `type: http`. Every command imports this, so what tools need is imported on first use."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal

import attrs

from whyflow import Call, Checker, Connection, Connector, Context, Failure, Json, Retry, Surroundings, Tool
from whyflow_http_toolkit import checks, servers
from whyflow_http_toolkit.addresses import Unsendable, origin
from whyflow_http_toolkit.messages import READ_METHODS
from whyflow_http_toolkit.settings import Auth, Settings

if TYPE_CHECKING:
    from whyflow_http_toolkit.client import Client
    from whyflow_http_toolkit.openapi import Api
    from whyflow_http_toolkit.operations import Operation

RETRY = Retry(attempts=3)
TIMEOUT = 30.0
FILE_TIMEOUT = 900.0


class HttpConnection(Connection):
    """Opening one reaches nothing and refuses no value, since a test run fills in stand-ins for secrets."""

    def __init__(self, settings: Settings, surroundings: Surroundings) -> None:
        self._api = _held_api(settings, surroundings)
        self.base_url = settings.base_url or self._api.server or ""
        self.destination = origin(self.base_url)
        self._settings = attrs.evolve(settings, base_url=self.base_url)
        self._trusted = {origin(each) for each in (self.base_url, *settings.trusted_origins)} - {None}
        self._surroundings = surroundings
        self._client: Client | None = None
        self._lock = threading.Lock()

    def client(self) -> Client:
        from whyflow_http_toolkit.client import Client

        with self._lock:
            around = self._surroundings
            self._client = self._client or Client(
                self._settings, around.folder, around.account, trusted=around.trusted
            )
            return self._client

    def effect_of(self, method: str) -> Literal["read", "idempotent", "write"]:
        if method in READ_METHODS:
            return "read"
        return "idempotent" if self._settings.idempotency_header else "write"

    def sends_key(self, headers: Iterable[str]) -> bool | None:
        """Whether a write with these headers of its own carries its key. None if they may hold another."""
        return sends_key(self._settings.idempotency_header, [*headers], [*self._settings.headers])

    def tools(self) -> Sequence[Tool]:
        from whyflow_http_toolkit import declared

        operations = {each.name: self._placed(each) for each in self._api.operations}
        operations |= {name: declared.operation_of(name, tool) for name, tool in self._settings.tools.items()}
        return [self._tool(operation) for operation in operations.values()]

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

    def _placed(self, operation: Operation) -> Operation:
        """An operation of the document, with the one server that it goes to."""
        if operation.servers:
            server = servers.address_for(operation.servers, self._api.servers, self.base_url, self._trusted)
            operation = attrs.evolve(operation, servers=(server,))
        return operation.without(self._settings.supplied(anonymous=self._is_foreign(operation)))

    def _is_foreign(self, operation: Operation) -> bool:
        return any(origin(server) not in self._trusted for server in operation.servers)

    def _tool(self, operation: Operation) -> Tool:
        return Tool(
            operation.name,
            functools.partial(self._call, operation),
            operation.schema(),
            operation.description,
            effect=operation.effect or self.effect_of(operation.method),
            retry=RETRY,
            timeout=operation.timeout
            or (FILE_TIMEOUT if operation.payload and operation.payload.takes_files else TIMEOUT),
            sends_key=self.sends_key(each.name for each in operation.parameters if each.place == "header"),
        )

    def _call(self, operation: Operation, arguments: Json, call: Call, ctx: Context) -> Json:
        call.method = operation.method
        try:
            request = operation.request(next(iter(operation.servers), self.base_url), arguments, ctx.artifact)
        except Unsendable as error:
            raise Failure("arguments_invalid", error.message, sent=False, retry="never") from None
        request = attrs.evolve(request, anonymous=self._is_foreign(operation))
        if ("header", "accept") not in self._settings.supplied(anonymous=request.anonymous):
            request = attrs.evolve(request, headers={"accept": operation.accept, **request.headers})
        with unsendable_as_failure():
            return self.client().call(request, call, ctx)


def sends_key(key_header: str | None, own: Sequence[str], shared: Sequence[str] = ()) -> bool | None:
    """`own` names the request's headers, which replace the key's, and `shared` those of the connection."""
    if key_header:
        return None if key_header.lower() in map(str.lower, own) else True
    return None if any("idempotency" in name.lower() for name in (*own, *shared)) else False


@contextlib.contextmanager
def unsendable_as_failure() -> Iterator[None]:
    try:
        yield
    except Unsendable as error:
        field = (error.field,) if error.field else ()
        raise Failure(
            "config_invalid", error.message, sent=False, retry="never", fix=error.fix, field=field
        ) from None


def _held_api(settings: Settings, surroundings: Surroundings) -> Api:
    from whyflow_http_toolkit.openapi import Api, Unusable, read_api

    if settings.openapi is None:
        return Api()
    try:
        files = surroundings.files
        return read_api(files[settings.openapi], settings.openapi, files.get)
    except Unusable as error:
        message = f"{settings.openapi} can't be used: {error.message}"
        raise Failure("config_invalid", message, sent=False, retry="never", fix=error.hint) from None


def _check(written: Json, checker: Checker) -> Sequence[str] | None:
    from whyflow_http_toolkit import declared
    from whyflow_http_toolkit.openapi import Api

    if not isinstance(written, dict):
        return None
    checks.check_address(written.get("base_url"), checker, ("base_url",))
    checks.check_headers(written.get("headers"), checker)
    checks.check_header_name(written.get("idempotency_header"), checker, ("idempotency_header",))
    _check_auth(written.get("auth"), checker)
    _check_trust(written, checker)
    checks.check_encoding(written.get("encoding"), checker, ("encoding",))
    api = _check_document(written["openapi"], checker) if written.get("openapi") is not None else Api()
    if api is not None and api.server is None and written.get("base_url") is None:
        also = (
            ", and its OpenAPI document names no whole address under servers" if "openapi" in written else ""
        )
        hint = "Add one, such as base_url: https://api.example.com"
        checker.problem("config_invalid", f"The connection has no base_url{also}.", hint)
    tools = written.get("tools") or {}
    if not isinstance(tools, dict):
        return None
    for name, tool in tools.items():
        declared.check_tool(name, tool, checker)
    return None if api is None else list(dict.fromkeys([*(each.name for each in api.operations), *tools]))


def _check_auth(written: Json, checker: Checker) -> None:
    if not isinstance(written, dict):
        return
    known = attrs.fields_dict(Auth)
    if set(written) <= set(known) and sum(value is not None for value in written.values()) != 1:
        message = "auth takes exactly one of bearer, basic, header, query and oauth2."
        checker.problem("config_invalid", message, "Put further keys under headers.", ("auth",))
    if isinstance(written.get("header"), dict):
        checks.check_header_name(written["header"].get("name"), checker, ("auth", "header", "name"))
    if isinstance(written.get("oauth2"), dict):
        checks.check_address(written["oauth2"].get("token_url"), checker, ("auth", "oauth2", "token_url"))


def _check_trust(written: Json, checker: Checker) -> None:
    for key in ("key_file", "key_password"):
        if written.get(key) is not None and written.get("cert_file") is None:
            checker.problem("config_invalid", f"{key} needs a cert_file.", "Add the certificate.", (key,))
    origins = written.get("trusted_origins")
    for at, each in enumerate(origins if isinstance(origins, list) else ()):
        if checks.is_literal(each) and (origin(each) is None or "/" in each.partition("//")[2].rstrip("/")):
            hint = "Write it like https://uploads.example.com, with no path."
            checker.problem("config_invalid", f"{each} is not an origin.", hint, ("trusted_origins", at))


def _check_document(path: Json, checker: Checker) -> Api | None:
    from whyflow_http_toolkit.openapi import Unusable, read_api

    at = ("openapi",)
    if not checks.is_literal(path) or "://" in path:
        message = (
            "openapi takes the path of a file, so that each version keeps the document it was checked with."
        )
        checker.problem(
            "config_invalid", message, "Save the document beside the workflow, and name it here.", at
        )
        return None
    text = checker.hold_file(path, at)
    try:
        return (
            None
            if text is None
            else read_api(text, path, lambda name: checker.hold_file(name, at, optional=True))
        )
    except Unusable as error:
        checker.problem("openapi_invalid", f"{path} can't be used: {error.message}", error.hint, at)
        return None


CONNECTOR = Connector("http", Settings, HttpConnection, _check, honours_account=True)
