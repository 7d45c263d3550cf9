"""Telling a pooler in transaction mode, behind which `LISTEN` and a session's settings are silently lost."""

from __future__ import annotations

from collections.abc import Callable

import psycopg

from whyflow.storage import Row, StoreError

# A busy pooler may by chance give each client the same session twice in a row.
_LOOKS = 4


def refuse_shared_sessions(
    first: psycopg.Connection[Row], connect: Callable[[], psycopg.Connection[Row]], location: str
) -> None:
    """Raises unless each client keeps a session of its own. It sets nothing, so no other client suffers."""
    own = _session(first)
    if own == first.info.backend_pid:
        return  # A pooler makes up the number that it tells its clients.
    ours, theirs = {own}, set()
    with connect() as second:
        for _ in range(_LOOKS):
            theirs.add(_session(second))
            # Twice, since two sessions that take turns would keep step with two clients that do.
            ours |= {_session(first), _session(first)}
    if len(ours) > 1 or len(theirs) > 1 or ours == theirs:
        raise StoreError(
            f"The database {location} is behind a pooler in transaction mode, such as PgBouncer with "
            "pool_mode = transaction. whyflow needs LISTEN and settings that last for a session.",
            "Connect to PostgreSQL directly, or set pool_mode = session for this database.",
        )


def _session(connection: psycopg.Connection[Row]) -> int:
    return int(connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])
