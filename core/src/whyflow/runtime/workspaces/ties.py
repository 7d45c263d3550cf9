"""Loosening the ties of runs to machines that are gone, so that other workers take them up."""

from __future__ import annotations

import contextlib
import time

from whyflow.contracts.store import Change, Conflict, RunQuery
from whyflow.runtime.host import Host
from whyflow.runtime.records import WORKSPACE_TIES
from whyflow.runtime.workers.fitting import tied
from whyflow.runtime.workers.heartbeat import live_services

PATIENCE_SECONDS = 600.0


class Ties:
    """A daemon's watch over the machines that unfinished runs are tied to."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._missed_since: dict[str, float] = {}

    def loosen(self) -> None:
        """Those to a machine that has long had no worker for the run, and those of runs that have ended."""
        store = self._host.store
        ties = dict(WORKSPACE_TIES.items(store))
        rows = store.runs(RunQuery(ids=list(ties))) if ties else []
        unmet = self._long_unmet({row.needs for row in rows if row.progress.ended_at is None})
        for row in rows:
            if row.progress.ended_at is None and (row.driver != "workers" or row.needs not in unmet):
                continue
            tie = WORKSPACE_TIES.read(store, row.id)
            if tie.value == ties[row.id]:
                with contextlib.suppress(Conflict):
                    store.commit(Change(puts=[tie.replace(None)], needs={row.id: tied(row.needs, None)}))

    def _long_unmet(self, needs: set[str]) -> set[str]:
        """A worker on the machine is of no use to a run whose label or node type it lacks."""
        services = live_services(self._host) if needs else []
        workers, now = [set(each.get("has", ())) for each in services], time.monotonic()
        missed = (each for each in needs if not any(has.issuperset(each.split()) for has in workers))
        self._missed_since = {each: self._missed_since.get(each, now) for each in missed}
        return {each for each, since in self._missed_since.items() if now - since >= PATIENCE_SECONDS}
