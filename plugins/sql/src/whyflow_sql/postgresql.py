"""PostgreSQL, which can say later whether a transaction was committed."""

from __future__ import annotations

import contextlib
import re
import time
from typing import Any

import sqlalchemy as sa

import whyflow
from whyflow_sql import binary, wording
from whyflow_sql.confinement import confine_postgresql
from whyflow_sql.dialects import Dialect, Trouble
from whyflow_sql.statements import Statement

PATIENCE = 30.0
"""How long a server that is away, or still at work on a commit, is waited for."""

# The statistics are reset by a crash, and not by a clean restart.
_SERVER = """
    (SELECT system_identifier::text FROM pg_control_system()) AS cluster,
    (SELECT extract(epoch FROM stats_reset)::text FROM pg_stat_archiver) AS life
"""
# A session whose worker vanished without a word would otherwise keep the transaction open for hours.
_END_ORPHAN = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE backend_xid = CAST(:id AS xid8)::xid AND state = 'idle in transaction'
"""
# libpq gives no code for a refusal at connecting.
_REFUSAL = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|permission denied"
)


class PostgreSql(Dialect):
    def engine(self, *, reads: bool) -> sa.Engine:
        engine = sa.create_engine(self.url, poolclass=sa.NullPool, json_deserializer=whyflow.parse_json)
        if engine.driver == "psycopg":
            sa.event.listen(engine, "do_connect", _add_defaults)
            sa.event.listen(engine, "connect", _keep_intervals_whole)
            sa.event.listen(engine, "do_execute", _execute_one)
        if self.account:
            confine_postgresql(engine, self.account)
        return engine

    def begin(self, connection: sa.Connection, statements: list[Statement], *, reads: bool) -> None:
        super().begin(connection, statements, reads=reads)
        connection.exec_driver_sql("SET LOCAL intervalstyle = iso_8601")

    def bound(self, value: whyflow.Json, after: str) -> object:
        if isinstance(value, list) and after in ("any", "all", "unnest"):
            # As a literal, it takes the type that its place calls for.
            return "{" + ",".join(map(_element, value)) + "}"
        return super().bound(value, after)

    def can_roll_back(self, statements: list[Statement]) -> bool:
        return True

    def trouble(self, error: Any) -> Trouble:
        code = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
        if code is None:
            return "refused" if _REFUSAL.search(str(error)) else None
        return "busy" if code in ("40001", "40P01", "55P03") else "read_only" if code == "25006" else None

    def worded(self, error: sa.exc.DBAPIError, written: str) -> str:
        if getattr(getattr(error.orig, "diag", None), "sqlstate", None):
            return wording.of_postgresql(error.orig, written)
        return super().worded(error, written)

    def identify(self, connection: sa.Connection) -> whyflow.Json:
        try:
            with connection.begin_nested():
                found = connection.exec_driver_sql(f"SELECT pg_current_xact_id()::text AS id, {_SERVER}")
                return dict(found.mappings().one())
        except (sa.exc.ProgrammingError, sa.exc.NotSupportedError):
            # An older server, one that only speaks the protocol, or a user without the right.
            return {}

    def reconcile(self, receipt: whyflow.Json, ctx: whyflow.Context) -> whyflow.Reconciled | None:
        if receipt is None:
            return whyflow.Reconciled(False)  # A commit is sent only after its receipt is stored.
        if not receipt["transaction"]:
            return None
        engine, deadline = self.engine(reads=False), time.monotonic() + min(PATIENCE, ctx.remaining() / 2)
        while True:
            with contextlib.suppress(sa.exc.OperationalError), engine.connect() as connection:
                status = _status(connection, receipt["transaction"])
                if status == "committed":
                    return whyflow.Reconciled(True, receipt["output"])
                if status != "in progress":
                    return whyflow.Reconciled(False) if status == "aborted" else None
            if time.monotonic() > deadline:
                return None
            time.sleep(0.2)


def _status(connection: sa.Connection, transaction: whyflow.Json) -> str | None:
    """`committed`, `aborted`, `in progress`, or None if the server can't say."""
    server = connection.exec_driver_sql(f"SELECT pg_is_in_recovery() AS standby, {_SERVER}").one()
    if server.standby or server.cluster != transaction["cluster"]:
        return None
    try:
        status: str | None = connection.scalar(
            sa.text("SELECT pg_xact_status(CAST(:id AS xid8))"), transaction
        )
    except sa.exc.DataError:
        return "aborted"  # The id is in the future: a crash took every trace of the transaction.
    if server.life != transaction["life"]:
        # After such a crash the id is given out again, so a commit under it could be another's.
        return status if status == "aborted" else None
    if status == "in progress":
        connection.execute(sa.text(_END_ORPHAN), transaction)
    return status


def _element(value: whyflow.Json) -> str:
    text = rf"\x{binary.decoded(value).hex()}" if binary.is_bytes(value) else whyflow.to_text(value)
    quoted = text.replace("\\", "\\\\").replace('"', '\\"')
    return "NULL" if value is None else f'"{quoted}"'


def _add_defaults(dialect: object, record: object, arguments: object, options: dict[str, object]) -> None:
    options.setdefault("connect_timeout", 10)
    options.setdefault("client_encoding", "utf8")
    # A pooler in transaction mode doesn't keep prepared statements.
    options["prepare_threshold"] = None


def _keep_intervals_whole(driver: Any, record: object) -> None:
    """As text, since a timedelta has no months."""
    from psycopg.types.string import TextLoader

    driver.adapters.register_loader("interval", TextLoader)


def _execute_one(cursor: Any, statement: str, parameters: object, context: object) -> bool:
    """`executemany` uses the protocol in which the server itself refuses a second statement in the text."""
    if is_plain := not hasattr(cursor, "name"):
        cursor.executemany(statement, [parameters], returning=True)
    return is_plain
