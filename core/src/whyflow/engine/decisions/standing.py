"""Where a request stands, counting what people have decided and no worker has yet taken in."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import attrs

from whyflow.contracts.store import RunQuery, RunRow, Signal
from whyflow.failures import Refused
from whyflow.journal import events as ev
from whyflow.journal.units import Request
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.event_split import from_batch
from whyflow.runtime.runs import replay
from whyflow.words import listing


def decision_key(request: str) -> str:
    return f"request:{request}"


def vote_key(request: str, number: int) -> str:
    """A signal's key is accepted once, so of two who vote at the same moment one must count again."""
    return f"vote:{request}:{number}"


def unread(signals: Iterable[Signal]) -> dict[str, Literal["decision", "vote"]]:
    """By request, what these signals bring. A decision follows the votes."""
    keys = [each.key.partition(":") for each in signals]
    votes: dict[str, Literal["decision", "vote"]] = {
        rest.rpartition(":")[0]: "vote" for kind, _, rest in keys if kind == "vote"
    }
    return votes | {rest: "decision" for kind, _, rest in keys if kind == "request"}


def _lineage(host: Host, row: RunRow) -> list[str]:
    """The ids of a run and of those above it."""
    parents = host.store.runs(RunQuery(ids=[row.parent])) if row.parent else []
    return [row.id, *(id for parent in parents for id in _lineage(host, parent))]


class Standing:
    """A request as people see it. Its true form needs the key, and is read only for a masked name."""

    def __init__(self, host: Host, row: RunRow, id: str) -> None:
        self._host, self._row, self._id = host, row, id
        # Signals first: one that is taken in between the two reads is then in both, and never in neither.
        prefixes = (decision_key(id), f"vote:{id}:")
        signals = host.store.signals(_lineage(host, row))
        self._signals = [each for each in signals if each.run == row.id and each.key.startswith(prefixes)]
        self._stop_is_coming = any(each.key.startswith(("stop:", "parent:")) for each in signals)
        self.state = replay.Reader(host, row, light=True).state
        self.request = self._with_signals(self.state.requests[id], sealed=False)

    @property
    def is_withdrawn(self) -> bool:
        """A stop counts from when it is stored, or a retry would reuse an approval given after it."""
        unit = self.request.unit
        stopped = self._stop_is_coming or unit.halt is not None
        over = unit.phase == "ended" or self.state.ended is not None
        return self.request.decided is None and (stopped or over)

    def _with_signals(self, request: Request, *, sealed: bool) -> Request:
        request = attrs.evolve(request, votes=list(request.votes))
        if request.open:
            batches = (
                each.batch if sealed else attrs.evolve(each.batch, sealed=None) for each in self._signals
            )
            news = [from_batch(each, self._host.vault)[0].true for each in batches]
            votes = {
                each.number: each for each in (*news, *request.votes) if isinstance(each, ev.RequestVoted)
            }
            request.votes = [votes[number] for number in sorted(votes)]
            request.decided = next((each for each in news if isinstance(each, ev.RequestDecided)), None)
        return request

    def _with_true_names(self) -> Request:
        opened = self.request.opened
        # Masking failed altogether if a list itself is hidden, and then it is read as single stars.
        names = (*opened.approvers, *opened.starters, *(each.by or "" for each in self.request.approvals))
        if not any("*" in each for each in names):
            return self.request
        state = replay.load_view(self._host, self._row, lean=True)[0].state
        return self._with_signals(state.requests[self._id], sealed=True)

    def has_approved(self, person: str) -> bool:
        return ev.is_among(person, [each.by or "" for each in self._with_true_names().approvals])

    def is_addressed_to(self, person: str) -> bool:
        """It is to its approvers, or without any, to those whom it notified."""
        opened = self._with_true_names().opened
        return person in (opened.approvers or opened.notified) and opened.objection_to(person) is None

    def refusal_of(self, person: str) -> Refused | None:
        """Why that person may not decide, if they may not."""
        objection = self._with_true_names().opened.objection_to(person)
        if objection == "not_named":
            approvers = listing(self.request.opened.approvers, "or")
            return Refused(f"Only {approvers} may decide this, and you are {person}.", code="not_allowed")
        if objection == "starter":
            message = f"This run was started or retried by or for {person}, so someone else must decide."
            return Refused(message, code="not_allowed")
        return None
