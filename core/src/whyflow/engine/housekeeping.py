"""What every daemon clears away, whichever services it runs."""

from __future__ import annotations

import contextlib
import logging
from threading import Event

from whyflow.contracts.store import Change, Conflict, LeaseLost, RunQuery, StoreError
from whyflow.engine.following import Following
from whyflow.engine.once import forget_old_requests
from whyflow.engine.pruning import Pruner
from whyflow.engine.stopping import Stops
from whyflow.engine.triggers.bindings import Bindings
from whyflow.failures import Refused
from whyflow.runtime import outside_events, records
from whyflow.runtime.host import Host
from whyflow.runtime.workspaces.ties import Ties
from whyflow.times import duration_text

_HOUR = 3600.0
_UNCLAIMED_SECONDS = 5.0
# Long enough for every scheduler to have let go of a trigger that was removed.
_LETTING_GO_SECONDS = 600.0

log = logging.getLogger("whyflow")


class Housekeeping:
    """The chores of every daemon."""

    def __init__(
        self, host: Host, following: Following, stops: Stops, pruner: Pruner, bindings: Bindings
    ) -> None:
        self._host = host
        self._store = host.store
        self._following = following
        self._stops = stops
        self._pruner = pruner
        self._bindings = bindings

    def tend_unclaimed(self, stop: Event) -> None:
        """No worker claims a run that is held or has ended, so none would notice its news."""
        ties = Ties(self._host)
        while not stop.wait(_UNCLAIMED_SECONDS):
            with contextlib.suppress(Refused, LeaseLost):
                self._following.take_in_settlements()
                for row in self._store.runs(RunQuery(statuses=["held"])):
                    self._stops.end_if_stopped(row)
                ties.loosen()

    def keep_house(self, stop: Event) -> None:
        """A fault is logged, and stops no service."""
        retention = self._host.settings.retention
        while not stop.is_set():
            try:
                self._forget_cursors()
                self._forget_timed_keys()
                outside_events.forget_old(self._host)
                forget_old_requests(self._host)
                if retention is None:
                    self._pruner.clear_away()
                elif deleted := self._pruner.prune(retention, by="retention")["deleted"]:
                    log.info(
                        "Pruned %s of the runs that ended over %s ago.", deleted, duration_text(retention)
                    )
            except Exception as error:
                words = " ".join(str(error).split())
                log.error(
                    "Pruning is put off by a fault: %s", words, exc_info=not isinstance(error, StoreError)
                )
            stop.wait(_HOUR if retention is None else min(_HOUR, max(1.0, retention / 10)))

    def _forget_timed_keys(self) -> None:
        for key, _ in records.TIMED_KEYS.items(self._store):
            stored = records.TIMED_KEYS.read(self._store, key)
            if stored.value and not stored.value.holds(self._host.clock.now()):
                with contextlib.suppress(Conflict):
                    self._store.commit(Change(puts=[stored.replace(None)]))

    def _forget_cursors(self) -> None:
        """Those of triggers that are no longer live. One that moves meanwhile has come back, and stays."""
        for head in self._host.versions.heads():
            if self._host.clock.now() - (head.published_at or head.deleted_at or 0) < _LETTING_GO_SECONDS:
                continue
            cursors = records.CURSORS.of(head.name)
            for trigger, _ in cursors.items(self._store):
                cursor = cursors.read(self._store, trigger)
                # Read after the cursor, so that a trigger which has just been published is seen.
                if trigger not in self._bindings.live(self._host.versions.head(head.name)).triggers:
                    with contextlib.suppress(Conflict):
                        self._store.commit(Change(puts=[cursor.replace(None)]))
