"""Taking events from people, programs and callback addresses."""

from __future__ import annotations

import contextlib

from whyflow import reports
from whyflow.actions import next_steps, on
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Claim, Put, RunQuery, RunRow
from whyflow.engine import audit
from whyflow.engine.users import current_user
from whyflow.failures import NotFound, Refused
from whyflow.runtime import callback_addresses, outside_events
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.outside_events import Payload
from whyflow.runtime.workers.foreground import Follower
from whyflow.runtime.workers.stalls import is_driven
from whyflow.runtime.workers.worker import Worker
from whyflow.times import time_text
from whyflow.values import Json, as_json, fits
from whyflow.words import size_text


class _Undone(Exception):
    """The write that gave out a callback's address has been undone."""


class Emitter:
    """Stores events from outside. The runs that wait for them go on with whoever drives them."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def emit(
        self, key: str, data: Json = None, *, project: str | None = None, by: str | None = None
    ) -> reports.EmitReport:
        """Send an event to the `receive` steps of a project, or of the workflows that have none.

        Only a key's first event counts. Raises `Invalid` if steps wait for it and it fits no `schema`.
        """
        host, by = self._host, by or current_user()
        id, payload = outside_events.event_id(project, key), self._payload(data)
        deed = Deed("emit", f"Sent the event {key}.", project=project, by=by)
        sent = outside_events.deliver(host, id, payload, by, new_id(), lambda: [audit.entry(host, deed)])
        left = list(filter(self._is_unattended, sent.woken))
        for row in left:
            # The event is stored, whatever comes of this.
            with contextlib.suppress(Refused):
                self._tend(row)
        return {
            "key": key,
            "project": project,
            "first": sent.first,
            "at": time_text(sent.key.at or 0),
            "by": sent.key.by or "",
            "kept_until": time_text(sent.key.kept_until),
            "runs": [row.id for row in sent.woken],
            **next_steps(on("resume", row.id) for row in left),
        }

    def call_back(self, token: str, data: Json = None) -> bool:
        """Send the event of a callback address, given whole or by its last part. True if it is the first."""
        host, token = self._host, token.rpartition("/")[2]
        if (id := callback_addresses.event_of(host, token)) is None:
            raise NotFound("There is no such callback address.")

        def unless_undone() -> list[Put]:
            if not callback_addresses.is_current(host, token):
                raise _Undone
            return []

        try:
            return outside_events.deliver(
                host, id, self._payload(data), "a callback", new_id(), unless_undone
            ).first
        except _Undone:
            return False

    def _is_unattended(self, row: RunRow) -> bool:
        """Whether it belongs to the command line, and no command follows it."""
        tree = RunQuery(tree=row.tree, ended=False)
        return row.driver == "command" and not any(
            is_driven(self._host, each) for each in self._host.store.runs(tree)
        )

    def _tend(self, row: RunRow) -> None:
        """As a daemon would, so that it is listed as waiting to be resumed also where none runs."""
        with Worker(self._host, visiting=True) as worker:
            claim = Claim(holder=worker.holder, run=row.id, driver="command", dead=worker.dead_among([row]))
            worker.claim(claim, role="tend")
            Follower(worker, row).let_go()

    def _payload(self, data: Json) -> Payload:
        try:
            plain = as_json(data)
        except ValueError as error:
            raise Refused(f"The data is not a JSON value: {error}.", code="invalid") from None
        if not fits(plain, limit := self._host.settings.limits.value_size):
            raise Refused(f"The data is larger than the limit of {size_text(limit)}.", code="too_large")
        return Payload(plain, plain)
