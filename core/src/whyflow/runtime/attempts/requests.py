"""Opening a request to people, and waiting for what they decide."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from whyflow import structs
from whyflow.contracts.context import Decision, Vote
from whyflow.contracts.notifiers import Notifier
from whyflow.contracts.store import RunQuery
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.journal.units import Request
from whyflow.runtime import invitations
from whyflow.runtime.attempts.attempt import Attempt, Suspend
from whyflow.runtime.attempts.operations import begin, checked, misused
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.redaction.event_split import from_batch
from whyflow.runtime.runs import replay
from whyflow.times import time_text
from whyflow.values import Json, as_json
from whyflow.words import listing


@structs.frozen
class Asking:
    """What a node asks, and of whom."""

    kind: Literal["approval", "question"]
    title: str
    approvers: Sequence[str]
    expires: float | None
    notify: Sequence[str]
    remind: float | None
    details: Json = None
    schema: Json = None
    quorum: int = 1
    self_approval: bool = True


def request(attempt: Attempt, key: str, asking: Asking) -> Decision:
    # Only a request that is sent needs their secrets, and so neither a replay nor a test run does.
    sends = key not in attempt.unit.operations and attempt.writer.state.created.mode == "live"
    recipients = tuple(_recipient(attempt, name) for name in dict.fromkeys(asking.notify)) if sends else ()
    with attempt.recording():
        if key not in attempt.unit.operations:
            begin(attempt, waits=True)
            _open(attempt, key, asking, recipients)
        asked = attempt.unit.operations[key]
        if not isinstance(asked, Request):
            raise misused(key)
        decided = asked.decided or _decide_unasked(attempt, asked.opened)
        votes = tuple(Vote(each.by, time_text(each.at), each.comment) for each in asked.approvals)
        at = time_text(decided.at)
        return Decision(decided.verdict, decided.by, at, decided.comment, as_json(decided.value), votes)


def _recipient(attempt: Attempt, name: str) -> ev.Recipient:
    """Opening it fails the step for an address that is missing or wrong, while somebody is still watching."""
    if not isinstance(connection := attempt.resources.connection(name), Notifier):
        raise Failure("config_invalid", f"The connection {name} can't notify.", retry="never")
    return ev.Recipient(name, connection.person)


def _open(attempt: Attempt, key: str, asking: Asking, recipients: tuple[ev.Recipient, ...]) -> None:
    writer, (now, step, item) = attempt.writer, attempt.here
    live = writer.state.created.mode == "live"
    starters = _starters(writer.host, writer.state.created) if live and not asking.self_approval else ()
    _check(asking, starters)
    opened = ev.RequestOpened(
        now,
        step,
        item,
        key=key,
        id=new_id(),
        kind=asking.kind,
        title=str(asking.title),
        details=checked(attempt, asking.details, "What a request shows"),
        schema=as_json(asking.schema),
        approvers=tuple(asking.approvers),
        expires_at=None if asking.expires is None else now + asking.expires,
        quorum=asking.quorum,
        self_approval=asking.self_approval,
        starters=starters,
        recipients=recipients,
    )
    attempt.record(opened)
    if live:
        # They join the commit that opens the request, so that no crash leaves one without the other.
        shown = writer.view.shown.requests[opened.id].opened
        writer.puts += invitations.post(writer.host, writer.state.created, opened, shown.title, asking.remind)


def _check(asking: Asking, starters: Sequence[str]) -> None:
    """A request that nobody could ever grant fails now, rather than wait for good."""
    if asking.quorum < 1:
        raise Failure("config_invalid", "quorum must be 1 or more.", retry="never", field=("quorum",))
    if asking.remind is not None and asking.remind <= 0:
        raise Failure("config_invalid", "remind must be more than 0.", retry="never", field=("remind",))
    barred = [each for each in asking.approvers if ev.is_among(each, starters)]
    able = {each.casefold() for each in asking.approvers if each not in barred}
    if asking.approvers and len(able) < asking.quorum:
        why = f", since {listing(barred)} started or retried the run" if barred else ""
        message = f"It needs {asking.quorum} of its approvers, and {len(able)} may approve{why}."
        fix = (
            "Name more approvers, or have someone else start a new run." if barred else "Name more approvers."
        )
        raise Failure("config_invalid", message, retry="never", fix=fix, field=("approvers",))


def _starters(host: Host, created: ev.RunCreated) -> tuple[str, ...]:
    """Whoever started the run, a run that it repeats, or a parent of any of these."""
    runs, seen = [created], {created.id}
    for each in runs:
        earlier = {link.run for link in (each.origin, each.parent) if link} - seen
        seen |= earlier
        for row in host.store.runs(RunQuery(ids=list(earlier))) if earlier else ():
            first = from_batch(next(replay.batches(host, row.id, length=row.length)), host.vault)[0].true
            assert isinstance(first, ev.RunCreated)
            runs.append(first)
    return tuple(sorted({name for each in runs for name in each.starters}))


def _decide_unasked(attempt: Attempt, opened: ev.RequestOpened) -> ev.RequestDecided:
    now = attempt.writer.now()
    if attempt.writer.state.created.mode == "test":
        granted: Literal["approved", "answered"] = "approved" if opened.kind == "approval" else "answered"
        decided = ev.RequestDecided(now, opened.id, granted, "test")
    elif opened.expires_at is not None and now >= opened.expires_at:
        decided = ev.RequestDecided(now, opened.id, "expired")
    else:
        raise Suspend(ev.Wait(opened.kind, until=opened.expires_at, request=opened.id, needs_person=True))
    attempt.record(decided)
    return decided
