"""Long numbers on SQLite: digits for a column of text, a float elsewhere, and no rounding stored unasked."""

from __future__ import annotations

import contextlib
import re
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import whyflow
from whyflow_sql import places
from whyflow_sql.statements import Statement, params_invalid

# A trigger may write to any table. A virtual table has no root page, and takes no trigger.
_COLUMNS = """
    WITH everything AS (SELECT 'main' AS db, * FROM sqlite_master
        UNION ALL SELECT 'temp', * FROM sqlite_temp_master),
    named AS (SELECT * FROM everything WHERE lower(tbl_name) IN (SELECT value FROM json_each(?)))
    SELECT t.db, t.name, c.name, c.cid, upper(c.type), t.rootpage > 0, t.name IN (SELECT name FROM named)
    FROM everything t, pragma_table_info(t.name, t.db) c
    WHERE t.type IN ('table', 'view') AND (t.name IN (SELECT name FROM named)
        OR t.rootpage AND EXISTS (SELECT 1 FROM named WHERE type = 'trigger'))
    AND t.name NOT LIKE 'sqlite!_%' ESCAPE '!'
"""


class _Column(NamedTuple):
    schema: str
    table: str
    name: str
    place: int
    type: str
    takes_triggers: bool
    is_named: bool

    @property
    def is_text(self) -> bool:
        return "INT" not in self.type and re.search("CHAR|CLOB|TEXT", self.type) is not None

    @property
    def converts(self) -> bool:
        """Whether text that meets it is taken as the column's own type."""
        return self.type not in ("", "ANY") and "BLOB" not in self.type

    @property
    def is_real(self) -> bool:
        return "INT" not in self.type and re.search("REAL|FLOA|DOUB", self.type) is not None


def is_too_long(value: whyflow.Json) -> bool:
    """Whether it is a number that neither of SQLite's types for numbers can hold."""
    if isinstance(value, float):
        return whyflow.decimal_of(value) != whyflow.decimal_of(float(value))
    return isinstance(value, int) and not -(2**63) <= value < 2**63


def holds_too_long(value: whyflow.Json) -> bool:
    if isinstance(value, list | dict):
        return any(map(holds_too_long, value.values() if isinstance(value, dict) else value))
    return is_too_long(value)


def _is_long(value: whyflow.Json) -> bool:
    """Even a float loses digits as text, since SQLite writes only 15."""
    return is_too_long(value) or (isinstance(value, float) and float(f"{float(value):.15g}") != float(value))


@contextlib.contextmanager
def keeping_digits(
    driver: sqlite3.Connection, statement: Statement, sets: list[whyflow.Json], *, reads: bool
) -> Iterator[tuple[Statement, list[whyflow.Json]]]:
    """What to run instead. One `:name` may be text in one place, and a number in another."""
    long = {name: [each[name] for each in sets if _is_long(each[name])] for name in statement.names}
    spots = {at: name for at, name in statement.values() if long[name]}
    if not spots:
        yield statement, sets
        return
    names = whyflow.json_text([*map(statement.name_at, range(len(statement.words)))])
    columns = [_Column(*row) for row in driver.execute(_COLUMNS, [names])]
    as_text, rounded = {}, set()
    for at, name in spots.items():
        met = _columns_at(statement, at, columns)
        meets_text = any(each.is_text for each in met)
        if places.asks_for_text(statement, at) or (meets_text and all(each.converts for each in met)):
            as_text[at] = name
        if not reads and not (at in as_text and all(each.is_text for each in met)):
            is_followed = any(each.takes_triggers for each in met)  # A view passes it on.
            rounded |= _rounded(driver, long[name], may_become_text=meets_text or not is_followed)
    renamed = {at: f"whyflow_digits_{name}" for at, name in as_text.items()}
    sets = [given | {renamed[at]: _digits(given[name]) for at, name in as_text.items()} for given in sets]
    watched = [each for each in columns if rounded and each.takes_triggers and not each.is_real]
    with _refusing_to_store(driver, watched, rounded):
        yield statement.renamed(renamed), sets


def _digits(value: whyflow.Json) -> whyflow.Json:
    return whyflow.to_text(value) if _is_long(value) else value


def _columns_at(statement: Statement, at: int, columns: list[_Column]) -> list[_Column]:
    """Those that the value may meet directly. There are several if tables share a column's name."""
    if target := places.inserted_into(statement, at):
        table, column = target
        return [c for c in columns if c.table.lower() == table and column in (c.name.lower(), c.place)]
    name = places.equated_with(statement, at)
    return [each for each in columns if each.is_named and each.name.lower() == name]


def _rounded(
    driver: sqlite3.Connection, numbers: list[whyflow.Json], *, may_become_text: bool
) -> set[float | str]:
    """What a column would hold of them, where that is less than was given."""
    found: set[float | str] = set()
    for each in numbers:
        nearest = float(digits := whyflow.to_text(each))
        read, written = driver.execute(
            "SELECT CAST(? AS REAL), CAST(? AS TEXT)", [digits, nearest]
        ).fetchone()
        found |= {nearest, read} if is_too_long(each) else set()
        found |= {written} if may_become_text else set()
    return found - set(map(whyflow.to_text, numbers))


@contextlib.contextmanager
def _refusing_to_store(
    driver: sqlite3.Connection, columns: list[_Column], rounded: set[float | str]
) -> Iterator[None]:
    """Only SQLite knows every column that a value ends up in, so temporary triggers report what is stored."""
    spoilt: set[int] = set()
    driver.create_function(
        "whyflow_stored", 2, lambda at, value: spoilt.add(at) if value in rounded else None
    )
    for at, column in enumerate(columns):
        table, name = f"{column.schema}.{_quoted(column.table)}", _quoted(column.name)
        report = f"ON {table} BEGIN SELECT whyflow_stored({at}, NEW.{name}); END"
        driver.execute(f"CREATE TEMP TRIGGER whyflow_insert_{at} AFTER INSERT {report}")
        driver.execute(f"CREATE TEMP TRIGGER whyflow_update_{at} AFTER UPDATE OF {name} {report}")
    yield
    if spoilt:
        raise _would_round(columns[min(spoilt)])
    for at in range(len(columns)):
        driver.execute(f"DROP TRIGGER whyflow_insert_{at}")
        driver.execute(f"DROP TRIGGER whyflow_update_{at}")


def _would_round(column: _Column) -> whyflow.Failure:
    fix = "Round it first. Or make the column TEXT to keep every digit, or REAL to allow rounding."
    return params_invalid(
        f"A number has more digits than SQLite would keep in {column.table}.{column.name}.",
        "Write CAST(:name AS TEXT) there to keep every digit." if column.is_text else fix,
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
