"""One attempt at a call: credentials, the request, its redirects and the verdict."""

from __future__ import annotations

import contextlib
import string
from pathlib import Path
from urllib.parse import quote

import attrs

from whyflow import HIDDEN, Account, Call, Context, Failure, Json
from whyflow_http_toolkit import redirects
from whyflow_http_toolkit.addresses import Unsendable, encode, origin, with_query, without_parameter
from whyflow_http_toolkit.checks import encoding_fault
from whyflow_http_toolkit.credentials import Tokens, auth_headers, basic, hide, hide_credentials
from whyflow_http_toolkit.messages import READ_METHODS, Answer, Request, header_fields
from whyflow_http_toolkit.settings import Auth, Settings
from whyflow_http_toolkit.tls import Tls
from whyflow_http_toolkit.verdicts import Judge
from whyflow_http_toolkit.wire import Broken, Deadline, Wire, parse

_KEY_CHARACTERS = string.punctuation.replace("%", "")


class Client:
    """Makes the calls of one connection, or of a step that has none. Threads may share it."""

    def __init__(
        self, settings: Settings, folder: Path, account: Account | None, *, trusted: bool = False
    ) -> None:
        self._settings = settings
        self._auth = settings.auth or Auth()
        self._wire = Wire(
            Tls(settings, folder, None if trusted else account),
            _with_own_addresses(account, settings) if account and trusted else account,
        )
        self._tokens = Tokens(self._auth.oauth2, self._wire) if self._auth.oauth2 else None

    def call(self, request: Request, call: Call, ctx: Context) -> Json:
        """Return `{status, headers, body}` and fill in `call`. Raises Failure, or Unsendable."""
        call.method, call.url = request.method, self._with_key(request, HIDDEN)
        if request.body is not None:
            call.request = request.body.shown
            call.media_type = request.body.media_type
        request = self._with_encoding(request)
        judge = Judge(request, ctx, call.effect, f"{call.method} {call.url}", business_key=call.business_key)
        deadline = Deadline(call.timeout)
        with ctx.on_stop(deadline.stop):
            try:
                return self._authorized(self._prepare(request, call, ctx), call, judge, deadline)
            except Broken as broken:
                # Only a stop, or the wait for another thread's token, comes this far.
                if broken.kind == "stopped":
                    ctx.raise_if_stopped()
                raise judge.breakage(broken, deadline.seconds) from None

    def close(self) -> None:
        self._wire.close()

    def _with_encoding(self, request: Request) -> Request:
        encoding = request.reading.encoding or self._settings.encoding
        if encoding is not None and (fault := encoding_fault(encoding)):
            raise Unsendable(*fault, "encoding" if request.reading.encoding else "")
        return attrs.evolve(request, reading=attrs.evolve(request.reading, encoding=encoding))

    def _prepare(self, request: Request, call: Call, ctx: Context) -> Request:
        settings, url = self._settings, parse(request.address)
        if settings.base_url is not None and not request.anonymous:
            _keep_to(settings.base_url, settings.trusted_origins, request.address, ctx)
        auth, shared = (Auth(), {}) if request.anonymous else (self._auth, settings.headers)
        headers = header_fields(shared)
        if url.userinfo:
            headers["authorization"] = basic(url.username, url.password, ctx)
        if settings.idempotency_header and call.idempotency_key and call.effect != "read":
            key = quote(call.idempotency_key, safe=_KEY_CHARACTERS, errors="replace")
            headers[settings.idempotency_header.lower()] = key
        headers = header_fields({**headers, **auth_headers(auth, ctx)}) | dict(request.headers)
        hide_credentials(headers, ctx)
        return attrs.evolve(request, headers=headers)

    def _authorized(self, request: Request, call: Call, judge: Judge, deadline: Deadline) -> Json:
        if self._tokens is None or request.anonymous:
            return self._follow(request, call, judge, deadline)
        token, is_new = self._tokens.get(deadline, judge.ctx)
        headers = header_fields({"authorization": f"Bearer {token}"}) | dict(request.headers)
        try:
            return self._follow(attrs.evolve(request, headers=headers), call, judge, deadline)
        except Failure as failure:
            if call.status == 401:
                self._tokens.discard(token)
                # An older token may have been revoked, which the next attempt mends.
                failure.retry = failure.retry if is_new or failure.done else "yes"
            raise

    def _follow(self, request: Request, call: Call, judge: Judge, deadline: Deadline) -> Json:
        label, hops = judge.label, 0
        while True:
            answer = self._send(request, call, judge, deadline)
            if not redirects.is_redirect(answer) or request.accepts(answer.status):
                return self._conclude(answer, call, judge)
            if request.method not in READ_METHODS and redirects.says_done(answer):
                judge = attrs.evolve(judge, made=True)
            if (hops := hops + 1) > redirects.MOST:
                raise judge.redirect(answer, f"it came after {redirects.MOST} other redirects")
            try:
                onward = redirects.follow(request, answer)
            except redirects.NotFollowed as refusal:
                raise judge.redirect(answer, refusal.reason.format(_shown(refusal.target, judge))) from None
            judge = attrs.evolve(judge, label=f"{label}, redirected to {_shown(onward.address, judge)},")
            request = onward

    def _send(self, request: Request, call: Call, judge: Judge, deadline: Deadline) -> Answer:
        if self._auth.query is not None:
            address = self._with_key(request, encode(self._auth.query.value.strip()))
            request = attrs.evolve(request, address=address)
        try:
            answer = self._wire.send(request, deadline, judge.ctx, fresh=judge.writes)
        except Failure as refusal:
            if judge.made:
                refusal.sent = refusal.done = True
            raise
        except Unsendable as error:
            if not judge.made:
                raise
            raise judge.breakage(Broken("network", error.message.rstrip(".")), deadline.seconds) from None
        except Broken as broken:
            if broken.head is not None and redirects.is_redirect(broken.head):
                answer = broken.head
            elif broken.kind == "stopped":
                raise
            else:
                call.status = broken.head.status if broken.head else call.status
                raise judge.breakage(broken, deadline.seconds) from None
        call.status = answer.status
        return answer

    def _conclude(self, answer: Answer, call: Call, judge: Judge) -> Json:
        try:
            result = judge.result(answer)
        except Failure:
            call.response = answer.readable(judge.request.reading.encoding)
            raise
        call.response = result["body"]
        return result

    def _with_key(self, request: Request, value: str) -> str:
        key = self._auth.query
        if key is None:
            return request.address
        # A redirect or a next-page link often repeats the query, key and all.
        address = without_parameter(request.address, key.name)
        return with_query(address, [] if request.anonymous else [f"{encode(key.name)}={value}"])


def _with_own_addresses(account: Account, settings: Settings) -> Account:
    """To share a connection is to grant the addresses that it names."""
    oauth2 = settings.auth and settings.auth.oauth2
    for each in (settings.base_url, oauth2 and oauth2.token_url, *settings.trusted_origins):
        with contextlib.suppress(Unsendable):
            url = parse(each or "")
            account = account.granting(
                url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
            )
    return account


def _keep_to(base_url: str, trusted: list[str], address: str, ctx: Context) -> None:
    """Refuse an address that the connection's credentials are not meant for."""
    if "?" in base_url and ctx.mask(base_url) == HIDDEN:
        # The path goes between the two halves, so the secret no longer shows up whole.
        for half in base_url.split("?", 1):
            hide(half.rstrip("/"), ctx)
    if not any(redirects.same_origin(each, address) for each in (base_url, *trusted)):
        message = f"{address} is not at the origin of the connection's base_url, {base_url}."
        fix = "Leave out connection to send it without the credentials, or list it under trusted_origins."
        raise Unsendable(message, fix, "url")


def _shown(target: str, judge: Judge) -> str:
    """Where a redirect leads. If the first address holds a secret, this one may hold a part of it."""
    first = judge.request.address
    return target.partition("?")[0] if judge.ctx.mask(first) == first else origin(target) or ""
