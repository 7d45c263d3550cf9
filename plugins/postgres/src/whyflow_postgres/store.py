"""The store itself: the shared SQL, with PostgreSQL's locks and notifications around it."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import psycopg

from whyflow.storage import (
    Append,
    Batch,
    Change,
    Claim,
    Claimed,
    Row,
    RunQuery,
    Session,
    SharedCommits,
    Signal,
    SqlStore,
    Statement,
    StoreError,
    Watchers,
    matching,
    next_in_line,
    schema_is_current,
)
from whyflow_postgres import shortcuts
from whyflow_postgres.address import Address
from whyflow_postgres.artifacts import ChunkStore
from whyflow_postgres.database import Connection, Database
from whyflow_postgres.quiet import Quiet
from whyflow_postgres.schema import QUEUE_LOCK, migrate, schema_version
from whyflow_postgres.shared_reads import SharedReads

T = TypeVar("T")

_LISTEN_SECONDS = 0.25
_NOTIFY = f"SELECT {shortcuts.NOTIFY}"
_SIGNALLED = "SELECT run FROM signals WHERE run = ANY(string_to_array(?, ' ')) AND data IS NOT NULL"


class PostgresStore(SqlStore):
    """A store in the schema `whyflow`, which the first commit makes."""

    def __init__(self, url: str) -> None:
        self._database = Database(Address(url))
        self._watchers = Watchers(self._listen)
        self._quiet = Quiet(lambda runs: [run for (run,) in self.read(_SIGNALLED, " ".join(runs))])
        self._shared = SharedCommits(self._append_all)
        self._shared_creations = SharedCommits(self._create_all)
        self._shared_reads = SharedReads()
        self.artifacts = ChunkStore(self)
        self._ready = False

    @property
    def location(self) -> str:
        return self._database.location

    def read(self, sql: str, *values: object) -> list[Row]:
        if list in map(type, values):
            return self._read(sql, values, prepare=None)
        return self._shared_reads.read((sql, values), lambda: self._read(sql, values, prepare=None))

    def search(self, query: RunQuery, sql: str, *values: object) -> list[Row]:
        # Which index is best depends on the values: most runs succeed, and few fail.
        return self._read(sql, values, prepare=None if query.ids else False)

    def _read(self, sql: str, values: tuple[object, ...], prepare: bool | None) -> list[Row]:
        if not self._has_schema(create=False):
            return []
        return self._database.use(lambda c: c.rows(sql, *values, prepare=prepare), repeatable=True)

    def transact(self, work: Callable[[Session], T]) -> T:
        self._has_schema(create=True)
        return self._database.write(lambda connection: connection.transact(work))

    def commit(self, change: Change) -> None:
        if shortcuts.is_own_affair(change) and self._shared.commit(change):
            return
        if shortcuts.is_plain_creation(change):
            # One with a key may have to wait for another transaction that has it.
            is_keyed = change.create[0].row.key is not None
            if self._create_all([change])[0] if is_keyed else self._shared_creations.commit(change):
                return
        try:
            self.transact(lambda session: self.apply(session, change))
        finally:
            if change.signals:
                self._quiet.outlast()

    def append_batch(self, append: Append, batch: Batch) -> bool:
        asked_at = time.monotonic()
        if (found := self._write(shortcuts.appending(append, batch))) == [(True,)]:
            self._quiet.note(append.run, asked_at)
        return bool(found)

    def _create_all(self, changes: Sequence[Change]) -> list[bool]:
        runs, asked_at = [each.create[0] for each in changes], time.monotonic()
        made = {row[0] for row in self._write(shortcuts.creating_all(runs))}
        for place in made:
            if runs[place].holder:
                self._quiet.note(runs[place].row.id, asked_at)
        return [place in made for place in range(len(runs))]

    def _append_all(self, changes: Sequence[Change]) -> list[bool]:
        appends, asked_at = [each.append for each in changes if each.append], time.monotonic()
        if len(appends) == 1 and appends[0].batch and not appends[0].progress:
            return [self.append_batch(appends[0], appends[0].batch)]  # The server has less to do for it.
        made: dict[int, bool] = dict(self._write(shortcuts.appending_all(appends)))
        for place, is_quiet in made.items():
            if appends[place].release:
                self._quiet.forget(appends[place].run)
            elif is_quiet:
                self._quiet.note(appends[place].run, asked_at)
        return [place in made for place in range(len(appends))]

    def _write(self, statement: Statement) -> list[Row]:
        self._has_schema(create=True)
        sql, values = statement
        return self._database.write(lambda connection: connection.rows(sql, *values, prepare=True))

    def claim(self, claim: Claim) -> list[Claimed]:
        claimed = super().claim(claim)
        for each in claimed:
            if each.row.slot != "queued":
                self._quiet.watch(each.row.id)
        return claimed

    def lease(self, claim: Claim, choices: Sequence[Statement]) -> list[Claimed]:
        if len(choices) > 1:
            return super().lease(claim, choices)
        leased = sorted(self._write(shortcuts.leasing(claim.holder, choices[0])))
        fences = {run: fence for _, _, run, _, fence in leased}
        # In a statement of its own, which sees all that the holder before committed.
        found = (
            self.claimed(self.read, {run: bool(holder) for _, _, run, holder, _ in leased}) if leased else []
        )
        return [each for each in found if each.row.fence == fences[each.row.id]]

    def signals(self, runs: Sequence[str]) -> list[Signal]:
        return [] if self._quiet.holds_for(runs) else super().signals(runs)

    def _has_schema(self, *, create: bool) -> bool:
        def prepare(connection: Connection) -> bool:
            version = schema_version(connection)
            if version == 0 and not create:
                return False
            if not schema_is_current(version, self.location):
                connection.transact(lambda session: migrate(session, self.location))
            return True

        if not self._ready and self._database.use(prepare, repeatable=True):
            self._ready = True
        return self._ready

    def row_lock(self, *, wait: bool) -> str:
        return "FOR UPDATE OF runs" if wait else "FOR UPDATE OF runs SKIP LOCKED"

    def apply(self, session: Session, change: Change) -> None:
        _lock_runs(session, change, _lock_queues(session, change))
        super().apply(session, change)
        _announce(session, change)

    def watch(self, callback: Callable[[], None]) -> Callable[[], None]:
        return self._watchers.add(callback)

    def _listen(self, notify: Callable[[], None], stop: threading.Event) -> None:
        while not stop.is_set():
            with contextlib.suppress(psycopg.Error, StoreError), self._database.connect() as listener:
                listener.execute("LISTEN whyflow")
                notify()  # For whatever was said while nobody listened.
                while not stop.is_set():
                    if list(listener.notifies(timeout=_LISTEN_SECONDS, stop_after=1)):
                        notify()
            stop.wait(_LISTEN_SECONDS)

    def now(self) -> float:
        sql = "SELECT date_part('epoch', statement_timestamp())"
        ask = partial(self._database.use, lambda connection: connection.rows(sql), repeatable=True)
        return float(self._shared_reads.read(sql, ask)[0][0])

    def close(self) -> None:
        self._watchers.close()
        self._database.close()


def _ends_run(append: Append) -> bool:
    return append.progress is not None and append.progress.ended_at is not None


def _lock_queues(session: Session, change: Change) -> list[str]:
    """Take turns at the queues that the change joins or leaves. Returns the runs that are next in them.

    The lock is the workflow's, since a backfill's next run may stand in any of its queues.
    """
    queues = {(new.row.workflow, new.row.queue) for new in change.create if new.row.concurrency is not None}
    if change.append and _ends_run(change.append):
        left = "SELECT workflow, queue FROM runs WHERE id = ? AND slot IS NOT NULL"
        queues.update(session.rows(left, change.append.run))
    for workflow in sorted(dict(queues)):
        session.rows(f"SELECT pg_advisory_xact_lock({QUEUE_LOCK}, hashtext(?))", workflow)
    return [run for queue in queues for run in next_in_line(session, *queue)]


def _lock_runs(session: Session, change: Change, heads: list[str]) -> None:
    """Lock every run that the change touches, in the order of their ids.

    The order keeps a parent and its child from deadlocking. Locking first, in a statement of its own, lets
    each later one see all that came before, so a release can't overlook a signal.
    """
    runs = heads + [signal.run for signal in change.signals]
    if change.append:
        runs.append(change.append.run)
    if change.hand_over is not None:
        tree = matching(RunQuery(tree=change.hand_over))
        runs += [run for (run,) in session.rows(f"SELECT id FROM runs WHERE {tree.sql}", *tree.values)]
    if runs:
        where = matching(RunQuery(ids=runs))
        session.rows(f"SELECT FROM runs WHERE {where.sql} ORDER BY id FOR UPDATE", *where.values)


def _announce(session: Session, change: Change) -> None:
    """Wake the watchers once this commits. Commits that notify take turns, so the others don't."""
    append = change.append
    if change.create or change.signals or change.hand_over is not None:
        session.rows(_NOTIFY)
    elif append and (append.release or _ends_run(append)):
        news = "wake_at IS NOT NULL OR concurrency IS NOT NULL"
        session.rows(f"{_NOTIFY} FROM runs WHERE id = ? AND ({news})", append.run)
