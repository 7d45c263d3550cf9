"""The SQLite store, and what it has in common with other SQL stores."""

from whyflow.store.sqlite import SQLiteStore

__all__ = ["SQLiteStore"]
