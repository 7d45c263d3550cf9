"""The commits that every run makes, each as one statement and so one round trip.

A statement that gives no row has written nothing, and leaves its change to the general transaction. Its row
says whether the run is quiet: it had no unseen signal, and waits for no slot, which would bring one.
"""

from __future__ import annotations

from whyflow.storage import STRIDE, Append, Batch, Change, NewRun, Progress, Statement, inserting

_QUIET = """slot IS DISTINCT FROM 'queued'
    AND NOT EXISTS (SELECT FROM signals WHERE run = runs.id AND data IS NOT NULL)"""
_LEASED = f"""id = ? AND fence = ? AND leased_until > clock()
    AND EXISTS (SELECT FROM journal WHERE place = number * {STRIDE} + ? - 1)"""
_ADDED = f"""added AS (
    INSERT INTO journal SELECT number * {STRIDE} + ?, ?, ? FROM run ON CONFLICT DO NOTHING RETURNING place
)"""

# The row lock makes a claim and an append take turns. Whichever comes second sees what the first did.
_APPEND = f"""WITH run AS (SELECT number, {_QUIET} AS quiet FROM runs WHERE {_LEASED} FOR SHARE), {_ADDED}
    SELECT quiet FROM run, added"""

# A signal that commits while this waits for the row is not in its snapshot. It does give the row another
# xmin, so that this declines rather than overwrite the signal's wake-up.
_PROGRESS = f"""WITH run AS (
        SELECT number FROM runs WHERE {_LEASED} AND concurrency IS NULL AND {_QUIET}
        AND xmin = (SELECT xmin FROM runs WHERE id = ?) FOR UPDATE
    ), {_ADDED}
    UPDATE runs SET status = ?, summary = ?, needs_person = ?, ended_at = ?, timer = ?, wake_at = ?,
        urgent_at = ?, changed_at = clock()"""
_OF_ADDED = "FROM run, added WHERE runs.number = run.number RETURNING TRUE"
_KEEPING = f"{_PROGRESS} {_OF_ADDED}"
_RELEASING = f"{_PROGRESS}, holder = NULL, leased_until = NULL {_OF_ADDED}"


def appending(append: Append, batch: Batch) -> Statement:
    return _APPEND, (append.run, append.fence, append.length, append.length, batch.data, batch.sealed)


def shortcut(change: Change) -> tuple[str, Statement] | None:
    """The run and the statement, for a change of one run's row and journal that gives nobody else work."""
    if change.signals or change.puts or change.needs or change.hand_over is not None:
        return None
    append = change.append
    if append is None and len(change.create) == 1:
        [new] = change.create
        return (new.row.id, _creating(new)) if new.holder and new.row.concurrency is None else None
    if append is None or change.create or append.seen or not append.batch or not append.progress:
        return None
    wakes_others = append.release and append.progress.wake_at is not None
    return None if wakes_others else (append.run, _progressing(append, append.batch, append.progress))


def _creating(new: NewRun) -> Statement:
    row, values = inserting(new)
    first = f"INSERT INTO journal SELECT number * {STRIDE}, ?, ? FROM run RETURNING TRUE"
    return f"WITH run AS ({row} RETURNING number) {first}", (*values, new.batch.data, new.batch.sealed)


def _progressing(append: Append, batch: Batch, progress: Progress) -> Statement:
    return _RELEASING if append.release else _KEEPING, (
        *(append.run, append.fence, append.length, append.run),
        *(append.length, batch.data, batch.sealed),
        *(progress.status, progress.summary, progress.needs_person, progress.ended_at),
        *(progress.wake_at, progress.wake_at, progress.urgent_at),
    )
