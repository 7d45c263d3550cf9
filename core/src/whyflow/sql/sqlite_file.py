"""Connections to one SQLite file, which any number of threads and processes share."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from whyflow.contracts.store import StoreError, StoreUnavailable, StoreUnwritable
from whyflow.sql import sqlite_filing, sqlite_log, sqlite_shortcuts
from whyflow.sql.queries import Row
from whyflow.sql.schema import migration, schema_is_current
from whyflow.sql.sqlite_stamp import Stamp
from whyflow.sql.upgrade import upgrade_runs

T = TypeVar("T")
A = TypeVar("A")
Arguments = TypeVarTuple("Arguments")

BUSY_SECONDS = 30.0
_IDLE_READERS = 4

# SQLite has no queue of writers, and its own busy handler asks ever more rarely, so a process that commits in
# a tight loop can keep the others out. Here those who wait ask often, and one who has written for most of a
# stretch steps aside for long enough to be overtaken.
_RETRY_SECONDS = 0.0015
_PAUSE_SECONDS = 0.002
_STRETCH_SECONDS = 0.15
_MOST_OF_IT = 0.8

# Before these releases, a commit that restarts the log while another connection begins a checkpoint can be
# lost, and the file corrupted: https://sqlite.org/wal.html#walresetbug
_VERSION = sqlite3.sqlite_version_info
_HAS_RESET_BUG = not (
    _VERSION >= (3, 51, 3) or (3, 50, 7) <= _VERSION < (3, 51) or (3, 44, 6) <= _VERSION < (3, 45)
)

# Closing any descriptor of a file drops the process's locks on it, so none connects while it is being made.
_making = threading.Lock()


class SQLiteSession:
    """A `Session` on an existing file, for one thread at a time."""

    def __init__(self, path: Path) -> None:
        uri = f"{path.as_uri()}?mode=rw"
        with _making:
            self.raw = sqlite3.connect(
                uri, timeout=0, uri=True, isolation_level=None, check_same_thread=False
            )
        self.raw.create_function("clock", 0, time.time)
        self.cursor = self.raw.cursor()  # For the statements of every step, which give no rows.

    def rows(self, sql: str, *values: object) -> list[Row]:
        return self._execute(sql, values).fetchall()

    def write(self, sql: str, *values: object) -> int:
        return self._execute(sql, values).rowcount

    def _execute(self, sql: str, values: tuple[object, ...]) -> sqlite3.Cursor:
        if "ANY(?)" not in sql:
            return self.raw.execute(sql, values)
        return self.raw.execute(_with_lists(sql), [json.dumps(v) if type(v) is list else v for v in values])

    def transact(self, work: Callable[[SQLiteSession], T]) -> T:
        try:
            self.raw.execute("BEGIN IMMEDIATE")
            result = work(self)
            self.raw.commit()
        except BaseException:
            self.raw.rollback()
            raise
        return result

    def pragma(self, name: str) -> int:
        return int(self.rows(f"PRAGMA {name}")[0][0])


@functools.lru_cache(maxsize=256)
def _with_lists(sql: str) -> str:
    return sql.replace("= ANY(?)", "IN (SELECT value FROM json_each(?))")


class SQLiteFile:
    """One writing connection that threads take in turn, and readers that never wait for it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer: SQLiteSession | None = None
        self._stamp: Stamp | None = None  # There is one whenever there is a writer.
        self._writing = threading.Lock()
        self._folder: int | None = None
        self._readers: list[SQLiteSession] = []
        self._stretch_began = self._stretch_used = 0.0
        self._writes = 0

    def read(self, sql: str, values: tuple[object, ...]) -> list[Row]:
        return self.patiently(self._read, sql, values)

    def _read(self, sql: str, values: tuple[object, ...]) -> list[Row]:
        try:
            reader: SQLiteSession | None = self._readers.pop()
        except IndexError:
            reader = self.connect()
        if reader is None:
            return []
        try:
            return reader.rows(sql, *values)
        finally:
            if len(self._readers) < _IDLE_READERS:
                self._readers.append(reader)
            else:
                reader.raw.close()

    def glance(self, sql: str, *values: object) -> list[Row]:
        """A tiny read, on the writer if that is free, since its cache outlives its commits."""
        if self._writing.acquire(blocking=False):
            try:
                if self._writer:
                    return self._writer.raw.execute(sql, values).fetchall()
            except sqlite3.Error:
                pass
            finally:
                self._writing.release()
        return self.read(sql, values)

    def answers(self) -> dict[Hashable, Any] | None:
        """See `Stamp`."""
        return stamp.answers() if (stamp := self._stamp) else None

    def renew_stamp(self) -> None:
        """Only from within `write`."""
        assert self._stamp is not None
        self._stamp.renew()

    def write(self, work: Callable[[SQLiteSession, A], T], argument: A) -> T:
        """Do work on the writing connection. It must be one statement or one transaction."""
        return self.patiently(self._write, work, argument)

    def _write(self, work: Callable[[SQLiteSession, A], T], argument: A) -> T:
        with self._writing:
            if self._writer is None or self._stamp is None:
                self._writer, self._stamp = self._create()
            if (now := time.monotonic()) > self._stretch_began + _STRETCH_SECONDS:
                now = self._end_stretch(now)
            stamp = self._stamp.read(now)
            try:
                if self._writes == sqlite_log.FEW_COMMITS:
                    self._writer.transact(lambda _: sqlite_log.make_room(self.path))
                result = (
                    self._alone(work, self._writer, argument)
                    if _HAS_RESET_BUG
                    else work(self._writer, argument)
                )
            except sqlite3.Error as error:
                if _code(error) == sqlite3.SQLITE_READONLY:
                    # A connection that was opened read-only stays so.
                    self._close_writer()
                raise
            self._writes += 1
            self._stretch_used += time.monotonic() - now
            self._stamp.settle(stamp, now)
            return result

    def _alone(self, work: Callable[[SQLiteSession, A], T], writer: SQLiteSession, argument: A) -> T:
        """A commit checkpoints once SQLite's own lock is free again. This lock covers both."""
        if self._folder is None:
            self._folder = os.open(self.path.resolve().parent, os.O_RDONLY)
        fcntl.flock(self._folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            return work(writer, argument)
        finally:
            fcntl.flock(self._folder, fcntl.LOCK_UN)

    def _end_stretch(self, now: float) -> float:
        if self._stretch_used > _MOST_OF_IT * (now - self._stretch_began):
            time.sleep(_PAUSE_SECONDS)
        self._stretch_began, self._stretch_used = time.monotonic(), 0.0
        return self._stretch_began

    def connect(self) -> SQLiteSession | None:
        """A new connection, or None while there is no database."""
        if not self.path.exists():
            return None
        with contextlib.ExitStack() as cleanup:
            connection = SQLiteSession(self.path)
            cleanup.callback(connection.raw.close)
            if connection.pragma("user_version") == 0:
                return None
            self._prepare(connection)
            cleanup.pop_all()
        return connection

    def _create(self) -> tuple[SQLiteSession, Stamp]:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives the -wal and -shm files the permissions of this one.
        with _making, contextlib.suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        with contextlib.ExitStack() as cleanup:
            connection = SQLiteSession(self.path)
            cleanup.callback(connection.raw.close)
            self._prepare(connection)
            for sql in sqlite_shortcuts.SET_UP:
                connection.rows(sql)
            stamp = Stamp(self.path)
            cleanup.pop_all()
        return connection, stamp

    def _prepare(self, connection: SQLiteSession) -> None:
        connection.rows("PRAGMA synchronous = FULL")
        # On macOS, a plain fsync leaves the data in the drive's cache. Elsewhere this changes nothing.
        connection.rows("PRAGMA fullfsync = ON")
        connection.rows(f"PRAGMA wal_autocheckpoint = {sqlite_log.PAGES}")
        if not schema_is_current(connection.pragma("user_version"), str(self.path)):
            connection.rows("PRAGMA journal_mode = WAL")
            connection.transact(self._migrate)

    def _migrate(self, connection: SQLiteSession) -> None:
        version = connection.pragma("user_version")
        if schema_is_current(version, str(self.path)):
            return
        serial = "INTEGER PRIMARY KEY AUTOINCREMENT"
        statements, latest = migration(version, serial=serial, integer="INTEGER", name="TEXT")
        for sql in (*statements, f"PRAGMA user_version = {latest}"):
            connection.write(sql)
        upgrade_runs(connection, version)
        for sql in sqlite_filing.MIGRATION if version < 2 else ():
            connection.write(sql)

    def patiently(self, attempt: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Try until the database isn't busy, and turn its faults into `StoreError`."""
        deadline = None
        while True:
            try:
                return attempt(*arguments)
            except (sqlite3.Error, OSError) as error:
                deadline = deadline or time.monotonic() + BUSY_SECONDS
                if _code(error) not in _BUSY or time.monotonic() > deadline:
                    raise _explained(error, self.path) from error
            import random

            time.sleep(random.uniform(0, _RETRY_SECONDS))

    def close(self) -> None:
        with self._writing, contextlib.suppress(IndexError):
            self._close_writer()
            while True:
                self._readers.pop().raw.close()

    def _close_writer(self) -> None:
        if self._writer:
            self._writer.raw.close()
        if self._folder is not None:
            os.close(self._folder)
        if self._stamp:
            self._stamp.close()
        self._writer = self._folder = self._stamp = None


_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)
_UNWRITABLE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_RESTORE = "Restore it from a backup, or move it away to start afresh."
_PERMISSIONS = "Check the permissions of the file and its folder, or set WHYFLOW_HOME to another folder."
_MAKE_ROOM = "Free some space, then try again."
_FAULTS = {
    sqlite3.SQLITE_CORRUPT: ("is corrupt", _RESTORE),
    sqlite3.SQLITE_NOTADB: ("is corrupt, or is not a database", _RESTORE),
    sqlite3.SQLITE_READONLY: ("is read-only", _PERMISSIONS),
    sqlite3.SQLITE_CANTOPEN: ("can't be opened", _PERMISSIONS),
    sqlite3.SQLITE_FULL: ("can't grow, because the disk is full", _MAKE_ROOM),
    sqlite3.SQLITE_IOERR: (
        "can't be read or written: the disk is full or failing, or a quota or file size limit is reached",
        _MAKE_ROOM,
    ),
}


def _code(error: Exception) -> int:
    """SQLite's primary result code, or 0 for an error from elsewhere."""
    if isinstance(error, BlockingIOError):
        return sqlite3.SQLITE_BUSY
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _explained(error: Exception, path: Path) -> StoreError:
    if _code(error) in _BUSY:
        return StoreUnavailable(
            f"Another process has kept the database {path} to itself for {BUSY_SECONDS:g} seconds.",
            "Look for a suspended whyflow command, or a program with an open transaction on it.",
        )
    if isinstance(error, OSError):
        return StoreError(f"The database {path} can't be opened: {error.strerror}.", _PERMISSIONS)
    fault, hint = _FAULTS.get(_code(error), ("can't be used", ""))
    kind = StoreUnwritable if _code(error) in _UNWRITABLE else StoreError
    return kind(f"The database {path} {fault} ({error}).", hint)
