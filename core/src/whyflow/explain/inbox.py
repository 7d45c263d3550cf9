"""What a run needs a person for."""

from __future__ import annotations

from typing import cast

from whyflow import reports
from whyflow.explain.waits import blank_wait


def pending(summary: reports.Summary) -> list[reports.PendingReport]:
    """From a whole summary: its own waits for people, its being held or left, and each write in doubt.

    A descendant's waits are left to that run, so that none is listed twice.
    """
    run, workflow = summary["id"], summary["workflow"]
    found = [wait for wait in summary["waiting"] if wait["needs_person"] and wait["run"] == run]
    if held := summary["held"]:
        # Until it is resumed, no decision can take effect.
        wait = blank_wait("held", run, workflow, summary["why"] or "", summary["actions"])
        found = [wait | {"since": held["at"], "concerns": summary["concerns"]}]
    elif _awaits_resume(summary):
        wait = blank_wait("interrupted", run, workflow, summary["why"] or "", summary["actions"])
        found.append(wait | {"since": summary["updated_at"], "concerns": summary["concerns"]})
    sought = [wait for wait in summary["waiting"] if wait["reason"] == "verify"]
    listed = {None, *(each["doubt"] for each in (*found, *sought))}
    doubts = (each for each in summary["in_doubt"] if each["doubt"] not in listed)
    found += (
        cast("reports.WaitReport", {**blank_wait("in_doubt", run, workflow), **each}) for each in doubts
    )
    if (undo := summary["undo"]) and undo["owed"]:
        wait = blank_wait("undo", run, workflow, undo["text"], undo["actions"])
        first = undo["writes"][0]
        place = {key: first[key] for key in ("step", "item", "item_path", "entry")}
        found.append(
            cast(
                "reports.WaitReport", {**wait, **place, "since": undo["since"], "concerns": undo["concerns"]}
            )
        )
    keyed = {each["doubt"]: each["business_key"] for each in summary["in_doubt"] if each["doubt"]}
    return [
        {
            **each,
            "business_key": keyed.get(each["doubt"] or ""),
            "version": summary["version"],
            "project": summary["project"],
            "mode": summary["mode"],
            "run_status": summary["status"],
            "needs_person": True,
        }
        for each in found
    ]


def _awaits_resume(summary: reports.Summary) -> bool:
    """Whether it has work to do that no worker will take."""
    return summary["driver"] == "command" and any(each["kind"] == "resume" for each in summary["actions"])
