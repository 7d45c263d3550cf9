"""The SQLite store, and what it has in common with other SQL stores."""

from typing import TYPE_CHECKING

from whyflow import lazy

if TYPE_CHECKING:
    from whyflow.sql.sqlite import SQLiteStore
else:
    __getattr__, __dir__ = lazy.exports(
        __name__,
        {
            "sqlite": "SQLiteStore",
        },
    )

__all__ = ["SQLiteStore"]
