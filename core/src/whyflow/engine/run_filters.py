"""Choosing runs by their inputs and by the key that they were started with."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from whyflow.contracts.store import RunQuery, RunRow, Store
from whyflow.engine.lookup import Lookup
from whyflow.explain.briefs import read_summary
from whyflow.values import Json, same, to_text


def with_key(store: Store, query: RunQuery, key: str) -> RunQuery:
    from whyflow.engine.starting import run_key

    keyed = (RunQuery(workflow=query.workflow, key=run_key(key, test)) for test in (False, True))
    return attrs.evolve(query, ids=[row.id for each in keyed for row in store.runs(each)])


def has_inputs(lookup: Lookup, row: RunRow, wanted: Mapping[str, Json]) -> bool:
    """As people see them, so that no guess at a hidden one is confirmed. Text stands for what it spells."""
    inputs = read_summary(row.progress.summary)["inputs"]
    if inputs is None:  # They are too large for a list.
        inputs = lookup.summary(row, whole=True)["inputs"] or {}
    return all(
        name in inputs and (same(inputs[name], value) or to_text(inputs[name]) == value)
        for name, value in wanted.items()
    )
