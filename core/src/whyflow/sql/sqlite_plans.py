"""The choice of an index for a query. Without statistics, SQLite would as soon search by mode as by id."""

from __future__ import annotations

from collections.abc import Callable

import attrs

from whyflow.contracts.store import RunQuery
from whyflow.sql.queries import Row, matching

_MANY = 1000


def listing_index(query: RunQuery, read: Callable[..., list[Row]]) -> str | None:
    """The index that finds the newest matches soonest. None is the table, from its newest run."""

    def many(since: RunQuery) -> bool:
        where = matching(since)
        sql = f"SELECT 1 FROM runs WHERE filed AND {where.sql} LIMIT 1 OFFSET {_MANY}"
        return bool(read(sql, *where.values))

    # An index of times isn't in order of creation. Where it would leave much to sort, the newest runs match.
    if query.changed_since is not None and many(RunQuery(changed_since=query.changed_since)):
        query = attrs.evolve(query, changed_since=None)
    if query.created_since is not None and many(RunQuery(created_since=query.created_since)):
        query = attrs.evolve(query, created_since=None)
    return _narrowest(query)


def counting_index(query: RunQuery) -> str | None:
    """The index that finds every match soonest. One holds the usual filters, and spares reading rows."""
    if query.ids is not None:
        return "runs_id"  # Before the comparison, whose first use takes milliseconds from a run under way.
    rest = attrs.evolve(query, workflow=None, statuses=None, mode=None, projects=None, triggers=None)
    rare = query.statuses and "succeeded" not in query.statuses
    return "runs_outcome" if rest == RunQuery() and not rare else _narrowest(query)


def _narrowest(query: RunQuery) -> str | None:
    candidates = {
        "runs_id": query.ids is not None
        or query.prefix
        or query.tree is not None
        or query.urgent is not None,
        "runs_key": query.key is not None,
        "runs_parent": query.parent is not None,
        "runs_changed": query.changed_since is not None,
        "runs_created": query.created_since is not None,
        "runs_person": query.needs_person,
        "runs_slot": query.slot is not None,
        "runs_ended": query.ended_before is not None,
        "runs_outcome": query.workflow is not None and query.statuses,
        "runs_status": query.statuses,
        "runs_open": query.ended is False,
        "runs_mode": query.mode not in (None, "live"),
        "runs_workflow": query.workflow is not None,
        "runs_project": query.projects,
        "runs_trigger": query.triggers,
    }
    return next((index for index, applies in candidates.items() if applies), None)
