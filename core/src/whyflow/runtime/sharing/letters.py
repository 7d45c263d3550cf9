"""The engine's own messages, which count against a notifier's limits like any step's."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator

from whyflow.contracts.store import StoreError
from whyflow.failures import Refused
from whyflow.runtime.host import Host
from whyflow.runtime.sharing.lines import Edit, line_of
from whyflow.runtime.sharing.usage import FIRST_ARRIVAL_SECONDS, CallLimits, Room
from whyflow.values import Json
from whyflow.workflow.definition import ConnectionDefinition

_LONGEST_WAIT = 30.0
_POLL_SECONDS = 0.5
# A letter has no lease, so its place is freed by time if its sender dies.
_PLACE_SECONDS = 120.0


@contextlib.contextmanager
def turn_for_letter(host: Host, identity: Json, definition: ConnectionDefinition) -> Iterator[None]:
    """It goes before the steps in line, since a person waits for it. A long wait is left to the outbox."""
    limits = CallLimits(definition.rate, definition.at_once)
    if not limits:
        yield
        return
    line, id, clock = line_of(host, identity), os.urandom(8).hex(), host.clock
    give_up_at = clock.now() + _LONGEST_WAIT

    def take(edit: Edit) -> Room | None:
        line.evict_the_lost(edit.usage, None)
        if id not in edit.usage.places:
            if not (room := edit.usage.room(edit.now)).calls:
                return room
            edit.usage.enter(id, "", 0, "", edit.now, FIRST_ARRIVAL_SECONDS)
            edit.usage.places[id].expires = edit.now + _PLACE_SECONDS
        return None

    while room := line.change(take, limits):
        if (until := room.until or clock.now() + _POLL_SECONDS) > give_up_at:
            raise Refused("It waits for its turn on the connection.")
        time.sleep(max(0.0, min(until - clock.now(), _POLL_SECONDS)))
    latest = clock.now() + FIRST_ARRIVAL_SECONDS
    try:
        yield
    finally:
        with contextlib.suppress(StoreError):
            line.change(lambda edit: edit.usage.leave(id, min(edit.now, latest)), limits)
