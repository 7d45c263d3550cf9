"""The `notify` step."""

from __future__ import annotations

from typing import Literal

import attrs

import whyflow
from whyflow_notify.verdicts import ServerFailed

_TIMEOUT = 30.0


@attrs.frozen
class Notify:
    """Send people a message."""

    connection: whyflow.Notifier = whyflow.field(doc="A notify connection, or any other notifier.")
    title: str = whyflow.field("", doc="One line, such as a mail's subject.")
    body: str = whyflow.field("", doc="Plain text.")
    attach: whyflow.Json = whyflow.field(None, doc="An artifact, or a list of them.")
    tone: Literal["info", "success", "warning", "failure"] = whyflow.field(
        "info", doc="Sets the colour or the severity, where the service has one."
    )


def _check(written: whyflow.Json, checker: whyflow.Checker) -> None:
    if not any(written.get(key) for key in ("title", "body")):
        checker.problem("key_missing", "A message needs a title or a body.", "Add one.")


def _attachments(config: Notify, ctx: whyflow.Context) -> list[whyflow.StepArtifact]:
    given = config.attach if isinstance(config.attach, list) else [config.attach]
    found = [ctx.artifact(each) for each in given if each is not None]
    if None in found:
        fix = "Give a file that a step kept, as in ${{ steps.ID.artifacts.NAME }}, or a file input."
        message = "attach holds something that is not an artifact of this run."
        raise whyflow.Failure(
            "config_invalid", message, fix=fix, field=("attach",), sent=False, retry="never"
        )
    return [each for each in found if each is not None]


def _run(config: Notify, ctx: whyflow.Context) -> None:
    if not (config.title.strip() or config.body.strip()):
        raise whyflow.Failure(
            "config_invalid", "The title and the body are empty.", sent=False, retry="never"
        )
    attachments = _attachments(config, ctx)
    message = whyflow.Message(config.title, config.body, config.tone, attachments, ctx.idempotency_key)
    try:
        config.connection.notify(message, min(ctx.remaining() or _TIMEOUT, _TIMEOUT))
    except ServerFailed as failure:
        if ctx.has_business_key:
            raise whyflow.Failure("message_in_doubt", failure.message) from None
        raise


NODE_TYPE = whyflow.NodeType(
    "notify",
    Notify,
    _run,
    retry=whyflow.Retry(3),
    timeout=300.0,
    check=_check,
    target=lambda config: whyflow.Target(config.connection.name, config.connection.destination),
    honours_account=True,
)
