"""The PostgreSQL store, for workers on several machines."""

from __future__ import annotations

from pathlib import Path

import whyflow
from whyflow.storage import Store, StoreError, StoreType

whyflow_api = 1


@whyflow.hookimpl
def whyflow_stores() -> list[StoreType]:
    return [StoreType(("postgresql", "postgres"), open_store)]


def open_store(url: str, home: Path) -> Store:
    """A store on that database. It connects on first use."""
    try:
        from whyflow_postgres.store import PostgresStore
    except ImportError as error:
        raise StoreError(
            f"PostgreSQL needs the psycopg driver and its pool, which can't be imported ({error}).",
            'Install whyflow with its postgres extra, or run: pip install "psycopg[binary,pool]"',
        ) from error
    return PostgresStore(url)
