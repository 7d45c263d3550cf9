"""What a call's end means: a result, or a failure that says if a write was made and may be repeated."""

from __future__ import annotations

import email.utils
import http
import re
from datetime import UTC
from typing import Literal

import attrs

from whyflow import Context, Failure, Json, duration_text, size_text, status_leaves_doubt, to_text
from whyflow_http_toolkit.addresses import origin
from whyflow_http_toolkit.messages import Answer, Request
from whyflow_http_toolkit.wire import Broken

_Retry = Literal["yes", "if_set", "never"]

_FIXES = {
    401: "Check the connection's auth, and that its secret is set and current.",
    403: "The credentials don't allow this request. Check their permissions or scopes.",
    404: "Check the address and the values in it. If the thing may be absent, add ok_status: [404].",
    405: "Check the method: this address doesn't take it.",
    409: "The request clashes with what is there already. If that is fine, add ok_status: [409].",
    413: "Send less at a time.",
    415: "Send the body as the API takes it: json, form, multipart, or body with a Content-Type header.",
}
_MADE = "The write itself was made."


@attrs.frozen
class Judge:
    """Judges the end of one request.

    effect: the effect class in force. made: an earlier answer said that the write was made.
    label: how messages name the request. business_key: a failure would free a key for other runs.
    """

    request: Request
    ctx: Context
    effect: str
    label: str
    made: bool = False
    business_key: bool = False

    @property
    def writes(self) -> bool:
        return self.effect not in ("read", "none")

    def result(self, answer: Answer) -> Json:
        if not self.request.accepts(answer.status):
            raise self.refusal(answer)
        reading = self.request.reading
        try:
            return {"status": answer.status, "headers": answer.headers, "body": answer.body(reading)}
        except ValueError as error:
            claim = "is not JSON" if reading.parse else "claims to be JSON and is not"
            cause = f"was answered with a body that {claim}: {error}."
            fix = "To read it as it is, as for JSON lines or plain text, set parse: text."
            detail = self._excerpt(answer, 4000)
            raise self._failure(
                "response_invalid", cause, retry="if_set", fix=fix, detail=detail, accepted=True
            ) from None

    def refusal(self, answer: Answer) -> Failure:
        status = 429 if _is_rate_limit(answer) else answer.status
        said = " ".join(self._excerpt(answer, 300).split())
        doubt = self._doubt(answer) if self.writes else ""
        return self._failure(
            _code(status),
            f"was answered with {_status_text(answer.status)}" + (f": {said}" if said else "."),
            sent=None if doubt else True,
            retry=self._retry(status),
            retry_after=pause(answer, self.ctx.now()),
            fix=f"{doubt} Look at the other side." if doubt else self._fix(status),
            detail=self._excerpt(answer, 4000),
        )

    def redirect(self, answer: Answer, reason: str) -> Failure:
        cause = f"was answered with {_status_text(answer.status)}, which was not followed: {reason}."
        doubtful = self.writes and answer.status == 302
        return self._failure("redirect_refused", cause, sent=None if doubtful else True, retry="never")

    def breakage(self, broken: Broken, seconds: float) -> Failure:
        head = broken.head
        if head is not None and not self.request.accepts(head.status):
            return self.refusal(head)
        code, cause, fix = self._describe(broken, seconds)
        retry: _Retry = "yes" if broken.kind in ("timeout", "network") else "if_set"
        return self._failure(
            code,
            cause,
            sent=True if head else None if broken.left else False,
            retry="never" if broken.kind in ("certificate", "unwelcome", "too_large") else retry,
            fix=fix,
            accepted=head is not None,
        )

    def _describe(self, broken: Broken, seconds: float) -> tuple[str, str, str]:
        if broken.kind == "too_large":
            cause = (
                f"was answered with a body over the limit of {size_text(self.ctx.max_size)} for one value."
            )
            return (
                "limit_exceeded",
                cause,
                "Keep it as a file with save, ask for less at a time, or raise the limit in the settings.",
            )
        if broken.kind == "undecodable":
            what = f"was answered with a body that can't be unpacked: {broken.reason}."
            return "response_invalid", what, ""
        if broken.kind == "certificate":
            cause = f"was not sent, as the server's certificate is not trusted: {broken.reason}."
            return "unreachable", cause, "If a private authority signed it, set the connection's ca_file."
        if broken.kind == "unwelcome":
            cause = (
                f"was turned away, as the server wants a client certificate that it trusts ({broken.reason})."
            )
            return "auth_failed", cause, "Check the connection's cert_file and key_file."
        what = (
            "got only part of its answer"
            if broken.head
            else "got no answer"
            if broken.left
            else "was not sent"
        )
        if broken.kind == "network":
            return "unreachable", f"{what}: {broken.reason}.", ""
        fix = "If the server is just slow, raise the step's timeout."
        # The attempt's first moments went by before the call began.
        return "timeout", f"{what} within {duration_text(round(seconds, 1) or max(seconds, 0))}.", fix

    def _retry(self, status: int) -> _Retry:
        if status == 429:
            return "yes"
        if status in (408, 499) or status >= 500:
            return "if_set" if self.effect == "write" else "yes"
        return "if_set" if status in (409, 423, 425) else "never"

    def _doubt(self, answer: Answer) -> str:
        """Why a write that got this answer may have been made all the same, if it may."""
        status = answer.status
        if status_leaves_doubt(status):
            return "A gateway gave this answer, so the write may have arrived."
        if status in (302, 303):
            return "This answer often follows a write that was made."
        # Some gateways answer 503 when they time out. One that names a time to come back is a refusal.
        refused = status == 503 and "retry-after" in answer.headers
        if status_leaves_doubt(status, business_key=self.business_key) and not refused:
            return "The server may have failed after it made the write."
        return ""

    def _fix(self, status: int) -> str:
        if status >= 500 and self.effect == "write":
            return "Make sure that it changed nothing, then try again. If repeating it is safe, set retry."
        if status in (401, 403) and self.request.anonymous:
            where = origin(self.request.address)
            return (
                f"No credentials went to {where}. If they should, add it to the connection's trusted_origins."
            )
        return _FIXES.get(status, "")

    def _excerpt(self, answer: Answer, length: int) -> str:
        body = answer.readable(self.request.reading.encoding)
        # Masked before it is cut, since half a secret can't be recognised.
        text = "" if body is None else to_text(self.ctx.mask(body))
        return text if len(text) <= length else text[:length] + "…"

    def _failure(
        self,
        code: str,
        cause: str,
        *,
        retry: _Retry,
        sent: bool | None = True,
        retry_after: float | None = None,
        fix: str = "",
        detail: str = "",
        accepted: bool = False,
    ) -> Failure:
        message = f"{self.label} {cause}"
        if self.writes and (accepted or self.made):
            return Failure(
                code, f"{message} {_MADE}", sent=True, done=True, retry="never", fix=fix, detail=detail
            )
        too_fast = code == "rate_limited"
        return Failure(
            code,
            message,
            sent=sent,
            retry=retry,
            retry_after=retry_after,
            fix=fix,
            detail=detail,
            too_fast=too_fast,
        )


def _code(status: int) -> str:
    if status >= 500:
        return "api_error"
    return {401: "auth_failed", 403: "auth_failed", 407: "auth_failed", 429: "rate_limited"}.get(
        status, "api_rejected"
    )


def _is_spent(answer: Answer) -> bool:
    return answer.headers.get("x-ratelimit-remaining") == "0"


def _is_rate_limit(answer: Answer) -> bool:
    """GitHub, among others, says 403 for 429."""
    return answer.status == 403 and ("retry-after" in answer.headers or _is_spent(answer))


def pause(answer: Answer, now: float) -> float | None:
    """The seconds that an answer asks us to wait."""
    asked = retry_after(answer.headers.get("retry-after", ""), now)
    reset = answer.headers.get("x-ratelimit-reset", "")
    if asked is not None or not (_is_spent(answer) and re.fullmatch(r"[0-9]{1,10}", reset)):
        return asked
    # Ten digits are a time since the epoch, as from GitHub. Others send the seconds that are left.
    return max(0.0, float(reset) - now) if len(reset) == 10 else float(reset)


def _status_text(status: int) -> str:
    try:
        return f"{status} {http.HTTPStatus(status).phrase}"
    except ValueError:
        return f"the status {status}"


def retry_after(header: str, now: float) -> float | None:
    """The seconds that a `Retry-After` header asks for, or None if it makes no sense."""
    if re.fullmatch(r"[0-9]{1,20}(\.[0-9]{1,20})?", header):
        return float(header)
    try:
        moment = email.utils.parsedate_to_datetime(header)
        return max(0.0, (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() - now)
    except (ValueError, OverflowError):
        return None
