"""What differs between databases, for all but PostgreSQL."""

from __future__ import annotations

import contextlib
import sqlite3
from pathlib import Path
from typing import Any, Literal, TypeAlias

import sqlalchemy as sa

import whyflow
from whyflow_sql import binary, pragmas, rounding, wording
from whyflow_sql.confinement import confine_sqlite
from whyflow_sql.statements import Statement, params_invalid

Trouble: TypeAlias = Literal["busy", "read_only", "refused"] | None

_CHANGES_ROWS = {"insert", "update", "delete", "merge", "replace", "select", "with"}
_READS_JSON = {"json_each", "json_tree", "json_extract"}


class Dialect:
    """Any database that SQLAlchemy has a driver for. `quoting` is the dialect for `statements.parse`."""

    quoting = ""

    def __init__(self, url: sa.URL, account: whyflow.Account | None = None) -> None:
        self.url, self.account = url, account

    @property
    def destination(self) -> str:
        url = self.url
        # PostgreSQL's drivers also take the place from the query, as for a socket.
        host, port = url.host or url.query.get("host", ""), url.port or url.query.get("port")
        return f"{url.get_backend_name()}://{host}{f':{port}' if port else ''}/{url.database or ''}"

    def engine(self, *, reads: bool) -> sa.Engine:
        """Each transaction gets a new connection, so that none inherits the settings of another."""
        return sa.create_engine(self.url, poolclass=sa.NullPool)

    def begin(self, connection: sa.Connection, statements: list[Statement], *, reads: bool) -> None:
        if reads:
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")

    def bound(self, value: whyflow.Json, after: str) -> object:
        """A value as the driver takes it. `after` is the word that precedes it in the statement."""
        if isinstance(value, list | dict):
            return whyflow.json_text(value)
        return whyflow.decimal_of(value) if isinstance(value, float) else value

    def keeping_digits(
        self, connection: sa.Connection, statement: Statement, sets: list[whyflow.Json], *, reads: bool
    ) -> contextlib.AbstractContextManager[tuple[Statement, list[whyflow.Json]]]:
        """Around a statement, for a database without decimals. Gives the statement and the values to run."""
        return contextlib.nullcontext((statement, sets))

    def keeping_references(
        self, connection: sa.Connection, statements: list[Statement]
    ) -> contextlib.AbstractContextManager[None]:
        """Around all the statements of a write, for a database that lets them turn foreign keys off."""
        return contextlib.nullcontext()

    def rows_changed(self, result: sa.CursorResult[Any]) -> int:
        return max(result.rowcount, 0)

    def cancel(self, driver: Any) -> None:
        """Called from another thread, with the driver's own connection."""
        if hasattr(driver, "cancel"):
            driver.cancel()

    def can_roll_back(self, statements: list[Statement]) -> bool:
        """Many databases commit by themselves before they change a table's definition."""
        return all(each.verb in _CHANGES_ROWS for each in statements)

    def trouble(self, error: Any) -> Trouble:
        return None

    def worded(self, error: sa.exc.DBAPIError, written: str) -> str:
        """What the database said of the statements `written`, without any value from a row."""
        # Some drivers put a number before the text.
        message = str(error.orig.args[-1]) if error.orig and error.orig.args else ""
        if isinstance(error, sa.exc.DataError | sa.exc.IntegrityError):
            return wording.without_values(message)
        return wording.without_foreign_quotes(message, written)

    def identify(self, connection: sa.Connection) -> whyflow.Json:
        """What `reconcile` needs to ask about the open transaction. None if this database can't be asked."""
        return None

    def reconcile(self, receipt: whyflow.Json, ctx: whyflow.Context) -> whyflow.Reconciled | None:
        return None


class MySql(Dialect):
    quoting = "mysql"

    def begin(self, connection: sa.Connection, statements: list[Statement], *, reads: bool) -> None:
        # For the session, since a statement such as DROP ends the transaction before it acts.
        if reads:
            connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")

    def trouble(self, error: Any) -> Trouble:
        troubles: dict[int, Trouble] = {1205: "busy", 1213: "busy", 1792: "read_only"}
        number = error.args[0] if error.args else None
        return "refused" if number in (1044, 1045, 1049, 1698) else troubles.get(number or 0)


class Sqlite(Dialect):
    quoting = "sqlite"

    def __init__(self, url: sa.URL, folder: Path, account: whyflow.Account | None = None) -> None:
        super().__init__(url, account)
        if url.query or url.host:
            raise ValueError("it has more than a path")
        in_memory = url.database in (None, "", ":memory:")
        self._file = None if in_memory else (folder / Path(url.database or "").expanduser()).resolve()

    @property
    def destination(self) -> str:
        return f"sqlite:///{self._file or ''}"

    def engine(self, *, reads: bool) -> sa.Engine:
        return sa.create_engine("sqlite://", poolclass=sa.NullPool, creator=lambda: self._connect(reads))

    def _connect(self, reads: bool) -> sqlite3.Connection:
        if self._file is None and not reads:
            raise _refused("A database in memory would be gone after the step.", "Name a file in the url.")
        if self._file and self.account:
            self.account.path(self._file, write=not reads)
        if self._file and not (needed := self._file if reads else self._file.parent).exists():
            fix = "Correct the url. A path counts from the folder of the file that declares the connection."
            raise _refused(f"There is no {'database' if reads else 'folder'} {needed}.", fix)
        address = f"{self._file.as_uri()}?mode={'rw' if reads else 'rwc'}" if self._file else ":memory:"
        # The wait for a lock can't be interrupted, so it is shorter than the engine's patience after a stop.
        driver = sqlite3.connect(address, uri=True, timeout=4, isolation_level=None, check_same_thread=False)
        if self.account:
            confine_sqlite(driver, self.account, write=not reads)
        return driver

    def begin(self, connection: sa.Connection, statements: list[Statement], *, reads: bool) -> None:
        driver: Any = connection.connection.driver_connection
        # Other files would be outside the url, and a change to them outside the transaction's atomicity.
        driver.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        pragmas.check_pragmas(statements)
        pragmas.refuse_unknown(driver, statements)
        keys = "ON" if pragmas.enforces_keys(statements) else "OFF"
        connection.exec_driver_sql("PRAGMA query_only = ON" if reads else f"PRAGMA foreign_keys = {keys}")
        connection.exec_driver_sql("BEGIN" if reads else "BEGIN IMMEDIATE")

    def bound(self, value: whyflow.Json, after: str) -> object:
        if after == "json_each" and isinstance(value, list) and any(map(binary.is_bytes, value)):
            raise params_invalid("json_each can't give bytes.", "Give each value a :name of its own.")
        if after in _READS_JSON and rounding.holds_too_long(value):
            message = f"{after} would round a number that has more digits than SQLite keeps."
            raise params_invalid(message, "Round it first, or pass it as text to keep every digit.")
        if isinstance(value, float) or rounding.is_too_long(value):
            return float(whyflow.to_text(value))
        return super().bound(value, after)

    def keeping_digits(
        self, connection: sa.Connection, statement: Statement, sets: list[whyflow.Json], *, reads: bool
    ) -> contextlib.AbstractContextManager[tuple[Statement, list[whyflow.Json]]]:
        driver: Any = connection.connection.driver_connection
        return rounding.keeping_digits(driver, statement, sets, reads=reads)

    def keeping_references(
        self, connection: sa.Connection, statements: list[Statement]
    ) -> contextlib.AbstractContextManager[None]:
        driver: Any = connection.connection.driver_connection
        is_enforced = pragmas.enforces_keys(statements)
        return contextlib.nullcontext() if is_enforced else pragmas.keeping_references(driver)

    def rows_changed(self, result: sa.CursorResult[Any]) -> int:
        """The driver doesn't count for a statement that begins with WITH."""
        if result.rowcount >= 0:
            return result.rowcount
        return int(result.connection.exec_driver_sql("SELECT changes()").scalar_one())

    def cancel(self, driver: Any) -> None:
        with contextlib.suppress(sqlite3.Error):
            driver.interrupt()

    def can_roll_back(self, statements: list[Statement]) -> bool:
        return True

    def trouble(self, error: Any) -> Trouble:
        troubles: dict[int, Trouble] = {
            sqlite3.SQLITE_BUSY: "busy",
            sqlite3.SQLITE_READONLY: "read_only",
            sqlite3.SQLITE_CANTOPEN: "refused",
            sqlite3.SQLITE_NOTADB: "refused",
        }
        return troubles.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)

    def worded(self, error: sa.exc.DBAPIError, written: str) -> str:
        """Of a broken constraint, SQLite gives only names and the schema's own text."""
        return str(error.orig) if isinstance(error, sa.exc.IntegrityError) else super().worded(error, written)


def _refused(message: str, fix: str) -> whyflow.Failure:
    return whyflow.Failure("database_refused", message, sent=False, retry="if_set", fix=fix)
