"""JSON responses, and errors in one shape: `{error: {code, message, hint, problems, actions}}`."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from starlette.responses import Response

import whyflow
from whyflow import Json, reports

log = logging.getLogger("whyflow")

_STATUSES = {
    "bad_request": 400,
    "host_not_allowed": 400,
    "unauthorized": 401,
    "not_allowed": 403,
    "cross_site": 403,
    "not_found": 404,
    "too_large": 413,
    "invalid": 422,
}


def answer(document: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # Escaped to ASCII, since recorded text may hold half a surrogate pair.
    return Response(whyflow.json_text(document, ascii=True), status, headers, "application/json")


def error(
    status: int,
    code: str,
    message: str,
    hint: str = "",
    problems: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
    actions: Sequence[reports.Action] = (),
) -> Response:
    document = {"code": code, "message": message, "hint": hint, "problems": problems, "actions": actions}
    return answer({"error": document}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else headers)


def refusal(refused: whyflow.Refused) -> Response:
    """What the engine declines because of how things stand is a 409."""
    if isinstance(refused, whyflow.StoreError):
        # It names the database's address and user, and even a caller with no token gets this far.
        log.warning("A request could not be answered. %s", refused.message)
        return error(503, "store_error", "The database can't be used.", "The server's log says why.")
    problems = refused.problems if isinstance(refused, whyflow.Invalid) else ()
    sentences = [_sentence(each) for each in problems]
    options = next((each["options"] for each in refused.actions if each["kind"] == "amend"), None)
    hint = _sending_again(options) if options else refused.hint
    return error(status_of(refused), refused.code, refused.message, hint, sentences, actions=refused.actions)


def status_of(refused: whyflow.Refused) -> int:
    return _STATUSES.get(refused.code, 409)


def _sentence(problem: whyflow.Problem) -> str:
    place = f"{PurePath(problem.file).name}:{problem.line}: " if problem.file and problem.line else ""
    # That hint names an option of the command line.
    hint = "" if problem.code == "input_missing" else problem.hint
    return f"{place}{problem.message} {hint}".strip()


def _sending_again(options: dict[str, list[Json]]) -> str:
    """An `amend` action in the words of this API, whose fields have the names of the engine's arguments."""
    choices = [
        choice
        for name, values in options.items()
        for choice in [f'"{name}": {json.dumps(each)}' for each in values] or [f'"{name}"']
    ]
    return f"Send it again with {whyflow.listing(choices, 'or')}."
