"""What an approval link shows."""

from __future__ import annotations

from typing import Annotated, TypedDict

from whyflow.reports.parts import VoteReport
from whyflow.reports.rules import Open, Rule, Time, Value
from whyflow.values import Json


class LinkReport(TypedDict):
    """One request, for the recipient of a link. `by`, `at` and `comment` are those of its decision."""

    kind: Open[str]
    title: Value[str]
    details: Value[Json]
    schema: Value[Json]
    person: Value[str]
    status: Open[str]
    expires_at: Open[Time | None]
    quorum: Open[int]
    votes: Open[list[VoteReport]]
    voted: Open[bool]
    refusal: Value[str | None]
    by: Open[str | None]
    at: Open[Time | None]
    comment: Value[str | None]


class RequestOutcome(TypedDict):
    """What became of a request. `status` is as in a `LinkReport`."""

    status: Annotated[str, Rule("approver")]
    by: Annotated[str | None, Rule("approver")]
    at: Annotated[Time | None, Rule("approver")]
