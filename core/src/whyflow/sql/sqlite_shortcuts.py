"""The commits that every run makes, many of them in one statement.

Python gives up its interpreter lock for each statement, and among busy threads waits long to get it back.
So each of these changes is a row for a view, whose triggers write it. If they can't, the whole statement
is undone, and its changes are left to the general transaction.
"""

from __future__ import annotations

import functools
import math
import sqlite3
import time
from collections.abc import Sequence

from whyflow.contracts.store import Append, Batch, Change, NewRun, Progress
from whyflow.sql.queries import Row
from whyflow.sql.schema import STRIDE
from whyflow.sql.store import only_batch

_BATCH = ("kind", "id", "fence", "length", "data", "sealed", "now")
_PROGRESS = ("status", "summary", "needs_person", "ended_at", "wake_at", "urgent_at")
_RUN = (
    "workflow", "version", "mode", "trigger", "tree", "driver", "created_at",
    "project", "parent", "key", "queue", "parallel", "needs", "holder", "leased_until",
)  # fmt: skip
_COLUMNS = (*_BATCH, *_PROGRESS, *_RUN)
# Python looks for an adapter for None and for booleans, which takes ten times as long as binding a number.
_NULL = math.nan  # SQLite takes it for null.
_NO_PROGRESS, _NO_RUN = (0,) * len(_PROGRESS), (0,) * len(_RUN)
# Older releases of SQLite take 999 parameters.
_MOST_ROWS = 999 // len(_COLUMNS)

_STORED = ("id", "fence", *_PROGRESS, *_RUN)
# The end of a run that has a slot moves its queue, which takes the general transaction.
_PLACE = f"""coalesce(
    (
        SELECT number * {STRIDE} + new.length FROM runs
        WHERE id = new.id AND fence = new.fence AND leased_until > new.now
        AND EXISTS (SELECT 1 FROM journal WHERE place = number * {STRIDE} + new.length - 1)
        AND (new.kind = 'append' OR new.ended_at IS NULL OR slot IS NULL)
    ),
    RAISE(ABORT, 'declined')
)"""

# A lone step needs no view. Text is no place, so the insert is refused if the lease or the length is wrong.
_STEP = f"""INSERT INTO journal VALUES (
    coalesce(
        (
            SELECT number * {STRIDE} + ?3 FROM runs WHERE id = ?1 AND fence = ?2 AND leased_until > ?6
            AND EXISTS (SELECT 1 FROM journal WHERE place = number * {STRIDE} + ?3 - 1)
        ),
        'declined'
    ),
    ?4,
    ?5
)"""

SET_UP = (
    # Another process may just have made the tables, and a trigger that misses one doesn't look again.
    "SELECT count(*) FROM sqlite_master",
    "PRAGMA temp_store = MEMORY",
    f"CREATE TEMP VIEW shortcuts AS SELECT {', '.join(f'0 AS {each}' for each in _COLUMNS)}",
    f"""CREATE TEMP TRIGGER creating INSTEAD OF INSERT ON shortcuts WHEN new.kind = 'create' BEGIN
        INSERT INTO runs (timer, changed_at, {", ".join(_STORED)})
        VALUES (new.wake_at, new.now, {", ".join(f"new.{each}" for each in _STORED)});
        INSERT INTO journal VALUES (last_insert_rowid() * {STRIDE}, new.data, new.sealed);
    END""",
    f"""CREATE TEMP TRIGGER appending INSTEAD OF INSERT ON shortcuts WHEN new.kind <> 'create' BEGIN
        INSERT INTO journal VALUES ({_PLACE}, new.data, new.sealed);
        UPDATE runs SET status = new.status, summary = new.summary, needs_person = new.needs_person,
            ended_at = new.ended_at, timer = new.wake_at, urgent_at = new.urgent_at, changed_at = new.now,
            wake_at = CASE WHEN EXISTS (SELECT 1 FROM signals WHERE run = new.id AND data IS NOT NULL)
                THEN 0 ELSE new.wake_at END,
            holder = CASE WHEN new.kind = 'move' THEN holder END,
            leased_until = CASE WHEN new.kind = 'move' THEN leased_until END
        WHERE new.kind <> 'append' AND id = new.id;
    END""",
)


def take(cursor: sqlite3.Cursor, changes: Sequence[Change]) -> bool:
    """Commit all of the changes, or else write nothing and return False."""
    if len(changes) == 1 and (plain := only_batch(changes[0])):
        return append_batch(cursor, plain[0], plain[1])
    if len(changes) > _MOST_ROWS:
        return False
    now = time.time()
    values: list[object] = []
    for change in changes:
        if (row := _row(change, now)) is None:
            return False
        values += [_NULL if each is None else each for each in row]
    return _is_taken(cursor, _inserting(len(changes)), values)


def append_batch(cursor: sqlite3.Cursor, append: Append, batch: Batch) -> bool:
    values = append.run, append.fence, append.length, batch.data, batch.sealed or _NULL, time.time()
    return _is_taken(cursor, _STEP, values)


def _is_taken(cursor: sqlite3.Cursor, statement: str, values: Sequence[object]) -> bool:
    try:
        # Outside a transaction, a statement that writes takes the lock before it reads, like BEGIN IMMEDIATE.
        cursor.execute(statement, values)
    except sqlite3.IntegrityError:
        return False
    return True


@functools.cache
def _inserting(rows: int) -> str:
    row = f"({', '.join('?' * len(_COLUMNS))})"
    return f"INSERT INTO shortcuts VALUES {', '.join([row] * rows)}"


def _row(change: Change, now: float) -> Row | None:
    if change.signals or change.puts or change.needs or change.hand_over is not None:
        return None
    if (append := change.append) is None:
        return _creating(change.create[0], now) if len(change.create) == 1 else None
    if change.create or append.seen or append.batch is None:
        return None
    return _appending(append, append.batch, now)


def _appending(append: Append, batch: Batch, now: float) -> Row | None:
    added = append.run, append.fence, append.length, batch.data, batch.sealed, now
    if append.progress is None:
        return None if append.release else ("append", *added, *_NO_PROGRESS, *_NO_RUN)
    return "release" if append.release else "move", *added, *_progress(append.progress), *_NO_RUN


def _creating(new: NewRun, now: float) -> Row | None:
    row, holder = new.row, new.holder
    if row.concurrency is not None:
        return None
    return (
        *("create", row.id, 1 if holder else 0, 0, new.batch.data, new.batch.sealed, now),
        *_progress(row.progress),
        *(row.workflow, row.version, row.mode, row.trigger, row.tree, row.driver, row.created_at),
        *(row.project, row.parent, row.key, row.queue, row.parallel, row.needs),
        *((holder.id, now + holder.seconds) if holder else (None, None)),
    )


def _progress(of: Progress) -> Row:
    return of.status, of.summary, int(of.needs_person), of.ended_at, of.wake_at, of.urgent_at
