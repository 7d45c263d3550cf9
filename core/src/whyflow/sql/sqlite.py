"""The default store: one SQLite file."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from whyflow.contracts.store import Append, Batch, Change, RunQuery, Signal, StoreError
from whyflow.sql.changes import lease_lost
from whyflow.sql.queries import Row, Session
from whyflow.sql.schema import STRIDE
from whyflow.sql.shared_commits import SharedCommits
from whyflow.sql.sqlite_file import SQLiteFile, SQLiteSession
from whyflow.sql.sqlite_plans import counting_index, listing_index
from whyflow.sql.store import SqlStore, only_batch
from whyflow.sql.watchers import Watchers

T = TypeVar("T")

_POLL_SECONDS = 0.015
_ANY_SIGNAL = "SELECT 1 FROM signals WHERE run = ? AND data IS NOT NULL LIMIT 1"

# Outside a transaction, a statement that writes takes the lock before it reads, like BEGIN IMMEDIATE.
_APPEND = f"""INSERT OR IGNORE INTO journal SELECT number * {STRIDE} + ?1, ?2, ?3 FROM runs
    WHERE id = ?4 AND fence = ?5 AND leased_until > clock()
    AND EXISTS (SELECT 1 FROM journal WHERE place = number * {STRIDE} + ?1 - 1)"""


class SQLiteStore(SqlStore):
    """A store for the threads and processes of one machine. The first commit makes its file and folder."""

    def __init__(self, path: Path) -> None:
        self._file = SQLiteFile(path.absolute())
        self._shared = SharedCommits(self._commit_all)
        self._watchers = Watchers(self._poll)

    @property
    def location(self) -> str:
        return str(self._file.path)

    def read(self, sql: str, *values: object) -> list[Row]:
        return self._file.read(sql, values)

    def transact(self, work: Callable[[Session], T]) -> T:
        return self._file.write(lambda writer: writer.transact(work))

    def commit(self, change: Change) -> None:
        # Records alone are often refused, and one refusal has all who shared with it start again.
        if not ((change.append or change.create) and self._shared.commit(change)):
            super().commit(change)

    def _commit_all(self, changes: Sequence[Change]) -> list[bool]:
        def apply_all(session: SQLiteSession) -> None:
            for change in changes:
                if (plain := only_batch(change)) is None:
                    self.apply(session, change)
                elif not _append(session, *plain):
                    raise lease_lost(plain[0])

        if len(changes) == 1:
            super().commit(changes[0])
        else:
            self._file.write(lambda writer: writer.transact(apply_all))
        return [True] * len(changes)

    def append_batch(self, append: Append, batch: Batch) -> bool:
        return self._file.write(lambda writer: _append(writer, append, batch))

    def runs_through(self, index: str | None) -> str:
        return f"runs INDEXED BY {index}" if index else "runs NOT INDEXED"

    def index_for(self, query: RunQuery, *, all_of_them: bool) -> str | None:
        return counting_index(query) if all_of_them else listing_index(query, self.read)

    def signals(self, runs: Sequence[str]) -> list[Signal]:
        # This is asked between any two steps, and there are hardly ever any.
        if len(runs) == 1 and self._file.glance(_ANY_SIGNAL, runs[0]) == []:
            return []
        return super().signals(runs)

    def record(self, kind: str, key: str) -> str | None:
        found = self._file.glance("SELECT value FROM records WHERE kind = ? AND key = ?", kind, key)
        return found[0][0] if found else super().record(kind, key)

    def watch(self, callback: Callable[[], None]) -> Callable[[], None]:
        return self._watchers.add(callback)

    def _poll(self, notify: Callable[[], None], stop: threading.Event) -> None:
        # A connection's data_version ignores only its own commits, and this one makes none.
        connection: SQLiteSession | None = None

        def data_version() -> int | None:
            nonlocal connection
            connection = connection or self._file.connect()
            return connection.pragma("data_version") if connection else None

        seen = None
        while not stop.is_set():
            try:
                version = self._file.patiently(data_version)
            except StoreError:
                # Those who are woken meet the fault themselves, and can report it.
                version = -1
            if version != seen:
                seen = version
                notify()
            stop.wait(_POLL_SECONDS)
        if connection:
            connection.raw.close()

    def now(self) -> float:
        return time.time()

    def close(self) -> None:
        self._watchers.close()
        self._file.close()


def _append(session: SQLiteSession, append: Append, batch: Batch) -> bool:
    values = (append.length, batch.data, batch.sealed, append.run, append.fence)
    return session.raw.execute(_APPEND, values).rowcount == 1
