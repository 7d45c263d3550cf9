"""The `sql` step, and connections to SQL databases."""

from __future__ import annotations

import whyflow

whyflow_api = 1

_TITLES = {
    "sql_error": "The database refused the statement",
    "statement_invalid": "The statement can't be sent",
    "params_invalid": "The params don't fit the statement",
    "rows_invalid": "The rows can't be turned into JSON",
    "database_unreachable": "The database could not be reached",
    "database_busy": "The database was busy",
    "database_refused": "The database refused the connection",
    "driver_missing": "A library for this database is not installed",
}


@whyflow.hookimpl
def whyflow_node_types() -> list[whyflow.Deferred[whyflow.NodeType]]:
    return [whyflow.Deferred(["sql"], _node_types)]


def _node_types() -> list[whyflow.NodeType]:
    from whyflow_sql.node import NODE_TYPE

    return [NODE_TYPE]


@whyflow.hookimpl
def whyflow_connectors() -> list[whyflow.Deferred[whyflow.Connector]]:
    return [whyflow.Deferred(["sql"], _connectors)]


def _connectors() -> list[whyflow.Connector]:
    from whyflow_sql.connection import CONNECTOR

    return [CONNECTOR]


@whyflow.hookimpl
def whyflow_failure_codes() -> list[whyflow.FailureCode]:
    return [
        whyflow.FailureCode("database_unreachable", "passing"),
        whyflow.FailureCode("database_busy", "passing"),
        whyflow.FailureCode("database_refused", "outside"),
        whyflow.FailureCode("driver_missing", "outside"),
    ]


@whyflow.hookimpl
def whyflow_explain_failure(failure: whyflow.FailureRecord) -> whyflow.Explanation | None:
    title = _TITLES.get(failure.code)
    return whyflow.Explanation(title) if title else None


@whyflow.hookimpl
def whyflow_reconcile_effect(entry: whyflow.LedgerEntry, ctx: whyflow.Context) -> whyflow.Reconciled | None:
    from whyflow_sql.connection import reconcile

    return reconcile(entry, ctx)
