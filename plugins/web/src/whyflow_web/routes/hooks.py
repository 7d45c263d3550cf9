"""Webhooks. The sender proves that it holds the trigger's secret, and needs no token."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

import anyio
from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

import whyflow
from whyflow import Json, reports
from whyflow_web.answers import answer, error
from whyflow_web.guard import MIB
from whyflow_web.routes.bodies import Error
from whyflow_web.routes.results import Delivery
from whyflow_web.visit import ANSWERS
from whyflow_web.webhooks import events
from whyflow_web.webhooks.senders import Proof, proof, token_proof

ANSWERS["fire_webhook"] = Delivery

router = APIRouter(tags=["webhooks"])

# An upload that stalls for this long is taken as cut short, and gives its thread back.
_STALL_SECONDS = 60.0
_CERTIFICATE_CHECK = re.compile(rb"ssl_check=1&token=\w*|token=\w*&ssl_check=1")
# For these the sender should see a failure, and send again once the cause has been mended.
_REFUSALS = {
    "event_refused": 422,
    "input_refused": 422,
    "disabled": 409,
    "account_inactive": 409,
    "no_live_version": 409,
    "removed": 409,
    "unavailable": 409,
}


@router.post(
    "/hooks/{name}",
    status_code=202,
    responses={200: {"description": "Nothing new was started."}, "4XX": {"model": Error}},
)
async def fire_webhook(request: Request, name: str) -> Response:
    """Fire a workflow's webhook trigger: `{started, run, reason}`.

    Sign the body as GitHub, Stripe, Slack or Standard Webhooks do, or send the secret as a bearer token
    or as `X-Gitlab-Token`. Each delivery starts one run. The body may have up to 1 MiB, and more only for
    the files in a multipart form that comes with the secret itself.
    """
    engine: whyflow.Engine = request.app.state.engine
    bindings = await run_in_threadpool(engine.bindings, name, ["webhook"])
    secrets = [(each, each.config.webhook.secret) for each in bindings if each.config is not None]
    # Files are streamed only from a sender that is known before its body is read.
    if events.media_type(request) == events.MULTIPART and (
        proven := [(each, found) for each, secret in secrets if (found := token_proof(request, secret))]
    ):
        request.state.body_limit = engine.settings.limits.artifact_size + MIB
        return await run_in_threadpool(_deliver, request, proven, None)
    body = await request.body()
    # Slack's SDKs ask for no signature when it tries the certificate. Every name gets the same answer.
    if events.media_type(request) == events.FORM and _CERTIFICATE_CHECK.fullmatch(body):
        return Response()
    proven = [(each, found) for each, secret in secrets if (found := proof(request, body, secret))]
    return await run_in_threadpool(_deliver, request, proven, body)


def _deliver(request: Request, proven: list[tuple[whyflow.Binding, Proof]], body: bytes | None) -> Response:
    """`body` is None if it has yet to be read."""
    if not proven:
        # One answer for both, so that outsiders can't learn which workflows exist.
        raise whyflow.Refused(
            "There is no such webhook, or the signature is wrong.",
            "On the server, `whyflow why NAME` says whether its trigger can fire.",
            code="unauthorized",
        )
    engine: whyflow.Engine = request.app.state.engine
    hook, shown, now = proven[0][0].config.webhook, proven[0][1], engine.now()
    shown.check_time(now)
    with engine.uploads() as uploads:
        chunks = arriving(request) if body is None else [body]
        event = events.read_event(request, chunks, shown, hook.encoding, uploads.keep)
        if shown.sender == "slack" and (greeting := _answer_to_slack(event["body"])):
            return greeting
        key_for = shown.replay_key(hook.secret, body or b"", now)
        for binding, _ in proven:
            firing = engine.fire(binding, event, event["delivery"], key_for=key_for, uploads=uploads)
            # One delivery is one run, so of several triggers the first whose `if` holds gets it.
            if firing["reason"] != "condition_false":
                break
    # Slack takes anything but an empty 200 for a failed command, or for a message to show.
    return _outcome(firing, silent=shown.sender == "slack" and events.media_type(request) == events.FORM)


def arriving(request: Request) -> Iterator[bytes]:
    stream = request.stream()

    async def pull() -> bytes:
        with anyio.move_on_after(_STALL_SECONDS), contextlib.suppress(ClientDisconnect):
            return await anext(stream, b"")
        return b""

    return iter(lambda: anyio.from_thread.run(pull), b"")


def _answer_to_slack(body: Json) -> Response | None:
    """Slack tries an address before it sends events there."""
    if isinstance(body, dict) and body.get("type") == "url_verification":
        return answer({"challenge": body.get("challenge")})
    return None


def _outcome(firing: reports.FiringReport, *, silent: bool) -> Response:
    if (reason := firing["reason"]) is not None and reason in _REFUSALS:
        return error(_REFUSALS[reason], reason, firing["text"])
    document: Delivery = {"started": firing["started"], "run": firing["run"], "reason": reason}
    return Response() if silent else answer(document, 202 if firing["started"] else 200)
