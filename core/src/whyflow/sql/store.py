"""The base of SQL stores: everything but connecting, locking and waking."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeVar

from whyflow.contracts.store import (
    Append,
    Batch,
    Change,
    Claim,
    Claimed,
    Holder,
    Put,
    RunQuery,
    RunRow,
    Signal,
)
from whyflow.sql import changes
from whyflow.sql.queries import (
    COLUMNS,
    Row,
    Session,
    Statement,
    Where,
    claimable,
    first_wakes,
    fits,
    matching,
    run_row,
)
from whyflow.sql.schema import STRIDE

T = TypeVar("T")

_NO_LIMIT = 2**62
_GROUPS = {"status": "status", "workflow": "workflow", "mode": "mode"}
_PLACES = f"place >= number * {STRIDE} + ? AND place < number * {STRIDE} + ?"


class SqlStore(ABC):
    """Most of a `Store`. A subclass adds the abstract methods, `location`, `watch`, `now` and `close`."""

    @abstractmethod
    def read(self, sql: str, *values: object) -> list[Row]:
        """Run one query, in the SQL of `Session`. A database that doesn't exist gives no rows."""

    @abstractmethod
    def transact(self, work: Callable[[Session], T]) -> T:
        """Do work in one durable transaction, making the database if need be. `work` may be repeated."""

    @abstractmethod
    def append_batch(self, append: Append, batch: Batch) -> bool:
        """The commonest commit, a batch and nothing else, in one statement. False if it is refused."""

    def apply(self, session: Session, change: Change) -> None:
        """Write a change. A database with concurrent writers takes its locks before calling this."""
        changes.apply(session, change)

    def _delete(self, session: Session, runs: list[str]) -> None:
        """Remove runs that are locked, with all that is theirs."""
        for (number,) in session.rows("SELECT number FROM runs WHERE id = ANY(?)", runs):
            first = number * STRIDE
            session.write("DELETE FROM journal WHERE place >= ? AND place < ?", first, first + STRIDE)
        session.write("DELETE FROM signals WHERE run = ANY(?)", runs)
        session.write("DELETE FROM records WHERE run = ANY(?)", runs)
        session.write("DELETE FROM runs WHERE id = ANY(?)", runs)

    def row_lock(self, *, wait: bool) -> str:
        """What ends a SELECT whose rows are about to be changed."""
        return ""

    def runs_through(self, index: str | None) -> str:
        """The table of runs, for a statement that this index serves best. A good planner needs no advice."""
        return "runs"

    def parts_through(self, index: str | None) -> list[str]:
        """The same in parts that are searched one by one, each as a table and the start of a WHERE clause."""
        return [f"{self.runs_through(index)} WHERE TRUE"]

    def index_for(self, query: RunQuery, *, all_of_them: bool) -> str | None:
        """The advice for `runs_through` on finding all of a query's runs, or only the newest."""
        return None

    def search(self, query: RunQuery, sql: str, *values: object) -> list[Row]:
        """`read`, for the statement that answers a query."""
        return self.read(sql, *values)

    def commit(self, change: Change) -> None:
        if (plain := only_batch(change)) is None:
            self.transact(lambda session: self.apply(session, change))
        elif not self.append_batch(*plain):
            raise changes.lease_lost(plain[0])

    def claim(self, claim: Claim) -> list[Claimed]:
        parts = claimable(claim, self.runs_through)
        kinds = (f"SELECT {n}, needs FROM ({part.kinds[0]}) AS part" for n, part in enumerate(parts))
        found = self.read(" UNION ALL ".join(kinds), *(value for part in parts for value in part.kinds[1]))
        # Whoever names a run must not be told that it is taken just because a signal is being written to it.
        lock = self.row_lock(wait=claim.run is not None or claim.tree is not None)
        choices = [
            (f"{parts[n].runs[0]} {lock}", (*parts[n].runs[1], needs, claim.limit))
            for n, needs in found
            if fits(needs, claim.has)
        ]
        return self.lease(claim, choices) if choices else []

    def lease(self, claim: Claim, choices: Sequence[Statement]) -> list[Claimed]:
        """Lease the best of the runs that these select, each as its rank, number, id and holder."""

        def work(session: Session) -> list[Claimed]:
            found = [row for sql, values in choices for row in session.rows(sql, *values)]
            lost = {run: holder is not None for _, _, run, holder in sorted(found)[: claim.limit]}
            session.write(
                "UPDATE runs SET fence = fence + 1, holder = ?, leased_until = clock() + ? WHERE id = ANY(?)",
                *(claim.holder.id, claim.holder.seconds, list(lost)),
            )
            return self.claimed(session.rows, lost)

        return self.transact(work)

    def claimed(self, read: Callable[..., list[Row]], lost: Mapping[str, bool]) -> list[Claimed]:
        """Read runs that have just been leased. `lost` says of each whether its holder before was."""
        found = {}
        for data, sealed, has_records, *columns in read(_CLAIMED, list(lost)):
            row = run_row(tuple(columns))
            journal = None if data is None else [Batch(data, sealed)]
            found[row.id] = Claimed(row, lost[row.id], journal, bool(has_records))
        return [found[run] for run in lost if run in found]

    def renew(self, holder: Holder, runs: Sequence[str]) -> list[str]:
        def extend(session: Session, held: list[str]) -> None:
            update = "UPDATE runs SET leased_until = clock() + ? WHERE id = ANY(?)"
            session.write(update, holder.seconds, held)

        held = set(self._change_runs(Where("id = ANY(?) AND holder = ?", [list(runs), holder.id]), extend))
        return [run for run in runs if run in held]

    def delete_runs(self, runs: Sequence[str], puts: Sequence[Put] = ()) -> int:
        def delete(session: Session, ended: list[str]) -> None:
            self._delete(session, ended)
            if ended and puts:
                self.apply(session, Change(puts=puts))

        return len(self._change_runs(Where("id = ANY(?) AND ended_at IS NOT NULL", [list(runs)]), delete))

    def _change_runs(self, where: Where, act: Callable[[Session, list[str]], None]) -> list[str]:
        """Lock the runs that match and act on them. Finding none costs no write, and makes no database."""
        select = f"SELECT id FROM {self.runs_through('runs_id')} WHERE {where.sql} ORDER BY id"

        def work(session: Session) -> list[str]:
            runs = [run for (run,) in session.rows(f"{select} {self.row_lock(wait=True)}", *where.values)]
            act(session, runs)
            return runs

        return self.transact(work) if self.read(f"{select} LIMIT 1", *where.values) else []

    def next_wake(self, has: frozenset[str] | None = None) -> float | None:
        sql, values = first_wakes("workers", self.runs_through)
        return min((first for needs, first in self.read(sql, *values) if fits(needs, has)), default=None)

    def journal(self, run: str, start: int = 0) -> list[Batch]:
        return self.journal_part(run, start, STRIDE)

    def journal_part(self, run: str, start: int, most: int) -> list[Batch]:
        sql = f"SELECT data, sealed FROM runs JOIN journal ON {_PLACES} WHERE id = ? ORDER BY place"
        return [Batch(*row) for row in self.read(sql, max(start, 0), min(max(start, 0) + most, STRIDE), run)]

    def signals(self, runs: Sequence[str]) -> list[Signal]:
        found = self.read(_SIGNALS_OF_ONE, runs[0]) if len(runs) == 1 else self.read(_SIGNALS, list(runs))
        return [Signal(run, key, Batch(data, sealed), bool(only)) for run, key, data, sealed, only in found]

    def runs(self, query: RunQuery, limit: int | None = None) -> list[RunRow]:
        where = matching(query)
        parts = self.parts_through(self.index_for(query, all_of_them=limit is None))
        # Choosing numbers first keeps the sort narrow, and measures only the journals of the chosen.
        newest, most = "ORDER BY number DESC LIMIT ?", _NO_LIMIT if limit is None else limit
        chosen = " UNION ALL ".join(
            f"SELECT * FROM (SELECT number FROM {part} AND {where.sql} {newest}) AS part" for part in parts
        )
        sql = f"SELECT {COLUMNS} FROM runs WHERE number IN ({chosen}) {newest}"
        found = self.search(query, sql, *[*where.values, most] * len(parts), most)
        return [run_row(row) for row in found]

    def count_runs(self, query: RunQuery, by: Literal["status", "workflow", "mode"]) -> dict[str, int]:
        where = matching(query)
        parts = self.parts_through(self.index_for(query, all_of_them=True))
        each = (f"SELECT {_GROUPS[by]}, count(*) FROM {part} AND {where.sql} GROUP BY 1" for part in parts)
        counts: dict[str, int] = {}
        for name, count in self.search(query, " UNION ALL ".join(each), *[*where.values] * len(parts)):
            counts[name] = counts.get(name, 0) + count
        return counts

    def record(self, kind: str, key: str) -> str | None:
        found = self.read("SELECT value FROM records WHERE kind = ? AND key = ?", kind, key)
        return found[0][0] if found else None

    def records(
        self, kind: str, *, past: str | None = None, descending: bool = False, limit: int | None = None
    ) -> list[tuple[str, str]]:
        where = Where("kind = ?", [kind])
        if past is not None:
            where &= Where("key < ?" if descending else "key > ?", [past])
        order = "DESC" if descending else "ASC"
        sql = f"SELECT key, value FROM records WHERE {where.sql} ORDER BY key {order} LIMIT ?"
        return self.read(sql, *where.values, _NO_LIMIT if limit is None else limit)


# With the journal of a run that is new.
_CLAIMED = f"""SELECT data, sealed, (SELECT TRUE FROM records WHERE run = runs.tree LIMIT 1), {COLUMNS}
    FROM runs LEFT JOIN journal ON place = number * {STRIDE}
        AND (SELECT TRUE FROM journal WHERE place = number * {STRIDE} + 1) IS NULL
    WHERE id = ANY(?)"""
_SIGNALS = """SELECT run, key, data, sealed, exclusive FROM signals
    WHERE run = ANY(?) AND data IS NOT NULL ORDER BY number"""
_SIGNALS_OF_ONE = _SIGNALS.replace("ANY(?)", "?")


def only_batch(change: Change) -> tuple[Append, Batch] | None:
    """The parts of a change that adds a batch and does nothing else."""
    append = change.append
    more = change.create or change.signals or change.puts or change.needs or change.hand_over is not None
    if more or not append or not append.batch or append.progress or append.seen or append.release:
        return None
    return append, append.batch
