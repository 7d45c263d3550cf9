"""A database's error without the rows' values. Masking goes by a column's name, which an error lacks."""

from __future__ import annotations

import re
from typing import Any

from whyflow import HIDDEN

_MARK = "[\"'«»]"
_QUOTED = re.compile(rf"(?<!\w){_MARK}(.*?){_MARK}(?!\w)", re.S)
_TO_LAST_MARK = re.compile(rf".*{_MARK}", re.S)
# What is quoted, follows a colon, stands in brackets, or is a number other than a type's size.
_VALUE = re.compile(rf"(?<!\w){_MARK}.*{_MARK}|(?<=: ).+|(?<= )\(.*\)|(?<![\w(,])\d[\d.]*", re.S)
_POSITION = re.compile(r"^LINE \d+: .*\n *\^$", re.M)


def without_values(message: str) -> str:
    """For an error that is about a value."""
    return _VALUE.sub(HIDDEN, message)


def without_foreign_quotes(message: str, statement: str) -> str:
    """For any other. What it quotes from the statement stays, and the rest may come from a row."""
    for quoted in _QUOTED.finditer(message):
        if not re.search(rf"(?<!\w){re.escape(quoted[1])}(?!\w)", statement, re.I):
            return message[: quoted.start()] + _TO_LAST_MARK.sub(HIDDEN, message[quoted.start() :], 1)
    return message


def of_postgresql(error: Any, statement: str) -> str:
    """DETAIL and CONTEXT are left out, since they quote keys, whole rows and documents."""
    report = error.diag
    message, code = report.message_primary, report.sqlstate
    if report.source_function in ("exec_stmt_raise", "exec_stmt_assert") and message not in statement:
        place = (report.context or "A function").partition("\n")[0]
        return f"{place}: error {code}. Its text may hold a row's values, and is only in the server's log."
    if code.startswith("23"):
        return str(message)  # It names the constraint, the table and the column.
    message = without_values(message) if code.startswith("22") else without_foreign_quotes(message, statement)
    position = _POSITION.findall(str(error))[:1] if report.statement_position else []
    hint = [f"HINT: {report.message_hint}"] if report.message_hint and code.startswith("42") else []
    return "\n".join([message, *position, *hint])
