"""Requests as those whom they address meet them: through a link, or under their own name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from whyflow import reports
from whyflow.contracts.store import RunQuery
from whyflow.engine.decisions.service import Decisions
from whyflow.engine.decisions.standing import Standing
from whyflow.engine.lookup import Lookup
from whyflow.engine.reading import Reports
from whyflow.explain.waits import votes
from whyflow.explain.wording import when
from whyflow.failures import NotFound, Refused
from whyflow.journal import events as ev
from whyflow.runtime import invitations
from whyflow.runtime.host import Host
from whyflow.values import Json


class Recipients:
    """Shows a person the requests that are meant for them, and nothing else of those runs."""

    def __init__(self, host: Host, lookup: Lookup, reading: Reports, decisions: Decisions) -> None:
        self._host = host
        self._lookup = lookup
        self._reading = reading
        self._decisions = decisions

    def pending_for(self, person: str, projects: Sequence[str] | None = None) -> list[reports.PendingReport]:
        """The open requests that name a person in `approvers`, or that have none and notified them."""
        return [each for each in self._reading.pending(projects) if self._addresses(each, person)]

    def _addresses(self, wait: reports.PendingReport, person: str) -> bool:
        if wait["request"] is None:
            return False
        approvers, starters = wait["approvers"] or [], wait["starters"] or []
        if any("*" in each for each in (*approvers, *starters)):
            return Standing(self._host, self._lookup.row(wait["run"]), wait["request"]).is_addressed_to(
                person
            )
        return person in (approvers or wait["notified"] or []) and not ev.is_among(person, starters)

    def request_outcome(self, run: str, request: str, person: str | None = None) -> reports.RequestOutcome:
        """Counts a decision that no worker has taken in yet. With `person`, it must be addressed to them."""
        unknown = NotFound(f"Run {run} has no such request.")
        try:
            standing = Standing(self._host, self._lookup.row(run), request)
        except (KeyError, NotFound):
            raise unknown from None
        if person is not None and not standing.is_addressed_to(person):
            raise unknown
        decided = standing.request.decided
        by, at = (decided.by, when(decided.at)) if decided else (None, None)
        return {"status": self._status(standing), "by": by, "at": at}

    def link(self, token: str) -> reports.LinkReport:
        """The request behind an approval link. It decides nothing. An unknown token is `NotFound`."""
        return self._report(*self._find(token))

    def decide_by_link(
        self,
        token: str,
        verdict: Literal["approved", "rejected", "answered"],
        *,
        comment: str | None = None,
        value: Json = None,
    ) -> None:
        """Decide as the link's recipient, once. The run then belongs to the workers."""
        standing, recipient = self._find(token)
        report = self._report(standing, recipient)
        if report["status"] != "open":
            raise Refused("The request is no longer open.", code="already_decided")
        if report["refusal"] is not None:
            raise Refused(report["refusal"], code="not_allowed")
        if report["voted"]:
            raise Refused("This link has been used.", code="already_decided")
        run, request, by = standing.state.id, standing.request.opened.id, recipient.name
        if verdict == "answered":
            self._decisions.answer(run, value=value, request=request, by=by, detach=True)
        else:
            give = {"approved": self._decisions.approve, "rejected": self._decisions.reject}[verdict]
            give(run, request=request, comment=comment, by=by, detach=True)

    def _find(self, token: str) -> tuple[Standing, ev.Recipient]:
        link = invitations.find(self._host.store, token)
        if link is None or not (rows := self._host.store.runs(RunQuery(ids=[link.run]))):
            raise NotFound("There is no such link.")
        standing = Standing(self._host, rows[0], link.request)
        return standing, standing.request.opened.recipients[link.recipient]

    def _report(self, standing: Standing, recipient: ev.Recipient) -> reports.LinkReport:
        request, status = standing.request, self._status(standing)
        opened, decided, is_open = request.opened, request.decided, status == "open"
        return {
            "kind": opened.kind,
            "title": opened.title,
            # A link lies in a mailbox for years, so it shows the data only while there is a need.
            "details": opened.details if is_open else None,
            "schema": opened.schema if is_open else None,
            "person": recipient.name,
            "status": status,
            "expires_at": when(opened.expires_at),
            "quorum": opened.quorum,
            "votes": votes(request),
            "voted": is_open and standing.has_approved(recipient.name),
            "refusal": _refusal(standing, recipient) if is_open else None,
            "by": decided.by if decided else None,
            "at": when(decided.at) if decided else None,
            "comment": decided.comment if decided else None,
        }

    def _status(self, standing: Standing) -> str:
        request, now = standing.request, self._host.clock.now()
        if request.decided is not None:
            return request.decided.verdict
        if standing.is_withdrawn:
            return "withdrawn"
        ends = (request.opened.expires_at, standing.state.deadline)
        return "expired" if any(end is not None and now >= end for end in ends) else "open"


def _refusal(standing: Standing, recipient: ev.Recipient) -> str | None:
    if not standing.request.opened.counts_link_of(recipient):
        return f"This must be decided by name, and the link was sent to {recipient.name}, not to one person."
    refused = standing.refusal_of(recipient.name)
    return refused.message if refused else None
