"""A database, and one transaction on it: what is sent, and what is known when it goes wrong."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

import whyflow
from whyflow_sql import binary, confinement, failures
from whyflow_sql.dialects import Dialect, MySql, Sqlite
from whyflow_sql.postgresql import PostgreSql
from whyflow_sql.rows import Rows
from whyflow_sql.statements import Statement, check_params, parse

_SELECTS = ("select", "with", "values", "table")
_CHANGES = ("insert", "update", "delete", "merge", "replace")


class Database:
    """Threads and runs share one. It holds no connection between transactions."""

    def __init__(self, url: str, password: str | None, folder: Path, account: whyflow.Account | None) -> None:
        try:
            self._dialect = _dialect(url, password, folder, account)
            self._engines = {reads: self._dialect.engine(reads=reads) for reads in (True, False)}
        except (sa.exc.ArgumentError, ValueError, ImportError) as error:
            raise failures.unusable_url(error) from None
        self.destination = self._dialect.destination
        self.reconcile = self._dialect.reconcile

    def query(self, text: str, params: whyflow.Json, ctx: whyflow.Context) -> whyflow.Json:
        statements, rows = parse([text], self._dialect.quoting, reads=True), Rows(ctx.max_size)
        check_params(statements, params, reads=True)
        sets = binary.with_bytes(statements, params, ctx)
        with self._transaction(statements, ctx, reads=True) as connection:
            # Without a cursor on the server, the driver would hold all rows before any could be counted.
            connection.execution_options(stream_results=statements[0].verb in _SELECTS)
            with self._dialect.keeping_digits(connection, statements[0], sets, reads=True) as ready:
                self._run(connection, *ready, rows, ctx)
        return rows.found

    def execute(self, texts: str | list[str], params: whyflow.Json, ctx: whyflow.Context) -> whyflow.Json:
        statements = parse([texts] if isinstance(texts, str) else texts, self._dialect.quoting)
        check_params(statements, params)
        sets, rows = binary.with_bytes(statements, params, ctx), Rows(ctx.max_size)
        with self._transaction(statements, ctx, reads=False) as connection:
            count = 0
            with self._dialect.keeping_references(connection, statements):
                for each in statements:
                    given = sets if each.names else [{}]
                    with self._dialect.keeping_digits(connection, each, given, reads=False) as ready:
                        count += self._run(connection, *ready, rows, ctx)
            output = {"rowcount": count, "rows": rows.found}
            if (transaction := self._dialect.identify(connection)) is not None:
                ctx.leave_receipt({"transaction": transaction, "output": output})
            ctx.raise_if_stopped()
            connection.commit()
        return output

    def _run(
        self,
        connection: sa.Connection,
        statement: Statement,
        sets: list[whyflow.Json],
        rows: Rows,
        ctx: whyflow.Context,
    ) -> int:
        """Gives the number of rows that it changed."""
        clause, names = sa.text(statement.text), statement.names.items()
        bound = [{name: self._dialect.bound(given[name], after) for name, after in names} for given in sets]
        # Sent together, they take a fraction of the time, but give no rows.
        together = statement.verb in _CHANGES and "returning" not in statement.words
        count = 0
        for batch in (bound[at : at + 1000] for at in range(0, len(bound), 1000)) if together else bound:
            ctx.raise_if_stopped()
            with connection.execute(clause, batch) as result:
                before = len(rows.found)
                if result.returns_rows:
                    rows.add(list(result.keys()), result)
                    count += len(rows.found) - before if "returning" in statement.words else 0
                elif statement.verb in (*_CHANGES, "with"):
                    count += self._dialect.rows_changed(result)
        return count

    @contextlib.contextmanager
    def _transaction(
        self, statements: list[Statement], ctx: whyflow.Context, *, reads: bool
    ) -> Iterator[sa.Connection]:
        """What the block doesn't commit is rolled back. Its failure is "not sent" if that is confirmed."""
        try:
            connection = self._engines[reads].connect()
        except sa.exc.DBAPIError as error:
            raise failures.not_connected(error, self._dialect) from None
        driver = connection.connection.driver_connection
        try:
            with _cancelling(self._dialect, driver, ctx):
                self._dialect.begin(connection, statements, reads=reads)
                yield connection
        except BaseException as error:
            undone = _rolled_back(connection, driver) and self._dialect.can_roll_back(statements)
            written = "\n".join(each.text for each in statements)
            raise failures.in_transaction(
                error, self._dialect, written, ctx, reads=reads, undone=undone
            ) from None
        finally:
            with contextlib.suppress(sa.exc.SQLAlchemyError):
                connection.close()


def _dialect(text: str, password: str | None, folder: Path, account: whyflow.Account | None) -> Dialect:
    url = sa.make_url(text.strip()).set(password=password)
    # Many hosts give out addresses with the short name.
    url = url.set(drivername="postgresql") if url.drivername == "postgres" else url
    if account:
        confinement.check_url(url, account)
    if (backend := url.get_backend_name()) == "sqlite":
        return Sqlite(url, folder, account)
    return {"postgresql": PostgreSql, "mysql": MySql, "mariadb": MySql}.get(backend, Dialect)(url, account)


def _rolled_back(connection: sa.Connection, driver: whyflow.Json) -> bool:
    """It goes to the driver, since SQLAlchemy sends nothing on a connection that it has given up."""
    try:
        driver.rollback()
    except Exception:
        return False
    return not connection.invalidated


@contextlib.contextmanager
def _cancelling(dialect: Dialect, driver: object, ctx: whyflow.Context) -> Iterator[None]:
    """A stop cancels the statement at work, again and again, since one that comes between two is lost."""
    over = threading.Event()

    def cancel() -> None:
        while not over.is_set():
            with contextlib.suppress(Exception):
                dialect.cancel(driver)
            over.wait(0.2)

    thread = threading.Thread(target=cancel, name="whyflow-sql-cancel", daemon=True)
    try:
        with ctx.on_stop(thread.start):
            yield
    finally:
        over.set()
        if thread.is_alive():
            thread.join(1)
