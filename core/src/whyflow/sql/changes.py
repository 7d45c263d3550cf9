"""The statements that apply a change, inside a transaction that has the rows to itself."""

from __future__ import annotations

from typing import TypeAlias

from whyflow.contracts.store import (
    ADMITTED,
    Append,
    Batch,
    Change,
    Conflict,
    LeaseLost,
    NewRun,
    Put,
    RunQuery,
    RunRow,
    Signal,
)
from whyflow.sql.queries import LENGTH, Row, Session, Statement, matching
from whyflow.sql.schema import STRIDE

# A workflow, and one of its queues.
_Queue: TypeAlias = tuple[str, str]

_UNSEEN = "EXISTS (SELECT 1 FROM signals WHERE run = runs.id AND data IS NOT NULL)"


def apply(session: Session, change: Change) -> bool:
    """Write a change, and say whether it may have sent a signal. The caller rolls back if this raises."""
    queues = set()
    if change.append:
        queues.add(_append(session, change.append))
    for new in change.create:
        queues.add(_create(session, new))
    for signal in change.signals:
        _signal(session, signal)
    for run, needs in (change.needs or {}).items():
        session.write("UPDATE runs SET needs = ? WHERE id = ?", needs, run)
    # Transactions that lock records in one order can't deadlock over them.
    for put in sorted(change.puts, key=lambda put: (put.kind, put.key)):
        _put(session, put)
    if change.hand_over is not None:
        tree = matching(RunQuery(tree=change.hand_over))
        session.write(f"UPDATE runs SET driver = 'workers' WHERE {tree.sql}", *tree.values)
    moving = sorted(queue for queue in queues if queue is not None)
    for queue in moving:
        _admit(session, queue)
    for workflow in dict(moving):
        _admit_paced(session, workflow)
    return bool(change.signals or moving)


def lease_lost(append: Append) -> LeaseLost:
    return LeaseLost(f"The lease on run {append.run} has ended, or its journal has moved on.")


def _append(session: Session, append: Append) -> _Queue | None:
    """Returns the queue that may move, if the run left it or gave up a slot."""
    found = session.rows(
        f"""SELECT number, workflow, queue, slot FROM runs
        WHERE id = ? AND fence = ? AND leased_until > clock() AND {LENGTH} = ?""",
        *(append.run, append.fence, append.length),
    )
    if not found:
        raise lease_lost(append)
    number, workflow, queue, slot = found[0]
    if batch := append.batch:
        place = number * STRIDE + append.length
        session.write("INSERT INTO journal VALUES (?, ?, ?)", place, batch.data, batch.sealed)
    if append.seen:
        erase = "UPDATE signals SET data = NULL, sealed = NULL WHERE run = ? AND key = ANY(?)"
        session.write(erase, append.run, list(append.seen))
    _update_row(session, append, number)
    return (workflow, queue) if slot and append.progress and append.progress.ended_at is not None else None


def _update_row(session: Session, append: Append, number: int) -> None:
    sets: list[str] = []
    values: list[object] = []
    if progress := append.progress:
        sets.append("status = ?, summary = ?, needs_person = ?, ended_at = ?, changed_at = clock()")
        values += progress.status, progress.summary, progress.needs_person, progress.ended_at
        sets.append(f"timer = ?, wake_at = CASE WHEN {_UNSEEN} THEN 0 ELSE CAST(? AS DOUBLE PRECISION) END")
        values += progress.wake_at, progress.wake_at
        sets.append("urgent_at = ?")
        values.append(progress.urgent_at)
        if progress.ended_at is not None:
            sets.append("slot = NULL")
    elif append.seen:
        sets.append(f"wake_at = CASE WHEN {_UNSEEN} THEN 0 ELSE timer END")
    if append.release:
        sets.append("holder = NULL, leased_until = NULL")
    if sets:
        session.write(f"UPDATE runs SET {', '.join(sets)} WHERE number = ?", *values, number)


def inserting(new: NewRun) -> Statement:
    """What adds a run's row, unless its id or its key is taken."""
    row, progress, holder = new.row, new.row.progress, new.holder
    sql = """INSERT INTO runs (
            id, workflow, version, mode, trigger, tree, driver, created_at, project, parent, key, concurrency,
            queue, parallel, needs, status, summary, needs_person, urgent_at, timer, wake_at, ended_at, slot,
            fence, holder, leased_until, changed_at
        ) VALUES (
            ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, clock() + ?, clock()
        ) ON CONFLICT DO NOTHING"""
    return sql, (
        *(row.id, row.workflow, row.version, row.mode, row.trigger, row.tree, row.driver, row.created_at),
        *(row.project, row.parent, row.key, row.concurrency, row.queue, row.parallel, row.needs),
        *(progress.status, progress.summary, progress.needs_person, progress.urgent_at),
        *(progress.wake_at, progress.wake_at, progress.ended_at, "queued" if _queues(row) else None),
        *((1, holder.id, holder.seconds) if holder else (0, None, None)),
    )


def _queues(row: RunRow) -> bool:
    return row.concurrency is not None and row.progress.ended_at is None


def _create(session: Session, new: NewRun) -> _Queue | None:
    """Returns the queue that the run joined, if it needs a slot."""
    row, (sql, values) = new.row, inserting(new)
    if not session.write(sql, *values):
        raise Conflict(f"There is already a run with the id or the key of run {row.id}.")
    first = f"INSERT INTO journal SELECT number * {STRIDE}, ?, ? FROM runs WHERE id = ?"
    session.write(first, new.batch.data, new.batch.sealed, row.id)
    return (row.workflow, row.queue) if _queues(row) else None


def _signal(session: Session, signal: Signal) -> None:
    accepted = session.write(
        """INSERT INTO signals (run, key, exclusive, data, sealed) SELECT id, ?, ?, ?, ? FROM runs
        WHERE id = ? ON CONFLICT DO NOTHING""",
        *(signal.key, signal.exclusive, signal.batch.data, signal.batch.sealed, signal.run),
    )
    if accepted:
        session.write("UPDATE runs SET wake_at = 0 WHERE id = ?", signal.run)
    elif signal.exclusive and session.rows("SELECT 1 FROM runs WHERE id = ?", signal.run):
        raise Conflict(f"Run {signal.run} has already had the signal {signal.key}.")


def _put(session: Session, put: Put) -> None:
    if not _try_put(session, put):
        raise Conflict(f"The {put.kind} record {put.key} is not as expected.")


def _try_put(session: Session, put: Put) -> bool:
    this, key = "kind = ? AND key = ?", (put.kind, put.key)
    if put.if_value is not None:
        if put.if_absent:
            return False
        if put.value is None:
            return bool(session.write(f"DELETE FROM records WHERE {this} AND value = ?", *key, put.if_value))
        update = f"UPDATE records SET run = ?, value = ? WHERE {this} AND value = ?"
        return bool(session.write(update, put.run, put.value, *key, put.if_value))
    if put.value is None:
        return not (session.write(f"DELETE FROM records WHERE {this}", *key) and put.if_absent)
    otherwise = "NOTHING" if put.if_absent else "UPDATE SET run = excluded.run, value = excluded.value"
    insert = f"INSERT INTO records VALUES (?, ?, ?, ?) ON CONFLICT (kind, key) DO {otherwise}"
    return bool(session.write(insert, *key, put.run, put.value))


def next_in_line(session: Session, workflow: str, queue: str) -> list[str]:
    """The runs that are first to get a slot when this queue moves."""
    return [head[0] for head in (_head(session, workflow, queue), _paced_head(session, workflow)) if head]


def _head(session: Session, workflow: str, queue: str) -> Row | None:
    first = """SELECT id, concurrency FROM runs
        WHERE slot = 'queued' AND workflow = ? AND queue = ? AND parallel IS NULL ORDER BY number LIMIT 1"""
    return next(iter(session.rows(first, workflow, queue)), None)


def _paced_head(session: Session, workflow: str) -> Row | None:
    first = """SELECT id, concurrency, queue, parallel FROM runs
        WHERE slot = 'queued' AND workflow = ? AND parallel IS NOT NULL ORDER BY number LIMIT 1"""
    return next(iter(session.rows(first, workflow)), None)


def _has_room(session: Session, queue: _Queue, limit: int) -> bool:
    held = "SELECT count(*) FROM runs WHERE slot = 'held' AND workflow = ? AND queue = ?"
    return bool(session.rows(held, *queue)[0][0] < limit)


def _admit(session: Session, queue: _Queue) -> None:
    """Give free slots to the head of the queue. Nobody passes a run that has to wait."""
    while (head := _head(session, *queue)) and _has_room(session, queue, head[1]):
        _give_slot(session, head[0])


def _admit_paced(session: Session, workflow: str) -> None:
    """Give the slots that no other run wants to those with `parallel`, in one order over all the queues."""
    held = "SELECT count(*) FROM runs WHERE slot = 'held' AND workflow = ? AND parallel IS NOT NULL"
    while head := _paced_head(session, workflow):
        run, limit, queue, parallel = head
        if session.rows(held, workflow)[0][0] >= parallel or not _has_room(session, (workflow, queue), limit):
            return
        _give_slot(session, run)


def _give_slot(session: Session, run: str) -> None:
    session.write("UPDATE runs SET slot = 'held' WHERE id = ?", run)
    _signal(session, Signal(run, ADMITTED, Batch("")))
