"""JSON responses, and errors in one shape: `{error: {code, message, hint, problems}}`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from starlette.responses import Response

import whyflow
from whyflow import Json

_STATUSES = {
    "bad_request": 400,
    "host_not_allowed": 400,
    "unauthorized": 401,
    "not_allowed": 403,
    "cross_site": 403,
    "not_found": 404,
    "too_large": 413,
    "invalid": 422,
    "store_error": 503,
}


def answer(document: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # Escaped to ASCII, since recorded text may hold half a surrogate pair.
    return Response(json.dumps(document, separators=(",", ":")), status, headers, "application/json")


def error(
    status: int,
    code: str,
    message: str,
    hint: str = "",
    problems: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    document = {"code": code, "message": message, "hint": hint, "problems": list(problems)}
    return answer({"error": document}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else headers)


def refusal(refused: whyflow.Refused) -> Response:
    """What the engine declines because of how things stand is a 409."""
    problems = refused.problems if isinstance(refused, whyflow.Invalid) else ()
    sentences = [f"{each.message} {each.hint}".strip() for each in problems]
    return error(_STATUSES.get(refused.code, 409), refused.code, refused.message, refused.hint, sentences)
