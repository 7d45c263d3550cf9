"""The events of waits for people, for child runs and for events from outside."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from whyflow import structs
from whyflow.failures import FailureRecord
from whyflow.journal.events.base import Ending, Event, UnitEvent
from whyflow.values import Json


def is_among(person: str, people: Iterable[str]) -> bool:
    """For keeping someone out, or counting them once: `Ada` must not pass for another than `ada`."""
    return any(person.casefold() == each.casefold() for each in people)


@structs.frozen
class Recipient:
    """A connection that is sent a link to a request, and the one person whom it reaches, if it says."""

    connection: str
    person: str | None = None

    @property
    def name(self) -> str:
        return self.person or self.connection


@structs.define(eq=False, repr=False, kw_only=True)
class RequestOpened(UnitEvent):
    """Rules for key names don't apply to `schema`: its `password` describes one, and isn't one.

    starters: without `self_approval`, those who started or retried the run, and so may not decide.
    """

    DATA = ("schema", "approvers", "starters")
    SHOWN = ("title", "details")

    key: str
    id: str
    kind: Literal["approval", "question"]
    title: Json
    details: Json = None
    schema: Json = None
    approvers: tuple[str, ...] = ()
    expires_at: float | None = None
    quorum: int = 1
    self_approval: bool = True
    starters: tuple[str, ...] = ()
    recipients: tuple[Recipient, ...] = ()

    def objection_to(self, person: str) -> Literal["not_named", "starter"] | None:
        if self.approvers and person not in self.approvers:
            return "not_named"
        return "starter" if is_among(person, self.starters) else None

    def counts_link_of(self, recipient: Recipient) -> bool:
        """A shared address could stand for the starter, or for someone who has already approved."""
        return recipient.person is not None or (self.quorum == 1 and self.self_approval)

    @property
    def notified(self) -> list[str]:
        """The names under which its links decide."""
        return list(dict.fromkeys(each.name for each in self.recipients if self.counts_link_of(each)))


@structs.define(eq=False, repr=False)
class RequestVoted(Event):
    """An approval that is short of the quorum, numbered from 0. The one that completes it is the decision."""

    DATA = ("comment", "by")

    request: str
    number: int
    by: str
    comment: Json = None


@structs.define(eq=False, repr=False)
class RequestDecided(Event):
    DATA = ("comment", "value", "by")

    request: str
    verdict: Literal["approved", "rejected", "answered", "expired"]
    by: str | None = None
    comment: Json = None
    value: Json = None


@structs.define(eq=False, repr=False)
class ChildStarted(UnitEvent):
    """reused: it is a child of the origin that had succeeded, and doesn't run again."""

    key: str
    run: str
    workflow: str
    reused: bool = False


@structs.define(eq=False, repr=False)
class ChildEnded(Event):
    """in_doubt: it left a write in doubt. wrote: it or a descendant sent any, which may be `undoable`."""

    DATA = ("output",)

    run: str
    status: Ending
    output: Json = None
    failure: FailureRecord | None = None
    cost: float | None = 0.0
    in_doubt: bool = False
    wrote: bool = False
    undoable: bool = False


@structs.define(eq=False, repr=False, kw_only=True)
class EventAwaited(UnitEvent):
    """key: that of the operation. name: the event's key. id: the same with the project, hashed."""

    DATA = ("name", "schema")

    key: str
    id: str
    name: Json
    schema: Json = None
    expires_at: float


@structs.define(eq=False, repr=False)
class EventAnnounced(Event):
    """The event with this id has been stored, so whoever waits for it looks again."""

    id: str


@structs.define(eq=False, repr=False)
class EventReceived(UnitEvent):
    """The wait of the operation `key` is over. Without `sent_at`, nothing came in time."""

    DATA = ("value", "by")

    key: str
    value: Json = None
    by: str | None = None
    sent_at: float | None = None
