"""A brief is a summary without the fields that have their usual values. It is what a run's row holds."""

from __future__ import annotations

from typing import TypeAlias, cast

from whyflow import reports
from whyflow.items import item_fields, path_of
from whyflow.jsontext import from_stored
from whyflow.values import Json

Brief: TypeAlias = dict[str, Json]

# In the order in which people read them. Stored briefs count on the usual values, so none may change.
_FIELDS = """
    id workflow version mode status headline why concerns commands needs_person project by on_behalf_of case
    trigger origin parent parent_step parent_item parent_item_path root_id job children child_runs inputs
    output created_at started_at ended_at updated_at scheduled_for date backfill expires_at active_seconds
    wall_seconds restarts cost_usd progress handled_failures failure waiting in_doubt undo held stop partial
"""
_USUAL = dict.fromkeys(_FIELDS.split()) | {
    "needs_person": False,
    "backfill": False,
    "cost_usd": 0.0,
    "partial": False,
}


def read_summary(stored: str) -> reports.StoredSummary:
    """The summary in a run's row."""
    summary = filled(from_stored(stored))
    # 0.1 stored no paths of items.
    if summary["parent"] and summary["parent_item_path"] is None:
        summary["parent_item_path"] = path_of(summary["parent_item"])
    if summary["child_runs"]:
        summary["child_runs"] = [{**item_fields(each["item"]), **each} for each in summary["child_runs"]]
    return summary


def is_reopened(summary: reports.StoredSummary) -> bool:
    """Whether its undo was asked for after it had ended."""
    return summary["undo"] is not None and summary["undo"]["after_end"]


def filled(brief: Brief) -> reports.StoredSummary:
    summary = {
        **_USUAL,
        "root_id": brief["id"],
        "job": brief["id"],
        "date": (brief.get("scheduled_for") or brief["created_at"])[:10],
        "concerns": [],
        "commands": [],
        "children": [],
        "child_runs": [],
        "restarts": [],
        "handled_failures": [],
        "waiting": [],
        "in_doubt": [],
        **brief,
    }
    return cast("reports.StoredSummary", summary)
