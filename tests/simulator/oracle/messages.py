"""People are told, and are told once."""

from collections import defaultdict


def _entries(history, type):
    return [entry for entry in history.trace if entry["type"] == type]


def links_arrive(history):
    """A request that is still open when all has come to rest has reached each of its recipients."""
    invited = {(each["run"], each["step"], each["item"], each["to"]) for each in _entries(history, "invited")}
    for row in history.standings[0]["pending"] if history.standings else ():
        if row["kind"] == "approval" and "links" in history.step(history.runs[row["run"]], row["step"]):
            for name in {"ada", "bob"} - {act.facts["by"] for act in history.landed("approve")}:
                if (row["run"], row["step"], row["item"], name) not in invited:
                    yield "link_lost", f"{name} got no link to {row['step']} of run {row['run']}."


def failures_are_told(history):
    """The first of a kind is told at once, and the scenario ends before any count is due."""
    ids = defaultdict(set)
    for alert in _entries(history, "alerted"):
        ids[alert["run"], alert["tone"]].add(alert["id"])
    for (run, tone), sent in ids.items():
        if tone == "failure" and len(sent) > 1:
            yield "alerted_twice", f"The failure of run {run} raised {len(sent)} alerts."
    # Alerts belong to the live version, and a deleted workflow has none.
    deleted = {act.facts["name"] for act in history.landed("delete_workflow")}
    for name, standing in history.last.items():
        run = history.runs[name]
        if run.mode != "live" or "alerts" not in history.workflows[run.workflow]:
            continue
        is_due = standing["status"] == "failed" and run.workflow not in deleted
        if is_due and not any(tone == "failure" for _, tone in ids):
            yield "alert_lost", f"Run {name} failed, and no alert came."
        if standing["status"] == "succeeded" and (name, "failure") in ids:
            yield "false_alert", f"Run {name} succeeded, and an alert says that it failed."


CHECKS = (links_arrive, failures_are_told)
