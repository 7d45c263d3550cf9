"""What every event has, and the values that several kinds hold."""

from __future__ import annotations

from typing import ClassVar, Literal, TypeAlias

import attrs

from whyflow import structs
from whyflow.items import Item
from whyflow.values import Json

Ending: TypeAlias = Literal["succeeded", "failed", "cancelled", "expired", "rejected"]
StopKind: TypeAlias = Literal["cancel", "expire", "kill"]
SkipReason: TypeAlias = Literal[
    "condition_false", "alternative_ran", "upstream_skipped", "upstream_failed", "not_approved"
]
EntryState: TypeAlias = Literal[
    "in_flight", "done", "failed", "in_doubt", "simulated", "deduplicated", "withheld", "undone"
]
UndoOutcome: TypeAlias = Literal["undone", "left", "nothing"]
HandOver: TypeAlias = Literal["stopped", "full", "unattended"]
Choice: TypeAlias = Literal["done", "resend", "fail"]


@structs.define
class Veiled:
    """Stands in a `DATA` or `SHOWN` field, until it is recorded, where the value has hidden origins."""

    true: Json
    shown: Json


def veil(true: Json, shown: Json) -> Json:
    return true if shown is true else Veiled(true, shown)


def true_of(value: Json) -> Json:
    return value.true if type(value) is Veiled else value


@structs.frozen
class Wait:
    """What a step waits for.

    reason: for a timer `wait`, `retry`, `poll` or `hand_over`; for in_doubt `key` if the write is another
        step's, which has the business key, `verify` while it is looked for,
        or `repeat` if its own would repeat that of a related run.
    until: when it wakes by itself. request, entry, run: the request, ledger entry or other run in question.
    unsettled: a write that it would repeat may yet turn out not to have been made. doubt: that of the
    write which has its business key.
    connection, line, limit: for a turn on a connection, which is a timer that may be cut short. Its reason is
        `rate`, `at_once` or `slowed`, and `limit` has the connection's own in words.
    """

    kind: Literal["timer", "approval", "question", "in_doubt", "child", "event"]
    reason: str = ""
    until: float | None = None
    request: str | None = None
    entry: str | None = None
    run: str | None = None
    key_hash: str | None = None
    needs_person: bool = False
    unsettled: bool = False
    undoing: bool = False  # The write that has its business key is being undone.
    doubt: str | None = None
    event: str | None = None  # The id of the event from outside.
    connection: str | None = None
    line: str | None = None
    limit: str | None = None

    @property
    def look_is_due(self) -> bool:
        return self.reason == "verify" and self.until is None

    @property
    def watches(self) -> bool:
        """Whether what another run does can end it, which no signal tells of."""
        return self.key_hash is not None or self.unsettled


@structs.frozen
class Origin:
    kind: Literal["retry", "rerun"]
    run: str
    from_step: str | None = None


@structs.frozen
class Parent:
    run: str
    step: str
    item: Item = None


@structs.define(eq=False, repr=False)
class Event:
    """Something that happened in a run, at the time `at`."""

    DATA: ClassVar[tuple[str, ...]] = ()
    SHOWN: ClassVar[tuple[str, ...]] = ()

    at: float

    def data_fields(self) -> tuple[str, ...]:
        return self.DATA

    def _values(self) -> dict[str, object]:
        return attrs.asdict(self, recurse=False)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._values()})"


@structs.define(eq=False, repr=False)
class UnitEvent(Event):
    """An event of a step, or of one of its items."""

    step: str
    item: Item
