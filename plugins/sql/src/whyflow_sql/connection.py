"""The `sql` connection, its tools, and what it can say of a write in doubt."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

import whyflow

if TYPE_CHECKING:
    from whyflow_sql.database import Database

RETRY = whyflow.Retry(3)

_STATEMENT = {"type": "string", "description": "SQL, with :name in the place of each value."}
_PARAMS = {"type": "object", "description": "The value of each :name. Bytes are {base64: TEXT}."}


@attrs.frozen
class SqlSettings:
    """A SQL database."""

    url: str = whyflow.field(doc="Such as sqlite:///sales.db or postgresql://USER@HOST/NAME.")
    password: str | None = whyflow.field(None, doc="If it is not in the url.", credential=True)


class SqlConnection(whyflow.Connection):
    """It can be opened without SQLAlchemy, and with a url that is a test run's stand-in."""

    def __init__(self, settings: SqlSettings, folder: Path, account: whyflow.Account | None) -> None:
        self._settings, self._folder, self._account = settings, folder, account
        self._database: Database | None = None

    @property
    def destination(self) -> str | None:  # type: ignore[override]
        try:
            return self.database().destination
        except whyflow.Failure:
            return None

    def database(self) -> Database:
        if self._database is None:
            if importlib.util.find_spec("sqlalchemy") is None:
                fix = (
                    "Run pip install SQLAlchemy where whyflow is, or pip install '.[sql]' in its repository."
                )
                message = "sql needs SQLAlchemy, which is missing."
                raise whyflow.Failure("driver_missing", message, sent=False, retry="never", fix=fix)
            from whyflow_sql.database import Database

            self._database = Database(
                self._settings.url, self._settings.password, self._folder, self._account
            )
        return self._database

    def tools(self) -> Sequence[whyflow.Tool]:
        reading = "Run one SQL statement that only reads, and get its rows."
        writing = "Run SQL statements in one transaction. With a list of params, each runs for every set."
        sets = {"anyOf": [_PARAMS, {"type": "array", "items": _PARAMS}]}
        return [
            whyflow.Tool("query", self._query, _schema(_PARAMS), reading, "read", RETRY),
            whyflow.Tool("execute", self._execute, _schema(sets), writing, "write", RETRY, sends_key=False),
        ]

    def _query(self, arguments: whyflow.Json, call: whyflow.Call, ctx: whyflow.Context) -> whyflow.Json:
        call.response = self.database().query(arguments["statement"], arguments.get("params", {}), ctx)
        return call.response

    def _execute(self, arguments: whyflow.Json, call: whyflow.Call, ctx: whyflow.Context) -> whyflow.Json:
        call.response = self.database().execute(arguments["statement"], arguments.get("params", {}), ctx)
        return call.response


def _schema(params: whyflow.Json) -> whyflow.Json:
    properties = {"statement": _STATEMENT, "params": params}
    return {
        "type": "object",
        "properties": properties,
        "required": ["statement"],
        "additionalProperties": False,
    }


def reconcile(entry: whyflow.LedgerEntry, ctx: whyflow.Context) -> whyflow.Reconciled | None:
    tool = entry.input.get("tool") if isinstance(entry.input, dict) else None
    if entry.node_type not in ("sql", "tool") and tool != f"{entry.connector}.execute":
        return None
    connection = ctx.connection(entry.connector)
    return (
        connection.database().reconcile(entry.receipt, ctx) if isinstance(connection, SqlConnection) else None
    )


CONNECTOR = whyflow.Connector(
    "sql",
    SqlSettings,
    lambda settings, surroundings: SqlConnection(
        settings, surroundings.data_folder or surroundings.folder, surroundings.bounds
    ),
    lambda written, checker: ["query", "execute"],
    code_arguments=("statement",),
    honours_account=True,
)
