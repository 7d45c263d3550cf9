"""The `sql` step: what it may say, and the checks on that."""

from __future__ import annotations

from typing import cast

import attrs

import whyflow
from whyflow_sql.connection import RETRY, SqlConnection
from whyflow_sql.pragmas import check_pragmas
from whyflow_sql.statements import check_params, parse


@attrs.frozen
class Sql:
    """Read rows with query, or change a database with execute, in one transaction."""

    connection: whyflow.Connection = whyflow.field(
        doc="A connection of the type sql.", connection_types=("sql",)
    )
    query: str | None = whyflow.field(None, doc="One statement that reads. The output is its rows.")
    execute: str | list[str] | None = whyflow.field(None, doc="One or several statements that write.")
    params: dict[str, whyflow.Json] | list[dict[str, whyflow.Json]] = whyflow.field(
        attrs.Factory(dict), doc="The value of each :name. For execute, also a list of such sets."
    )


def _run(config: Sql, ctx: whyflow.Context) -> whyflow.Json:
    database = cast(SqlConnection, config.connection).database()
    try:
        if config.query is not None:
            return database.query(config.query, config.params, ctx)
        return database.execute(config.execute or "", config.params, ctx)
    except whyflow.Failure as failure:
        if failure.code in ("sql_error", "statement_invalid", "rows_invalid"):
            failure.field = ("execute" if config.query is None else "query",)
        elif failure.code == "params_invalid" and config.params:
            failure.field = ("params",)
        raise


def _check(written: whyflow.Json, checker: whyflow.Checker) -> None:
    keys = [key for key in ("query", "execute") if written.get(key) is not None]
    if len(keys) != 1:
        hint = "Write query: for a read, or execute: for a write."
        checker.problem("config_invalid", "A sql step has either query or execute.", hint)
        return
    key, params = keys[0], written.get("params", {})
    texts = written[key] if isinstance(written[key], list) else [written[key]]
    if sources := [source.strip() for text in texts for source in checker.templates(text)]:
        message = "A statement can't hold ${{ }}, since the value would be run as SQL."
        hint = 'Write :value there, without quotes, and put params: {value: "${{ %s }}"} beside it.'
        checker.problem("template_in_script", message, hint % sources[0], (key,))
    # Databases read \ and # in different ways, and it isn't known yet which one this is.
    elif all(isinstance(text, str) and "\\" not in text and "#" not in text for text in texts):
        try:
            statements = parse(texts, reads=key == "query")
            check_pragmas(statements)
            sets = params if isinstance(params, list) else [params]
            if all(isinstance(each, dict) for each in sets):
                check_params(statements, params, reads=key == "query")
        except whyflow.Failure as failure:
            checker.problem(failure.code, failure.message, failure.fix, (key,))


NODE_TYPE = whyflow.NodeType(
    "sql",
    Sql,
    _run,
    effect=lambda config: "write" if config.query is None else "read",
    retry=RETRY,
    check=_check,
    target=lambda config: whyflow.Target(config.connection.name, config.connection.destination, False),
    honours_account=True,
)
