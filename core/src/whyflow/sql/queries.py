"""The SQL that finds runs, and the rows that it gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeAlias, get_args

from whyflow import structs
from whyflow.contracts.store import Claim, Driver, Progress, RunQuery, RunRow
from whyflow.sql.schema import STRIDE

Row: TypeAlias = tuple[Any, ...]
Statement: TypeAlias = tuple[str, Sequence[object]]


class Session(Protocol):
    """A connection that runs the shared SQL.

    That is what SQLite and PostgreSQL both accept, and: `?` for a parameter, `= ANY(?)` for a parameter
    that is a list, and `clock()` for the store's time in seconds.
    """

    def rows(self, sql: str, *values: object) -> list[Row]: ...

    def write(self, sql: str, *values: object) -> int:
        """Returns how many rows changed."""


MAY_BE_DUE = "ended_at IS NULL AND status <> 'held'"

LENGTH = f"""(
    SELECT max(place) FROM journal WHERE place >= number * {STRIDE} AND place < (number + 1) * {STRIDE}
) - number * {STRIDE} + 1"""

COLUMNS = f"""status, summary, needs_person, wake_at, ended_at, urgent_at,
    id, workflow, version, mode, trigger, tree, driver, created_at,
    project, parent, key, concurrency, queue, needs, parallel, number, changed_at, {LENGTH}, slot, fence,
    holder, leased_until > clock()"""


def run_row(row: Row) -> RunRow:
    """The run that `COLUMNS` selected."""
    status, summary, needs_person, *times = row[:6]
    progress = Progress(status, summary, bool(needs_person), *times)
    fields: Row = (*row[6:14], progress, *row[14:-1], bool(row[-1]))
    return RunRow(*fields)


@structs.frozen
class Where:
    """A condition and its parameters."""

    sql: str
    values: Sequence[object] = ()

    def __and__(self, other: Where) -> Where:
        return Where(f"{self.sql} AND {other.sql}", [*self.values, *other.values])


def matching(query: RunQuery) -> Where:
    """The condition on the table `runs` that a query stands for."""
    where = Where("TRUE")
    for term in _terms(query):
        where &= term
    return where


@structs.frozen
class Claimable:
    """One part of the runs that a claim may take.

    `kinds` selects the different `needs` among them. `runs` selects those with one of these, best first:
    the needs and a limit are the last parameters to add.
    """

    kinds: Statement
    runs: Statement


def claimable(claim: Claim, runs_through: Callable[[str], str]) -> list[Claimable]:
    """There are several parts so that each has an index, however many runs are waiting."""
    named = claim.run is not None or claim.tree is not None

    def part(where: Where, index: str, order: str = "coalesce(wake_at, 0)") -> Claimable:
        table = runs_through("runs_id" if named else index)
        runs = f"SELECT {order}, number, id, holder FROM {table} WHERE {where.sql} AND needs = ?"
        kinds = f"SELECT DISTINCT needs FROM {table} WHERE {where.sql}"
        return Claimable((kinds, where.values), (f"{runs} ORDER BY 1, 2 LIMIT ?", where.values))

    def due_for(driver: str) -> Claimable:
        found = part(due & Where("driver = ?", [driver]), "runs_due", "wake_at")
        sql, values = first_wakes(driver, runs_through)
        kinds = f"SELECT needs FROM ({sql}) AS wakes WHERE first <= ?", (*values, claim.due)
        return found if named else Claimable(kinds, found.runs)

    ids = None if claim.run is None else [claim.run]
    chosen = matching(RunQuery(ids=ids, tree=claim.tree, driver=claim.driver))
    over = "(leased_until <= clock() OR holder = ANY(?))" if claim.lapsed else "holder = ANY(?)"
    lapsed = Where(over, [list(claim.dead)])
    if claim.due is None:
        return [part(chosen & Where(f"(holder IS NULL OR {lapsed.sql})", lapsed.values), "runs_id")]
    chosen &= Where(MAY_BE_DUE)
    due = chosen & Where("holder IS NULL AND wake_at <= ?", [claim.due])
    drivers = [claim.driver] if claim.driver else get_args(Driver)
    lost = (
        [part(chosen & Where("holder IS NOT NULL") & lapsed, "runs_held")]
        if claim.lapsed or claim.dead
        else []
    )
    return [*map(due_for, drivers), *lost]


def first_wakes(driver: str, runs_through: Callable[[str], str]) -> Statement:
    """What selects each `needs` among the runs that wait for a time, and the `first` of their times.

    It hops through the index from one to the next, so runs that fit no worker slow nobody.
    """
    waiting = f"""FROM {runs_through("runs_due")}
        WHERE driver = ? AND wake_at IS NOT NULL AND holder IS NULL AND {MAY_BE_DUE}"""
    sql = f"""WITH RECURSIVE kinds (kind) AS (
            SELECT (SELECT needs {waiting} ORDER BY needs LIMIT 1)
            UNION ALL
            SELECT (SELECT needs {waiting} AND needs > kind ORDER BY needs LIMIT 1)
            FROM kinds WHERE kind IS NOT NULL
        )
        SELECT kind AS needs, (SELECT wake_at {waiting} AND needs = kind ORDER BY wake_at LIMIT 1) AS first
        FROM kinds WHERE kind IS NOT NULL"""
    return sql, [driver] * 3


def fits(needs: str, has: frozenset[str] | None) -> bool:
    return has is None or has.issuperset(needs.split())


_COMPARISONS = {
    "not_trigger": "trigger <> ?",
    "workflow": "workflow = ?",
    "key": "key = ?",
    "mode": "mode = ?",
    "parent": "parent = ?",
    "driver": "driver = ?",
    "slot": "slot = ?",
    "queue": "queue = ?",
    "created_since": "created_at >= ?",
    "ended_before": "ended_at < ?",
    "changed_since": "changed_at >= ?",
    "before": "number < ?",
    "after": "number > ?",
    "urgent": """id IN (
        SELECT id FROM runs WHERE urgent_at <= ? UNION ALL SELECT run FROM signals WHERE data IS NOT NULL
    )""",
}
_CHOICES = {"ids": "id", "projects": "project", "statuses": "status", "triggers": "trigger"}
_LAST_CHARACTER = "\U0010ffff"

# Most runs are their own tree, so the index holds descendants only.
_TREE = "tree = ? AND id IN (SELECT id FROM runs WHERE tree = ? AND tree <> id UNION ALL SELECT ?)"


def _terms(query: RunQuery) -> Iterator[Where]:
    for field, sql in _COMPARISONS.items():
        if (value := getattr(query, field)) is not None:
            yield Where(sql, [value])
    for field, column in _CHOICES.items():
        if (values := getattr(query, field)) is not None:
            yield _among(column, values)
    if query.prefix:
        yield Where("id >= ? AND id < ?", [query.prefix, query.prefix + _LAST_CHARACTER])
    if query.tree is not None:
        yield Where(_TREE, [query.tree] * 3)
    # A partial index is used only where its condition stands in the statement as it is.
    if query.mode not in (None, "live"):
        yield Where("mode <> 'live'")
    if query.needs_person is not None:
        yield Where("needs_person" if query.needs_person else "NOT needs_person")
    if query.ended is not None:
        yield Where("ended_at IS NOT NULL" if query.ended else "ended_at IS NULL")


def _among(column: str, values: Sequence[str]) -> Where:
    # Plain equality lets an index give the order too.
    if len(values) == 1:
        return Where(f"{column} = ?", values)
    return Where(f"{column} = ANY(?)", [list(values)])
