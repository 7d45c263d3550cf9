"""The run inspector, the HTTP API and webhooks for whyflow."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import attrs

import whyflow

if TYPE_CHECKING:
    import click

whyflow_api = 1


@attrs.frozen
class Hook:
    secret: str = whyflow.field(doc="What the sender signs its body with, or sends as a bearer token.")


@attrs.frozen
class Webhook:
    """Fires on `POST /hooks/NAME`. `event` has the request's `body`, `query`, `headers` and `delivery`."""

    webhook: Hook


def _check_webhook(written: whyflow.Json, checker: whyflow.Checker) -> None:
    hook = written.get("webhook") if isinstance(written, dict) else None
    secret = hook.get("secret") if isinstance(hook, dict) else None
    if isinstance(secret, str) and not checker.templates(secret):
        checker.problem(
            "config_invalid",
            "A webhook's secret can't stand in the file, where everyone who sees the source could read it.",
            'Write secret: "${{ secrets.HOOK_SECRET }}".',
            ("webhook", "secret"),
        )


def _serve(engine: whyflow.Engine, stop: threading.Event) -> None:
    from whyflow_web.server import serve

    serve(engine, stop)


@whyflow.hookimpl
def whyflow_services() -> list[whyflow.Service]:
    return [whyflow.Service("web", _serve)]


@whyflow.hookimpl
def whyflow_triggers() -> list[whyflow.Trigger]:
    return [whyflow.Trigger("webhook", Webhook, check=_check_webhook, service="web")]


@whyflow.hookimpl(optionalhook=True)
def whyflow_commands() -> list[click.Command]:
    from whyflow_web.commands import token

    return [token]
