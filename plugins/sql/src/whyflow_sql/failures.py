"""From a driver's errors to failures. No message holds the url, the params or a row's values."""

from __future__ import annotations

import sqlite3

import sqlalchemy as sa

import whyflow
from whyflow_sql.dialects import Dialect
from whyflow_sql.statements import params_invalid

_PACKAGES = {"psycopg": "'psycopg[binary]'", "psycopg2": "psycopg2-binary", "MySQLdb": "mysqlclient"}


def unusable_url(error: Exception) -> whyflow.Failure:
    if isinstance(error, ImportError | sa.exc.NoSuchModuleError):
        name = getattr(error, "name", None)
        fix = "Correct the start of the url, or install SQLAlchemy's dialect for that database."
        if name:
            fix = f"Run pip install {_PACKAGES.get(name, name)} where whyflow is installed."
        return whyflow.Failure("driver_missing", f"{error}.", sent=False, retry="never", fix=fix)
    fix = (
        "Write it like postgresql://USER@HOST:PORT/NAME. "
        "SQLite's has only a path: sqlite:///relative.db or sqlite:////absolute.db."
    )
    message = "The connection's url is not the address of a database."
    return whyflow.Failure("config_invalid", message, sent=False, retry="never", fix=fix)


def not_connected(error: sa.exc.DBAPIError, dialect: Dialect) -> whyflow.Failure:
    message = f"{dialect.destination}: {str(error.orig).strip()}"
    if dialect.trouble(error.orig) == "refused":
        fix = "Check the user, the password and the name of the database."
        return whyflow.Failure("database_refused", message, sent=False, retry="if_set", fix=fix)
    fix = "Check the host and the port, and that the server is up."
    return whyflow.Failure("database_unreachable", message, sent=False, fix=fix)


def in_transaction(
    error: BaseException, dialect: Dialect, written: str, ctx: whyflow.Context, *, reads: bool, undone: bool
) -> BaseException:
    """`written` is the text of the statements. `undone` says that the database has confirmed the rollback."""
    try:
        ctx.raise_if_stopped()
    except whyflow.Failure as stop:
        stop.retry = "if_set" if stop.retry == "yes" else stop.retry
        error = stop
    except BaseException:
        # The worker is leaving. Passing that on would leave in doubt a write that is known to be undone.
        message = "Its worker stopped, and the transaction was cut short."
        error = whyflow.Failure("database_busy", message, retry="free")
    failure = error if isinstance(error, whyflow.Failure) else _worded(error, dialect, written, ctx, reads)
    if failure is None:
        return error
    failure.sent = False if undone else None
    return failure


def _worded(
    error: BaseException, dialect: Dialect, written: str, ctx: whyflow.Context, reads: bool
) -> whyflow.Failure | None:
    cause = getattr(error, "orig", error)
    if isinstance(cause, UnicodeEncodeError):
        message = "A text holds a character that can't be sent, such as half of a surrogate pair."
        return params_invalid(message, "Mend the text where it comes from.")
    if isinstance(error, sqlite3.Error):  # From a check that went straight to the driver.
        error = sa.exc.DBAPIError(None, None, error)
    if not isinstance(error, sa.exc.DBAPIError):
        return None
    detail = whyflow.to_text(ctx.mask(dialect.worded(error, written).strip()))
    message, trouble = detail[:1000], dialect.trouble(cause)
    if error.connection_invalidated:
        fix = "Check that the server is up."
        return whyflow.Failure("database_unreachable", f"The connection was lost: {message}", fix=fix)
    if trouble == "busy":
        return whyflow.Failure("database_busy", message, fix="Retry once the other transaction has ended.")
    fix = "Mend the statement, or the values in params."
    if trouble == "read_only":
        fix = (
            "A query only reads. Write execute for a change."
            if reads
            else "Connect where writes are allowed."
        )
    return whyflow.Failure("sql_error", message, retry="if_set", fix=fix, detail=detail[:8000])
