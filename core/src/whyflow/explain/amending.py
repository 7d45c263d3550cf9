"""A stored summary, brought up to date. A list of runs needs no more than this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from whyflow import reports
from whyflow.actions import next_steps, on
from whyflow.explain import concerns
from whyflow.explain.briefs import is_reopened
from whyflow.explain.facts import Facts
from whyflow.explain.wording import (
    label,
    seconds,
    status_verb,
    when,
)
from whyflow.items import of_path
from whyflow.times import parse_time
from whyflow.words import listing

NOT_STARTED = "It has not been started yet."


def headline(workflow: str, version: int, status: str, failure: reports.FailureReport | None) -> str:
    verb = status_verb(status)
    if failure is None or status not in ("failed", "rejected"):
        return f"{workflow} v{version} {verb}"
    if failure["step"] is not None:
        return f"{workflow} v{version} {verb} at {label(failure['step'], of_path(failure['item_path']))}"
    return f"{workflow} v{version} {verb}{' at its output' if failure['field'].startswith('output') else ''}"


def amend(stored: reports.StoredSummary, facts: Facts) -> reports.Summary:
    """A summary with what the journal can't know. The argument is left as it is."""
    document: reports.Summary = {
        **stored,
        "status": facts.status or stored["status"],
        "queue_position": facts.queue_position,
        "worker_alive": facts.worker_alive,
        "driver": facts.driver,
        "retries": list(facts.retries),
        "version_note": facts.note,
        "version_author": facts.author,
        "published_at": when(facts.published_at),
        "live_version": facts.live_version,
        "workflow_deleted_at": when(facts.workflow_deleted_at),
    }
    if document["ended_at"] is None:
        _bring_up_to_now(document, facts.now)
        _add_child_waits(document, facts)
        if facts.lacks_labels or facts.lacks_types or facts.lacks_machine:
            _say_none_fits(document, stored["status"], facts)
        else:
            _say_who_drives(document, stored["status"], facts)
        if facts.unread:
            _add_unread(document, facts.unread)
    elif facts.child_doubts:
        _add_child_doubts(document, facts.child_doubts)
    document["headline"] = headline(
        stored["workflow"], stored["version"], document["status"], stored["failure"]
    )
    return document


def _bring_up_to_now(document: reports.Summary, now: float) -> None:
    since = max(0.0, now - parse_time(document["updated_at"]))
    if document["wall_seconds"] is not None:
        document["wall_seconds"] = seconds(document["wall_seconds"] + since)
    if document["status"] == "running":
        document["active_seconds"] = seconds(document["active_seconds"] + since)


def _advise(document: reports.Summary, actions: list[reports.Action]) -> None:
    worded = next_steps(actions)
    document["actions"], document["commands"] = worded["actions"], worded["commands"]


def _waits_for_person(document: reports.Summary) -> bool:
    return any(wait["needs_person"] for wait in document["waiting"])


def _add_child_waits(document: reports.Summary, facts: Facts) -> None:
    if not facts.child_waits:
        return
    if not (document["held"] or _waits_for_person(document)):
        first = facts.child_waits[0]
        document["why"] = f"In its child run {first['run']}, {first['text']}"
        document["concerns"] = concerns.joined(document["concerns"], concerns.of_wait(first))
        _advise(document, first["actions"])
    waiting = [*document["waiting"], *facts.child_waits]
    document["waiting"] = sorted(waiting, key=lambda wait: not wait["needs_person"])
    document["needs_person"] = True


def _add_child_doubts(document: reports.Summary, doubts: Sequence[reports.DoubtReport]) -> None:
    first, others = doubts[0], len(doubts) - 1
    step = label(first["step"], of_path(first["item_path"]))
    more = f", and so {'is' if others == 1 else 'are'} {others:,} more" if others else ""
    text = f"In its child run {first['run']}, the write of {step} is still in doubt{more}."
    document["why"] = f"{document['why'] or ''} {text}".lstrip()
    document["concerns"] = concerns.joined(document["concerns"], [first["run"]])
    if not document["in_doubt"]:
        _advise(document, [*first["actions"], *document["actions"]])


def _add_unread(document: reports.Summary, unread: Mapping[str, str]) -> None:
    """A held run takes in no decision, so its journal still has the request as open."""
    waits = [(wait, unread.get(wait["request"] or "")) for wait in document["waiting"]]
    document["waiting"] = [wait for wait, kind in waits if kind != "decision"]
    if told := [(wait, kind) for wait, kind in waits if kind]:
        parts = [f"the {kind} on {_asker(wait)}" for wait, kind in told]
        text = f"Recorded, to take effect when the hold ends: {listing(parts, most=5)}."
        document["why"] = f"{document['why']} {text}"
        document["concerns"] = concerns.joined(document["concerns"], [wait["run"] for wait, _ in told])


def _asker(wait: reports.WaitReport) -> str:
    return label(wait["step"] or "", of_path(wait["item_path"]))


def no_worker_fits(labels: Sequence[str], node_types: Sequence[str]) -> tuple[str, reports.Action]:
    """A sentence on what the workers lack, and what to do."""
    lacks = [
        f"the {kind}{'s' * (len(names) > 1)} {listing(names)}"
        for kind, names in (("label", labels), ("node type", node_types))
        if names
    ]
    text = f"No worker fits: it needs one with {', and '.join(lacks)}."
    return text, {"kind": "serve", "labels": list(labels)}


def _say_none_fits(document: reports.Summary, recorded: str, facts: Facts) -> None:
    if document["held"] or document["status"] == "running":
        return
    text, serve = no_worker_fits(facts.lacks_labels, facts.lacks_types)
    if facts.lacks_machine:
        text = f"Its workspace is on the machine {facts.lacks_machine}, which has no worker for it."
    cause = document["why"] if recorded == "waiting" or facts.queue_position else None
    document["why"] = f"{cause} {text}" if cause else text
    _advise(document, [*(document["actions"] if _waits_for_person(document) else ()), serve])


def _say_who_drives(document: reports.Summary, recorded: str, facts: Facts) -> None:
    status, resume = document["status"], on("resume", document["id"])
    unattended = facts.worker_alive is False and facts.driver in (None, "workers")
    if status == "interrupted" or (status == "queued" and document["needs_person"]):
        cause = document["why"] if recorded != "running" else "The process that drove it is gone."
        if recorded == "running" and is_reopened(document):
            cause = "No process is working on its undo."
        if facts.driver == "workers" and unattended:
            document["why"] = f"{cause} It goes on when a worker starts, or when it is resumed."
        elif facts.worker_alive and facts.driver in (None, "workers"):
            document["why"] = f"{cause} A worker will take it up."
        else:
            document["why"] = f"{cause} It goes on when it is resumed."
        _advise(document, [resume])
    elif status == "queued":
        # The store gives a run its turn before its journal says so.
        cause = NOT_STARTED
        if facts.queue_position:
            cause = f"{document['why']} It is number {facts.queue_position:,} in the queue."
        if facts.ahead:
            cause += f" It waits for the end of run {listing(facts.ahead, 'or', most=3)}."
            document["concerns"] = concerns.joined(document["concerns"], list(facts.ahead))
        document["why"] = f"{cause}{' No worker is running.' if unattended else ''}"
        _advise(document, [{"kind": "serve"}, resume] if unattended else [])
    elif facts.overslept and any(wait["kind"] == "timer" for wait in document["waiting"]):
        if not _waits_for_person(document):
            document["why"] = f"{document['why']} No command follows it, so it goes on when it is resumed."
            _advise(document, [resume])
    elif status == "waiting" and unattended and not _waits_for_person(document):
        document["why"] = f"{document['why']} No worker is running to wake it."
        _advise(document, [{"kind": "serve"}, resume])
