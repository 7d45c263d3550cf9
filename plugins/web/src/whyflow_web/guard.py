"""What every request passes before a route sees it, and before its body is read."""

from __future__ import annotations

import fnmatch
import ipaddress
import re
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import whyflow
from whyflow.access import Caller
from whyflow_web.answers import refusal
from whyflow_web.tokens import Tokens

MIB = 1 << 20

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# All that an approver may ask for, so that a new route is closed to it. Plugins' routes check for themselves.
_FOR_APPROVERS = re.compile(
    r"GET /api/v1/(me|pending|runs/[^/]+/requests/[^/]+)|"
    r"POST /api/v1/runs/[^/]+/(approve|reject|answer)|\w+ /api/plugins/.*"
    r"|POST /api/cli/(me|pending|approve|reject|answer)"
)


class Guard:
    """Checks the host, the origin, the caller and the size. Routes find the caller in `request.state`."""

    def __init__(self, app: ASGIApp, engine: whyflow.Engine) -> None:
        self._app = app
        self._tokens = Tokens(engine)
        settings = engine.settings
        self._hosts = [
            each.lower() for each in ("localhost", settings.added["host"], *settings.added["allowed_hosts"])
        ]
        self._hosts += filter(None, [urlsplit(settings.public_url or "").hostname])
        self._api_limit = settings.limits.value_size + MIB

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        request.state.body_limit = self._api_limit if scope["path"].startswith("/api/") else MIB
        try:
            await self._admit(request)
        except whyflow.Refused as refused:
            await refusal(refused)(scope, receive, send_with_headers)
        else:
            await self._app(scope, _limited(request, receive), send_with_headers)

    async def _admit(self, request: Request) -> None:
        self._check_host(request.headers.get("host", ""))
        path, token = request.scope["path"], bearer_token(request)
        if request.method not in ("GET", "HEAD") and path == "/session":
            _check_origin(request)
        if path.startswith("/api/") or path == "/metrics":
            request.state.caller = await run_in_threadpool(self._caller, request, token)
            if token is None and request.method not in ("GET", "HEAD"):
                _check_origin(request)
            if not _FOR_APPROVERS.fullmatch(f"{request.method} {path}"):
                request.state.caller.must_act_as("viewer", None if request.method == "GET" else "This")

    def _check_host(self, header: str) -> None:
        """A name that an outsider controls can be pointed at this machine. An address can't."""
        name = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
        if _is_address(name) or any(
            fnmatch.fnmatchcase(each, pattern)
            for each in (name.lower(), header.lower())
            for pattern in self._hosts
        ):
            return
        raise whyflow.Refused(
            f"This server does not answer to the name {name}.",
            "Add it to allowed_hosts in settings.yaml.",
            code="host_not_allowed",
        )

    def _caller(self, request: Request, token: str | None) -> Caller:
        caller = (
            self._tokens.session(session_cookie(request)) if token is None else self._tokens.bearer(token)
        )
        if caller is None:
            raise whyflow.Refused(
                "This needs a token." if token is None else "That token is unknown, or has been revoked.",
                "Send Authorization: Bearer TOKEN. `whyflow token create` makes one.",
                code="unauthorized",
            )
        return caller


def bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two servers on one machine need two names."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"whyflow_{port}" if port.isascii() and port.isdigit() else "whyflow"


def session_cookie(request: Request) -> str:
    return request.cookies.get(cookie_name(request), "")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _check_origin(request: Request) -> None:
    """Another site can't make a browser send the header, since this server grants no preflight."""
    headers = request.headers
    if "sec-fetch-site" in headers:
        ours = headers["sec-fetch-site"] == "same-origin"
    else:
        ours = "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
    if not ours or headers.get("x-requested-with") != "whyflow":
        raise whyflow.Refused(
            "A change made with a browser's session must come from whyflow's own pages.",
            "From a program, send Authorization: Bearer TOKEN.",
            code="cross_site",
        )


def _limited(request: Request, receive: Receive) -> Receive:
    """A route may raise `request.state.body_limit` before it reads the body."""
    declared, size = int(request.headers.get("content-length", 0)), 0

    async def counting() -> Message:
        nonlocal size
        limit = request.state.body_limit
        if declared <= limit:
            message = await receive()
            size += len(message.get("body", b""))
            if size <= limit:
                return message
        raise HTTPException(413, f"The body is larger than the limit of {limit / MIB:g} MiB.")

    return counting
