"""The `webhook` trigger: its config, and the check of it."""

from __future__ import annotations

import attrs

import whyflow
from whyflow_web.webhooks.charsets import is_encoding


@attrs.frozen
class Hook:
    secret: str = whyflow.field(doc="What the sender signs its body with, or sends as a token.")
    encoding: str | None = whyflow.field(
        None, doc="Of the sender's text, if it declares none or a wrong one."
    )


@attrs.frozen
class Webhook:
    """Fires on `POST /hooks/NAME`. `event` has the request's `body`, `query`, `headers` and `delivery`."""

    webhook: Hook


def _check_webhook(written: whyflow.Json, checker: whyflow.Checker) -> None:
    hook = written.get("webhook") if isinstance(written, dict) else None
    secret, encoding = (hook.get(key) if isinstance(hook, dict) else None for key in ("secret", "encoding"))
    if isinstance(encoding, str) and not is_encoding(encoding):
        hint = "Write a name such as utf-8, latin-1 or windows-1252."
        checker.problem(
            "config_invalid", f"There is no encoding {encoding[:100]}.", hint, ("webhook", "encoding")
        )
    if isinstance(secret, str) and not checker.templates(secret):
        checker.problem(
            "config_invalid",
            "A webhook's secret can't stand in the file, where everyone who sees the source could read it.",
            'Write secret: "${{ secrets.HOOK_SECRET }}".',
            ("webhook", "secret"),
        )


TRIGGER = whyflow.Trigger("webhook", Webhook, check=_check_webhook, service="web")
