"""The commits that every run makes, each as one statement and so one round trip.

A change that gets no row has not been written, and is left to the general transaction. Its row
says whether the run is quiet: it had no unseen signal, and waits for no slot, which would bring one.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from whyflow.storage import STRIDE, Append, Batch, Change, Holder, NewRun, Statement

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

_BATCH = ("data", "sealed")
_PROGRESS = ("status", "summary", "needs_person", "ended_at", "wake_at", "urgent_at")
_GIVEN = (
    "id", "workflow", "version", "mode", "trigger", "tree", "driver", "created_at",
    "project", "parent", "key", "queue", "parallel", "needs",
)  # fmt: skip
_STORED = ", ".join((*_GIVEN, *_PROGRESS, "holder"))

_CREATE_ALL = f"""WITH wanted AS (
        SELECT * FROM json_to_recordset(CAST(CAST(? AS text) AS json)) AS wanted (
            asker integer, id text, workflow text, version bigint, mode text, trigger text, tree text,
            driver text, created_at float8, project text, parent text, key text, queue text, parallel bigint,
            needs text, status text, summary text, needs_person boolean, ended_at float8, wake_at float8,
            urgent_at float8, holder text, seconds float8, data text, sealed text
        )
    ), run AS (
        INSERT INTO runs ({_STORED}, timer, fence, leased_until, changed_at)
        SELECT {_STORED}, wake_at, CAST(holder IS NOT NULL AS integer), clock() + seconds, clock() FROM wanted
        ON CONFLICT DO NOTHING RETURNING id, number
    ), added AS (
        INSERT INTO journal SELECT number * {STRIDE}, data, sealed FROM run JOIN wanted USING (id)
    )
    SELECT asker{{told}} FROM run JOIN wanted USING (id)"""

# By id: many indexes hold the number, and a plan that was made for a small table may read all of one.
_LEASE = """WITH chosen AS ({choice})
    UPDATE runs SET fence = fence + 1, holder = ?, leased_until = clock() + ? FROM chosen
    WHERE runs.id = chosen.id AND runs.id = ANY(ARRAY(SELECT id FROM chosen))
    RETURNING chosen.*, fence"""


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
    record |= _fields(append.batch, _BATCH)
    return record | _fields(append.progress, _PROGRESS) if append.progress else record


def is_plain_creation(change: Change) -> bool:
    """Whether it only makes one run, which needs no slot."""
    if change.append or len(change.create) != 1 or _has_more(change):
        return False
    return change.create[0].row.concurrency is None


def creating_all(runs: Sequence[NewRun]) -> Statement:
    """A row is the place among them of one that was made. The workers are told of any that is for them."""
    by_id = {each.row.id: _new_record(each) | {"asker": place} for place, each in enumerate(runs)}
    told = "" if all(each.holder for each in runs) else f", {NOTIFY}"
    return _CREATE_ALL.format(told=told), [json.dumps(list(by_id.values()), ensure_ascii=False)]


def _new_record(new: NewRun) -> dict[str, object]:
    record = _fields(new.row, _GIVEN) | _fields(new.row.progress, _PROGRESS) | _fields(new.batch, _BATCH)
    return record | {"holder": new.holder.id, "seconds": new.holder.seconds} if new.holder else record


def _fields(value: object, names: Sequence[str]) -> dict[str, object]:
    return {name: field for name in names if (field := getattr(value, name)) is not None}


def leasing(holder: Holder, choice: Statement) -> Statement:
    """A row is what `choice` selected, and the run's new fence."""
    return _LEASE.format(choice=choice[0]), (*choice[1], holder.id, holder.seconds)
