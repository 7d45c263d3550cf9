"""Keeping a restored database from doing again what was done after its backup."""

from __future__ import annotations

from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Change, Claim, RunQuery, RunRow
from whyflow.engine import audit
from whyflow.failures import Refused
from whyflow.journal import events as ev
from whyflow.runtime import records
from whyflow.runtime.host import Host
from whyflow.runtime.runs import recovery
from whyflow.runtime.workers.stalls import is_driven
from whyflow.runtime.workers.worker import Worker
from whyflow.words import count

_REASON = "It was restored from a backup, and may have got further since."
_HINT = "If it didn't, resume it. If it did, cancel it, which here runs no `finally` and no undo."


class Restoring:
    """What an operator does between restoring a backup and starting a daemon."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._store = host.store

    def restored(self) -> list[str]:
        """Hold every unfinished run, and let triggers go on from now. Gives the ids of those runs."""
        host = self._host
        rows = self._store.runs(RunQuery(ended=False))
        for row in rows:
            if is_driven(host, row):
                raise _driven(row)
        puts = [records.ENABLED_AT.put(head.name, host.clock.now()) for head in host.versions.heads()]
        text = f"Held {count(len(rows), 'unfinished run')} of a restored backup."
        self._store.commit(Change(puts=[*puts, audit.entry(host, Deed("restore", text))]))
        with Worker(host) as worker:
            for row in rows:
                self._hold(worker, row)
        return [row.id for row in rows]

    def _hold(self, worker: Worker, row: RunRow) -> None:
        claim = Claim(holder=worker.holder, run=row.id, dead=worker.dead_among([row]))
        if not (claimed := self._store.claim(claim)):
            raise _driven(row)
        writer = recovery.blind_writer(self._host, claimed[0].row, worker.holder)
        with writer.lock:
            writer.record(ev.RunHeld(writer.now(), _REASON, _HINT, restored=True))
            writer.commit(release=True)


def _driven(row: RunRow) -> Refused:
    hint = "Stop every daemon and command, wait for their leases to end, and try again."
    return Refused(f"A process is working on run {row.id}.", hint)
