"""The default store: one SQLite file."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from whyflow.contracts.store import Append, Batch, StoreError
from whyflow.store.queries import Row, Session
from whyflow.store.schema import STRIDE
from whyflow.store.sql import SqlStore
from whyflow.store.sqlite_file import Connection, SQLiteFile
from whyflow.store.watchers import Watchers

T = TypeVar("T")

_POLL_SECONDS = 0.015

# Outside a transaction, a statement that writes takes the lock before it reads, like BEGIN IMMEDIATE.
_APPEND = f"""INSERT OR IGNORE INTO journal SELECT number * {STRIDE} + ?1, ?2, ?3 FROM runs
    WHERE id = ?4 AND fence = ?5 AND leased_until > clock()
    AND EXISTS (SELECT 1 FROM journal WHERE place = number * {STRIDE} + ?1 - 1)"""


class SQLiteStore(SqlStore):
    """A store for the threads and processes of one machine. The first commit makes its file and folder."""

    def __init__(self, path: Path) -> None:
        self._file = SQLiteFile(path.absolute())
        self._watchers = Watchers(self._poll)

    @property
    def location(self) -> str:
        return str(self._file.path)

    def read(self, sql: str, *values: object) -> list[Row]:
        return self._file.read(sql, values)

    def transact(self, work: Callable[[Session], T]) -> T:
        return self._file.write(lambda writer: writer.transact(work))

    def append_batch(self, append: Append, batch: Batch) -> bool:
        values = (append.length, batch.data, batch.sealed, append.run, append.fence)
        return self._file.write(lambda writer: writer.raw.execute(_APPEND, values).rowcount == 1)

    def runs_through(self, index: str | None) -> str:
        # SQLite keeps no statistics unless told to, and would as soon search by mode as by id.
        return f"runs INDEXED BY {index}" if index else "runs NOT INDEXED"

    def watch(self, callback: Callable[[], None]) -> Callable[[], None]:
        return self._watchers.add(callback)

    def _poll(self, notify: Callable[[], None], stop: threading.Event) -> None:
        # A connection's data_version ignores only its own commits, and this one makes none.
        connection: Connection | None = None
        seen = None
        while not stop.is_set():
            try:
                connection = connection or self._file.patiently(self._file.connect)
                version = connection and self._file.patiently(connection.pragma, "data_version")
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
