"""Keeping a connection to an account: where it leads, and what of the engine's user it may borrow."""

from __future__ import annotations

import sqlite3
from pathlib import Path
from typing import Any

import sqlalchemy as sa

import whyflow

_HARMLESS_OPTIONS = {"sslmode", "application_name", "connect_timeout", "options", "channel_binding"}
_NOWHERE = "/nonexistent"
# libpq would fill these in from the environment and the home of the engine's user.
_NOTHING_BORROWED = {"passfile": _NOWHERE, "sslcert": _NOWHERE, "sslkey": _NOWHERE, "gssencmode": "disable"}
# These act on every database in the process, and so on the engine's own.
_OF_THE_PROCESS = {"temp_store_directory", "data_store_directory", "hard_heap_limit", "soft_heap_limit"}


def check_url(url: sa.URL, account: whyflow.Account) -> None:
    """Other drivers connect, and read local files for the server, in ways that can't be checked."""
    fix = "Have an admin declare the connection in the settings, and share it with the account."
    if url.drivername not in ("sqlite", "sqlite+pysqlite", "postgresql", "postgresql+psycopg"):
        raise account.refusal("connection_refused", "can bound only SQLite and PostgreSQL", fix)
    if others := sorted(url.query.keys() - _HARMLESS_OPTIONS):
        raise account.refusal("connection_refused", f"may not set {whyflow.listing(others)} in a url", fix)
    if url.get_backend_name() == "postgresql" and (not url.host or url.host[0] in "/@" or "," in url.host):
        raise account.refusal("address_refused", "may reach PostgreSQL only at one host, by TCP", fix)


def confine_postgresql(engine: sa.Engine, account: whyflow.Account) -> None:
    if engine.driver != "psycopg":
        raise account.refusal(
            "connection_refused", "can bound PostgreSQL only through psycopg", "Install it."
        )

    def pin(dialect: object, record: object, arguments: object, options: dict[str, Any]) -> None:
        host, port = engine.url.host or "", engine.url.port or 5432
        try:
            addresses = account.addresses(host, port)
        except (OSError, UnicodeError):
            message = f"The host name {host} was not found."
            raise whyflow.Failure("database_unreachable", message, sent=False) from None
        # With hostaddr, the name serves only to check the server's certificate.
        options |= {"host": ",".join([host] * len(addresses)), "hostaddr": ",".join(addresses), "port": port}
        options |= _NOTHING_BORROWED | {"password": engine.url.password or ""}

    sa.event.listen(engine, "do_connect", pin)


def confine_sqlite(driver: sqlite3.Connection, account: whyflow.Account, *, write: bool) -> None:
    """The file is checked again as SQLite has found it, since a script may have put a link in its way."""

    def authorize(action: int, name: str | None, *_: object) -> int:
        is_denied = action == sqlite3.SQLITE_PRAGMA and (name or "").lower() in _OF_THE_PROCESS
        return sqlite3.SQLITE_DENY if is_denied else sqlite3.SQLITE_OK

    try:
        if file := driver.execute("PRAGMA database_list").fetchone()[2]:
            account.check_real_path(Path(file), file, write=write)
    except BaseException:
        driver.close()
        raise
    driver.set_authorizer(authorize)
