"""The SQL that finds runs, and the rows that it gives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import attrs

from whyflow.contracts.store import Claim, Progress, RunQuery, RunRow
from whyflow.store.schema import STRIDE

Row: TypeAlias = tuple[Any, ...]


class Session(Protocol):
    """A connection that runs the shared SQL.

    That is what SQLite and PostgreSQL both accept, and: `?` for a parameter, `= ANY(?)` for a parameter
    that is a list, and `clock()` for the store's time in seconds.
    """

    def rows(self, sql: str, *values: object) -> list[Row]: ...

    def write(self, sql: str, *values: object) -> int:
        """Returns how many rows changed."""


LENGTH = f"""(
    SELECT max(place) FROM journal WHERE place >= number * {STRIDE} AND place < (number + 1) * {STRIDE}
) - number * {STRIDE} + 1"""

COLUMNS = f"""status, summary, needs_person, wake_at, ended_at,
    id, workflow, version, mode, trigger, tree, driver, created_at,
    project, parent, key, concurrency, number, changed_at, {LENGTH}, slot, fence, holder,
    leased_until > clock()"""


def run_row(row: Row) -> RunRow:
    """The run that `COLUMNS` selected."""
    status, summary, needs_person, wake_at, ended_at = row[:5]
    progress = Progress(status, summary, bool(needs_person), wake_at, ended_at)
    fields = (*row[5:13], progress, *row[13:-1], bool(row[-1]))
    return RunRow(*fields)


@attrs.frozen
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


def claimable(claim: Claim) -> list[Where]:
    """The runs that a claim may take, as conditions that each have an index: released, then abandoned."""
    ended = None if claim.due is None else False
    ids = None if claim.run is None else [claim.run]
    chosen = matching(RunQuery(ids=ids, tree=claim.tree, driver=claim.driver, ended=ended))
    released = chosen & Where("holder IS NULL")
    if claim.due is not None:
        released &= Where("wake_at <= ?", [claim.due])
    lost = Where("holder IS NOT NULL AND (leased_until <= clock() OR holder = ANY(?))", [list(claim.dead)])
    return [released, chosen & lost]


_COMPARISONS = {
    "workflow": "workflow = ?",
    "key": "key = ?",
    "mode": "mode = ?",
    "parent": "parent = ?",
    "driver": "driver = ?",
    "slot": "slot = ?",
    "created_since": "created_at >= ?",
    "ended_before": "ended_at < ?",
    "changed_since": "changed_at >= ?",
    "before": "number < ?",
    "after": "number > ?",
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
