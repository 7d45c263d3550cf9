"""Connections to one PostgreSQL database: pooled, replaced after an outage, and with plain errors."""

from __future__ import annotations

import contextlib
import functools
import itertools
import logging
import re
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import psycopg
from psycopg import errors
from psycopg_pool import ConnectionPool, PoolTimeout

from whyflow.storage import Row, StoreError, StoreUnavailable, StoreUnwritable
from whyflow_postgres.address import Address
from whyflow_postgres.poolers import refuse_shared_sessions

T = TypeVar("T")
Raw: TypeAlias = psycopg.Connection[Row]

PAUSE_SECONDS = 10
"""How long a client may stall in a transaction before the server ends it, so that its locks are freed."""

_POOL_SIZE = 10
_POOL_WAIT_SECONDS = 10
_DEADLOCK_TRIES = 10

# Every statement has an index. Without the word on scans, a plan made while the tables were small would be
# kept as they grow. A commit must have reached the disk, and the synchronous standby if there is one.
_SETTINGS = """
    SET search_path = whyflow;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = {pause};
    SET lock_timeout = '30s';
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') IN ('off', 'local')
"""
# It changes nothing, but returns only once the standby has all that was committed before it.
_CATCH_UP = "UPDATE whyflow.schema_version SET version = version"

# The pool's warnings repeat what callers are told. Without a handler, they would land on the user's terminal.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class Connection:
    """A `Session` on a connection in autocommit mode."""

    def __init__(self, raw: Raw) -> None:
        self.raw = raw

    def rows(self, sql: str, *values: object, prepare: bool | None = None) -> list[Row]:
        return self.raw.execute(_numbered(sql), values, prepare=prepare).fetchall()

    def write(self, sql: str, *values: object) -> int:
        return self.raw.execute(_numbered(sql), values).rowcount

    def transact(self, work: Callable[[Connection], T]) -> T:
        # Locks are taken in one order wherever that can be known. For the rest, the server picks a loser.
        for _ in range(_DEADLOCK_TRIES - 1):
            try:
                return self._transact(work)
            except errors.DeadlockDetected:
                continue
        return self._transact(work)

    def _transact(self, work: Callable[[Connection], T]) -> T:
        with self.raw.transaction():
            return work(self)


@functools.lru_cache(maxsize=256)
def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


def _configure(raw: Raw) -> None:
    raw.execute(_SETTINGS.format(pause=int(PAUSE_SECONDS * 1000)).encode())


@contextlib.contextmanager
def _confirmed(raw: Raw) -> Iterator[None]:
    """When a commit's wait for the standby is cancelled, the server warns, and reports success."""
    sources: list[str | None] = []

    def hear(notice: errors.Diagnostic) -> None:
        sources.append(notice.source_function)  # Its words depend on the server's language.

    raw.add_notice_handler(hear)
    try:
        yield
    finally:
        raw.remove_notice_handler(hear)
    if "SyncRepWaitForLSN" in sources:
        raise errors.OperationalError("its synchronous standby didn't confirm a commit")


def _check_encoding(encoding: str | None, location: str) -> None:
    # SQL_ASCII keeps whatever bytes it is given.
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise StoreError(
            f"The database {location} has the encoding {encoding}, which can't hold all text.",
            "Make one with: CREATE DATABASE NAME ENCODING 'UTF8' TEMPLATE template0",
        )


class Database:
    def __init__(self, address: Address) -> None:
        self.location = address.location
        self._address = address
        # How many writes have had an unknown fate, and how many of those the standby is known to be past.
        self._unsure = self._caught_up = 0
        self._pool: ConnectionPool[Raw] | None = None
        self._lock = threading.Lock()

    @property
    def _options(self) -> dict[str, Any]:
        return {**self._address.options, "autocommit": True, "cursor_factory": psycopg.RawCursor}

    def connect(self) -> Raw:
        """A connection outside the pool, to a server that has passed the checks."""
        if self._pool is None:
            self._open()
        return self._connect()

    def _connect(self) -> Raw:
        return psycopg.connect(**self._options)

    def write(self, work: Callable[[Connection], T]) -> T:
        """Do work that commits. Once it has returned, or was refused, a failover can't change that.

        A commit whose wait for the standby was cut short is visible here, and could yet be lost. Whoever
        repeats it must not be told that it has already landed until the standby has it too.
        """

        def replicated(connection: Connection) -> T:
            if (unsure := self._unsure) > self._caught_up:
                with _confirmed(connection.raw):
                    connection.write(_CATCH_UP)
                self._caught_up = unsure
            with _confirmed(connection.raw):
                return work(connection)

        try:
            return self.use(replicated)
        except StoreUnavailable:
            with self._lock:
                self._unsure += 1
            raise

    def use(self, work: Callable[[Connection], T], *, repeatable: bool = False) -> T:
        """Do work on a pooled connection. If it is `repeatable`, one that has gone stale is no fault."""
        try:
            pool = self._pool or self._open()
            try:
                return self._use(pool, work)
            except (errors.OperationalError, errors.IdleInTransactionSessionTimeout):
                if not (repeatable and pool.closed):
                    raise
            return self._use(self._pool or self._open(), work)
        except psycopg.Error as error:
            raise _explained(error, self.location) from error

    def _use(self, pool: ConnectionPool[Raw], work: Callable[[Connection], T]) -> T:
        try:
            raw = pool.getconn()
        except PoolTimeout:
            self._drop(pool)
            raise
        try:
            return work(Connection(raw))
        except errors.ReadOnlySqlTransaction:
            # A session that began read-only stays so, and the address may lead to another server by now.
            raw.close()
            raise
        finally:
            # What broke one connection has most likely broken them all.
            if raw.broken:
                self._drop(pool)
            pool.putconn(raw)

    def _open(self) -> ConnectionPool[Raw]:
        # A pool keeps trying in silence. Connecting once by hand fails at once, and says why.
        with self._connect() as first:
            _check_encoding(first.info.parameter_status("server_encoding"), self.location)
            refuse_shared_sessions(first, self._connect, self.location)
            if first.execute("SELECT NOT pg_is_in_recovery()").fetchall()[0][0]:
                self._address.insist_on_primary()
        with self._lock:
            if self._pool is None:
                self._pool = ConnectionPool(
                    kwargs=self._options,
                    configure=_configure,
                    min_size=1,
                    max_size=_POOL_SIZE,
                    timeout=_POOL_WAIT_SECONDS,
                    reconnect_timeout=_POOL_WAIT_SECONDS,
                    num_workers=1,
                    open=True,
                )
                self._close_pool = weakref.finalize(self, self._pool.close, 0)
            return self._pool

    def _drop(self, pool: ConnectionPool[Raw] | None) -> None:
        with self._lock:
            if pool is not None and pool is self._pool:
                self._pool = None
                self._close_pool()

    def close(self) -> None:
        self._drop(self._pool)


_HINTS: dict[type[psycopg.Error], str] = {
    errors.InsufficientPrivilege: "Let this user create a schema, or give it the schema whyflow.",
    errors.ReadOnlySqlTransaction: "The database is read-only. Connect to the primary server.",
    errors.DiskFull: "Free some space on the server, then try again.",
}
# libpq gives no code for a failure to connect, only the server's words.
_TURNED_AWAY = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|permission denied"
)


def _explained(error: psycopg.Error, location: str) -> StoreError:
    # The first line is the cause. Later ones may quote the data.
    cause = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
    if error.sqlstate is None and _TURNED_AWAY.search(cause):
        return StoreError(
            f"The server of {location} turned whyflow away: {cause}.", "Check WHYFLOW_DATABASE."
        )
    passing = isinstance(error, errors.OperationalError | errors.IdleInTransactionSessionTimeout)
    if passing and not isinstance(error, errors.DiskFull | errors.ProgramLimitExceeded):
        return StoreUnavailable(
            f"The database {location} didn't answer: {cause}.", "Check that it is running and can be reached."
        )
    kind = (
        StoreUnwritable if isinstance(error, errors.DiskFull | errors.ReadOnlySqlTransaction) else StoreError
    )
    return kind(f"The database {location} can't be used: {cause}.", _HINTS.get(type(error), ""))
