"""The addresses at which anyone who has them can send one key's event.

An address ends in the event's id and the engine's signature of that. So nothing is stored for it, and every
run that gives out a key's address gives the same one.
"""

from __future__ import annotations

import hmac
import re

from whyflow.failures import Failure
from whyflow.runtime.host import Host
from whyflow.runtime.outbox.links import base_url
from whyflow.runtime.outside_events import ID_LENGTH
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.secrets import KeyUnavailable

PATH = "/callbacks/"
STAND_IN = f"https://whyflow.invalid{PATH}stand-in"
_TOKEN = re.compile(f"[0-9a-f]{{{2 * ID_LENGTH}}}")


def address(host: Host, run_tree: RunTree, id: str) -> str:
    """Its last part is hidden in the run's tree from now on."""
    if (base := base_url(host)) is None:
        message = "A callback address needs the setting public_url, and there is none."
        fix = "Set public_url in settings.yaml to where the other side reaches whyflow serve."
        raise Failure("no_address", message, fix=fix, sent=False, retry="never")
    host.vault.prepare()
    token = id + _signature(host, id)
    run_tree.redactor.add_derived(token)
    return base + PATH + token


def event_of(host: Host, token: str) -> str | None:
    """The id of the event that the last part of an address stands for, if this engine's key signed it."""
    id, signature = token[:ID_LENGTH], token[ID_LENGTH:]
    try:
        return (
            id if _TOKEN.fullmatch(token) and hmac.compare_digest(signature, _signature(host, id)) else None
        )
    except KeyUnavailable:
        return None


def _signature(host: Host, id: str) -> str:
    return host.vault.sign(f"callback {id}")[:ID_LENGTH]
