"""The default store: one SQLite file."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from whyflow.contracts.store import Append, Batch, Change, RunQuery, Signal, StoreError
from whyflow.sql import changes, sqlite_filing, sqlite_shortcuts
from whyflow.sql.queries import Row, Session
from whyflow.sql.shared_commits import SharedCommits
from whyflow.sql.sqlite_file import SQLiteFile, SQLiteSession
from whyflow.sql.sqlite_plans import counting_index, listing_index
from whyflow.sql.store import SqlStore
from whyflow.sql.watchers import Watchers

T = TypeVar("T")

_POLL_SECONDS = 0.015
_ANY_SIGNAL = "SELECT 1 FROM signals WHERE run = ? AND data IS NOT NULL LIMIT 1"
_RECORD = "SELECT value FROM records WHERE kind = ? AND key = ?"
# What is kept in memory, of signals and of records, and the size of such a record.
_FEW = 64
_SMALL = 1024
_SIGNALLED = f"SELECT run FROM signals INDEXED BY signals_unseen WHERE data IS NOT NULL LIMIT {_FEW}"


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
        return self._file.write(SQLiteSession.transact, work)

    def apply(self, session: Session, change: Change) -> None:
        if changes.apply(session, change) or change.puts:
            self._file.renew_stamp()

    def commit(self, change: Change) -> None:
        # Records alone are often refused, and one refusal has all who shared with it start again.
        if not ((change.append or change.create) and self._shared.commit(change)):
            self._commit_all((change,))

    def _commit_all(self, some: Sequence[Change]) -> list[bool]:
        self._file.write(self._write_all, some)
        return [True] * len(some)

    def _write_all(self, writer: SQLiteSession, some: Sequence[Change]) -> None:
        if not sqlite_shortcuts.take(writer.cursor, some):
            writer.transact(lambda session: self._apply_all(session, some))

    def _apply_all(self, session: SQLiteSession, some: Sequence[Change]) -> None:
        for change in some:
            if len(some) == 1 or not sqlite_shortcuts.take(session.cursor, (change,)):
                self.apply(session, change)

    def append_batch(self, append: Append, batch: Batch) -> bool:
        return self._file.write(
            lambda writer, _: sqlite_shortcuts.append_batch(writer.cursor, append, batch), None
        )

    def _delete(self, session: Session, runs: list[str]) -> None:
        super()._delete(session, runs)
        self._file.renew_stamp()

    def runs_through(self, index: str | None) -> str:
        if parts := sqlite_filing.parts(index):
            return f"({' UNION ALL '.join(f'SELECT * FROM {part}' for part in parts)}) AS runs"
        return f"runs INDEXED BY {index}" if index else "runs NOT INDEXED"

    def parts_through(self, index: str | None) -> list[str]:
        return sqlite_filing.parts(index) or super().parts_through(index)

    def index_for(self, query: RunQuery, *, all_of_them: bool) -> str | None:
        return counting_index(query) if all_of_them else listing_index(query, self.read)

    def signals(self, runs: Sequence[str]) -> list[Signal]:
        # This is asked between any two steps, and there are hardly ever any.
        if (answers := self._file.answers()) is not None:
            if (signalled := answers.get(_SIGNALLED)) is None:
                signalled = answers[_SIGNALLED] = [run for (run,) in self._file.glance(_SIGNALLED)]
            if not signalled or (len(signalled) < _FEW and set(signalled).isdisjoint(runs)):
                return []
        if len(runs) == 1 and not self._file.glance(_ANY_SIGNAL, runs[0]):
            return []
        return super().signals(runs)

    def record(self, kind: str, key: str) -> str | None:
        answers = self._file.answers()
        value: str | None = answers.get((kind, key)) if answers else None
        if value is None and (found := self._file.glance(_RECORD, kind, key)):
            [(value,)] = found
            if answers is not None and len(answers) < _FEW and len(found[0][0]) < _SMALL:
                answers[kind, key] = value
        return value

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
