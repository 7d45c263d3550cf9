"""SQLite's pragmas, some of which do nothing in a transaction and don't say so."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator

import whyflow
from whyflow_sql.statements import Statement, invalid

_NOT_IN_A_TRANSACTION = {"auto_vacuum", "encoding", "journal_mode", "page_size", "synchronous"}
_SWITCH = dict.fromkeys(("on", "1", "true", "yes"), True) | dict.fromkeys(("off", "0", "false", "no"), False)
_BROKEN = "SELECT count(*) FROM pragma_foreign_key_check"


def check_pragmas(statements: list[Statement]) -> None:
    """Refuse those that would not take effect where they stand."""
    for name, value in map(_pragma, statements):
        if value and name in _NOT_IN_A_TRANSACTION:
            message = f"PRAGMA {name} can't be set in a transaction, and each step is one."
            raise invalid(message, "Leave it out, or set it with sqlite3 in a script.")
    enforces_keys(statements)


def enforces_keys(statements: list[Statement]) -> bool:
    """Whether foreign keys are on. It is set before the transaction, and so holds for all of its work."""
    is_on, at_work = True, set()
    for name, value in map(_pragma, statements):
        if not name:
            at_work.add(is_on)
        elif name == "foreign_keys" and value:
            if value not in _SWITCH:
                raise invalid("PRAGMA foreign_keys is either ON or OFF.", "Write one of those.")
            is_on = _SWITCH[value]
    if len(at_work) > 1 or not (is_on or False in at_work):
        message = "PRAGMA foreign_keys holds for all the statements of one step, and for no other step."
        raise invalid(message, "Put it first, in an execute with only the statements that need it.")
    return False not in at_work


def refuse_unknown(driver: sqlite3.Connection, statements: list[Statement]) -> None:
    """SQLite passes over a misspelt one."""
    if names := [name for name, _ in map(_pragma, statements) if name]:
        known = [name for (name,) in driver.execute("PRAGMA pragma_list")]
        if known and (unknown := [name for name in names if name not in known]):
            fix = whyflow.suggestion(unknown[0], known) or "Leave it out."
            raise invalid(f"SQLite has no PRAGMA {unknown[0]}.", fix)


@contextlib.contextmanager
def keeping_references(driver: sqlite3.Connection) -> Iterator[None]:
    """Fail if the block, run with foreign keys off, leaves more rows without a parent than it found."""
    before = 0
    # The check fails on a faulty definition, which the block may be about to mend.
    with contextlib.suppress(sqlite3.OperationalError):
        before = driver.execute(_BROKEN).fetchone()[0]
    yield
    if (more := driver.execute(_BROKEN).fetchone()[0] - before) > 0:
        message = f"FOREIGN KEY constraint failed. References that the step would break: {more}."
        fix = "Keep the rows that others refer to, or delete those others too."
        raise whyflow.Failure("sql_error", message, retry="if_set", fix=fix)


def _pragma(statement: Statement) -> tuple[str, str]:
    """Its name and the value that it is given. Each is empty if there is none."""
    if statement.verb != "pragma":
        return "", ""
    words = [statement.name_at(at) for at in range(1, len(statement.words))]
    name, *rest = (words[2:] if words[1:2] == ["."] else words) or [""]
    return name, "".join(word for word in rest if word not in ("=", "(", ")"))
