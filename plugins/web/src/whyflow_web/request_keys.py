"""`Idempotency-Key`, by which any request that acts can be sent again after a lost answer."""

from __future__ import annotations

from collections.abc import Callable

from starlette.requests import Request

import whyflow
from whyflow import Json
from whyflow.access import Caller

HEADER = "Idempotency-Key"
_LONGEST = 255


def once(
    request: Request,
    body: Callable[[], Json],
    act: Callable[[], Json],
    recover: Callable[[list[str], list[str]], Json] | None = None,
) -> Json:
    """What `act` gives, or gave when this caller first sent the request's key. `body` is what it said."""
    key, caller = request.headers.get(HEADER), getattr(request.state, "caller", None)
    if key is None or not isinstance(caller, Caller) or request.method in ("GET", "HEAD"):
        return act()
    if not 0 < len(key) <= _LONGEST:
        raise whyflow.Refused(f"{HEADER} must have 1 to {_LONGEST} characters.", code="bad_request")
    # A token that has taken over another's name must not get what that one was shown.
    asked = [caller.role, caller.projects, request.method, request.url.path, request.url.query, body()]
    engine: whyflow.Engine = request.app.state.engine
    return engine.once(f"{caller.name}\n{key}", asked, act, recover)
