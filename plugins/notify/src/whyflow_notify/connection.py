"""The `notify` connection."""

from __future__ import annotations

import importlib.util
import re
from urllib.parse import quote

import attrs

import whyflow

_SCHEME = re.compile(r"[A-Za-z0-9]{1,32}(?=://)")


@attrs.frozen
class Settings:
    """Mail, chat, a pager or a webhook."""

    url: str = whyflow.field(doc="An Apprise address, from a secret.", credential=True, in_parts=True)


class Service(whyflow.Notifier):
    def __init__(self, settings: Settings, surroundings: whyflow.Surroundings) -> None:
        self._url = _joined(settings.url).strip()
        self._bounds = surroundings.bounds
        # The rest of the address is a credential.
        self.destination = scheme[0].lower() if (scheme := _SCHEME.match(self._url)) else None

    def notify(self, message: whyflow.Message, timeout: float) -> None:
        if importlib.util.find_spec("apprise") is None:
            fix = "Run pip install apprise where whyflow is, or pip install '.[notify]' in its repository."
            words = "notify needs Apprise, which is missing."
            raise whyflow.Failure("notifier_unusable", words, fix=fix, sent=False, retry="never")
        from whyflow_notify.delivery import deliver

        deliver(self._url, message, timeout, self._bounds)


def _joined(url: str) -> str:
    """What a template gives as a password or within the query stays that one value."""
    parts, joined = url.parts if isinstance(url, whyflow.Text) else [(url, False)], ""
    for index, (text, from_template) in enumerate(parts):
        following = parts[index + 1][0] if index + 1 < len(parts) else ""
        is_value = "?" in joined or (joined.endswith(":") and following.startswith("@"))
        joined += quote(text, safe="") if from_template and is_value else text
    return joined


CONNECTOR = whyflow.Connector("notify", Settings, Service, notifies=True, honours_account=True)
