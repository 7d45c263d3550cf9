"""Noticing that SQLite has rounded a number, in a column whose type promises to keep it."""

from __future__ import annotations

import contextlib
import re
import sqlite3
from collections.abc import Iterator

from whyflow_sql.statements import params_invalid

# By SQLite's rules of affinity, a column with such a type, or with none, keeps text or is meant for floats.
_NOT_EXACT = re.compile("CHAR|CLOB|TEXT|BLOB|REAL|FLOA|DOUB|^$")
# A virtual table has no root page, and takes no trigger.
_COLUMNS = """SELECT t.name, c.name, upper(c.type) FROM sqlite_master t, pragma_table_info(t.name) c
    WHERE t.type = 'table' AND t.rootpage AND instr(lower(?), lower(t.name))"""


@contextlib.contextmanager
def refusing_to_round(driver: sqlite3.Connection, statement: str, numbers: set[str]) -> Iterator[None]:
    """Fail if the block stores one of the numbers, which are too long for SQLite, in such a column.

    Only SQLite knows which column a parameter ends up in, so temporary triggers report what is stored.
    """
    rounded = {driver.execute("SELECT CAST(? AS REAL)", [each]).fetchone()[0] for each in numbers}
    columns = driver.execute(_COLUMNS, [statement]).fetchall()
    exact = [(table, name) for table, name, type in columns if "INT" in type or not _NOT_EXACT.search(type)]
    spoilt: set[int] = set()
    driver.create_function(
        "whyflow_stored", 2, lambda at, value: spoilt.add(at) if value in rounded else None
    )
    for at, (table, column) in enumerate(exact):
        report = f"ON main.{_quoted(table)} BEGIN SELECT whyflow_stored({at}, NEW.{_quoted(column)}); END"
        driver.execute(f"CREATE TEMP TRIGGER whyflow_insert_{at} AFTER INSERT {report}")
        driver.execute(f"CREATE TEMP TRIGGER whyflow_update_{at} AFTER UPDATE OF {_quoted(column)} {report}")
    yield
    if spoilt:
        raise params_invalid(
            f"A number has more digits than SQLite keeps in {'.'.join(exact[min(spoilt)])}.",
            "Round it first. Or make the column TEXT to keep every digit, or REAL to allow rounding.",
        )
    for at in range(len(exact)):
        driver.execute(f"DROP TRIGGER whyflow_insert_{at}")
        driver.execute(f"DROP TRIGGER whyflow_update_{at}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
