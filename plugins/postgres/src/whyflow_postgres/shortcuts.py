"""The commits that every run makes, each as one statement and so one round trip.

A change that gets no row has not been written, and is left to the general transaction. Its row
says whether the run is quiet: it had no unseen signal, and waits for no slot, which would bring one.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

import attrs

from whyflow.storage import STRIDE, Append, Batch, Change, Statement, inserting

NOTIFY = "pg_notify('whyflow', '')"

_QUIET = """slot IS DISTINCT FROM 'queued'
    AND (SELECT TRUE FROM signals WHERE run = runs.id AND data IS NOT NULL LIMIT 1) IS NULL"""

# The row lock makes a claim and an append take turns. Whichever comes second sees what the first did.
# A row that is locked is passed over, so that one run can't hold up those that share commits with it.
_APPEND = f"""WITH run AS (
        SELECT number, {_QUIET} AS quiet FROM runs WHERE id = ? AND fence = ? AND leased_until > clock()
        AND EXISTS (SELECT FROM journal WHERE place = number * {STRIDE} + ? - 1) FOR SHARE SKIP LOCKED
    ), added AS (
        INSERT INTO journal SELECT number * {STRIDE} + ?, ?, ? FROM run ON CONFLICT DO NOTHING RETURNING place
    )
    SELECT quiet FROM run, added"""

# A signal that commits as this begins is not in its snapshot. It does give the row another xmin, so that this
# declines rather than overwrite the signal's wake-up.
_APPEND_ALL = f"""WITH run AS (
        SELECT * FROM json_to_recordset(CAST(CAST(? AS text) AS json)) AS wanted (
            asker integer, id text, fence bigint, length bigint, data text, sealed text, release boolean,
            status text, summary text, needs_person boolean, ended_at float8, wake_at float8, urgent_at float8
        ), LATERAL (
            SELECT number, {_QUIET} AS quiet FROM runs
            WHERE id = wanted.id AND fence = wanted.fence AND leased_until > clock()
            AND (SELECT TRUE FROM journal WHERE place = number * {STRIDE} + wanted.length - 1)
            AND (wanted.status IS NULL OR (
                concurrency IS NULL AND {_QUIET} AND xmin = (SELECT xmin FROM runs WHERE id = wanted.id)
            ))
            FOR UPDATE SKIP LOCKED
        ) AS leased
    ), added AS (
        INSERT INTO journal SELECT number * {STRIDE} + length, data, sealed FROM run
        ON CONFLICT DO NOTHING RETURNING place
    ), done AS (
        SELECT * FROM run WHERE number * {STRIDE} + length IN (SELECT place FROM added)
    ), moved AS (
        UPDATE runs SET status = done.status, summary = done.summary, needs_person = done.needs_person,
            ended_at = done.ended_at, timer = done.wake_at, wake_at = done.wake_at,
            urgent_at = done.urgent_at, changed_at = clock(),
            holder = CASE WHEN NOT release THEN holder END,
            leased_until = CASE WHEN NOT release THEN leased_until END
        FROM done WHERE runs.number = done.number
        AND runs.number = ANY(ARRAY(SELECT number FROM done WHERE status IS NOT NULL))
    )
    SELECT asker, quiet FROM done"""


def appending(append: Append, batch: Batch) -> Statement:
    return _APPEND, (append.run, append.fence, append.length, append.length, batch.data, batch.sealed)


def is_own_affair(change: Change) -> bool:
    """Whether it adds a batch, changes no more than its run's row besides, and gives nobody else work."""
    append = change.append
    if not (append and append.batch) or append.seen or change.create or _has_more(change):
        return False
    return not append.release or (append.progress is not None and append.progress.wake_at is None)


def _has_more(change: Change) -> bool:
    return bool(change.signals or change.puts or change.needs or change.hand_over is not None)


def appending_all(appends: Sequence[Append]) -> Statement:
    """Each must be its run's own affair. A row begins with the place among them of one that was made."""
    by_run = {each.run: _record(each) | {"asker": place} for place, each in enumerate(appends)}
    return _APPEND_ALL, [json.dumps(list(by_run.values()), ensure_ascii=False)]


def _record(append: Append) -> dict[str, object]:
    assert append.batch is not None
    record = {"id": append.run, "fence": append.fence, "length": append.length, "release": append.release}
    record |= {"data": append.batch.data, "sealed": append.batch.sealed}
    return record | attrs.asdict(append.progress, recurse=False) if append.progress else record


def creating(change: Change) -> Statement | None:
    """For a change that only makes one run, which needs no slot. The workers are told of one for them."""
    if change.append or len(change.create) != 1 or _has_more(change):
        return None
    [new] = change.create
    if new.row.concurrency is not None:
        return None
    row, values = inserting(new)
    first = f"INSERT INTO journal SELECT number * {STRIDE}, ?, ? FROM run RETURNING TRUE"
    told = "" if new.holder else f", {NOTIFY}"
    return f"WITH run AS ({row} RETURNING number) {first}{told}", (*values, new.batch.data, new.batch.sealed)
