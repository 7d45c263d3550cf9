"""Keeping a restored database from doing again what was done after its backup."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from whyflow.actions import on
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Change, Claim, RunQuery, RunRow
from whyflow.engine import audit
from whyflow.engine.lookup import Lookup
from whyflow.engine.users import current_user
from whyflow.failures import Refused
from whyflow.runtime import records
from whyflow.runtime.errors import CannotContinue
from whyflow.runtime.host import Host
from whyflow.runtime.runs import recovery
from whyflow.runtime.runs.writer import Writer
from whyflow.runtime.workers.stalls import is_driven
from whyflow.runtime.workers.worker import Worker
from whyflow.words import count

_REASON = "It was restored from a backup, and may have got further since."


class Restoring:
    """What an operator does between restoring a backup and starting a daemon."""

    def __init__(self, host: Host, lookup: Lookup) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup

    def restored(self) -> list[str]:
        """Hold every unfinished run, and let triggers go on from now. Gives the ids of those runs."""
        host = self._host
        rows = self._undriven(self._store.runs(RunQuery(ended=False)))
        puts = [records.ENABLED_AT.put(head.name, host.clock.now()) for head in host.versions.heads()]
        text = f"Held {count(len(rows), 'unfinished run')} of a restored backup."
        self._store.commit(Change(puts=[*puts, audit.entry(host, Deed("restore", text))]))
        self._write_to(rows, _hold)
        return [row.id for row in rows]

    def abandon(self, run: str) -> None:
        """End a held run and its children as cancelled, with no `finally` and no undo."""
        row, by = self._lookup.row(run), current_user()
        if row.progress.status != "held":
            raise Refused.advising(f"Run {row.id} is not held.", "To end it, use `{}`.", on("cancel", row.id))
        rows = self._undriven([*reversed(self._lookup.below(row, ended=False)), row])
        self._write_to(rows, lambda writer: recovery.end_unread(writer, by, stopped=True))

    def _undriven(self, rows: list[RunRow]) -> list[RunRow]:
        for row in rows:
            if is_driven(self._host, row):
                raise _driven(row)
        return rows

    def _write_to(self, rows: Sequence[RunRow], act: Callable[[Writer], None]) -> None:
        with Worker(self._host) as worker:
            for row in rows:
                claim = Claim(holder=worker.holder, run=row.id, dead=worker.dead_among([row]))
                if not (claimed := self._store.claim(claim)):
                    raise _driven(row)
                act(recovery.blind_writer(self._host, claimed[0].row, worker.holder))


def _hold(writer: Writer) -> None:
    hint = f"If it didn't, resume it. If it did, end it with `whyflow restored --abandon {writer.row.id}`."
    recovery.leave(writer, CannotContinue(_REASON, hint))


def _driven(row: RunRow) -> Refused:
    hint = "Stop every daemon and command, wait for their leases to end, and try again."
    return Refused(f"A process is working on run {row.id}.", hint)
