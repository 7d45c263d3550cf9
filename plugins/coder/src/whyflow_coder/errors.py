"""What an agent's error means. The protocol has codes for some; for the rest, agents quote their provider."""

from __future__ import annotations

import contextlib
import re

from acp import RequestError

import whyflow
from whyflow import Failure

_AUTH_REQUIRED, _QUOTA_EXCEEDED = -32000, -32003
_LIMITED = re.compile(r"\b429\b|rate.?limit|usage.?limit|too many requests|resource.exhausted", re.I)
_UNAUTHORIZED = re.compile(r"\b401\b|unauthorized|authenticat|(invalid|incorrect).{0,3}api.?key", re.I)


def failure_of(error: RequestError, ctx: whyflow.Context) -> Failure:
    detail = "" if error.data is None else whyflow.to_text(ctx.mask(error.data))
    words = whyflow.to_text(ctx.mask(str(error)))[:1000]
    message, told = f"The agent said: {words}", f"{error} {error.data}"
    if error.code == _QUOTA_EXCEEDED or _LIMITED.search(told):
        fix = "Add keys or logins to the connection, or run less at once."
        wait = _seconds_to_reset(error, ctx.now())
        return Failure("coder_rate_limited", message, fix=fix, detail=detail, retry_after=wait)
    if error.code == _AUTH_REQUIRED or _UNAUTHORIZED.search(told):
        return Failure("coder_auth_failed", message, fix="Correct the key, or log in again.", detail=detail)
    return Failure("coder_failed", message, fix="See its log, and its provider's status.", detail=detail)


def _seconds_to_reset(error: RequestError, now: float) -> float | None:
    if isinstance(error.data, dict) and isinstance(moment := error.data.get("resetsAt"), str):
        with contextlib.suppress(ValueError):
            return max(0.1, whyflow.parse_time(moment) - now)
    return None
