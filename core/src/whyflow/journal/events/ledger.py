"""The events of the ledger of writes."""

from __future__ import annotations

from typing import Literal

from whyflow import structs
from whyflow.failures import FailureRecord
from whyflow.journal.events.base import Choice, EntryState, Event, UnitEvent
from whyflow.values import Json


@structs.frozen
class Lookout:
    """How a write will be looked for if it ends in doubt.

    sender: the lease holder that sends it. until: when that sender stops, if it keeps its deadline.
    """

    sender: str
    until: float
    look_for: float
    resend_after: float | None = None


@structs.define(eq=False, repr=False, kw_only=True)
class EffectStarted(UnitEvent):
    """A write is about to leave, perhaps not for the first time.

    operation: its key in the context, or "" for the step's own write, which sends what the attempt
        received. key: the idempotency key. key_hash: set for a business key, the only kind that is redacted.
    repeatable: sending it again is safe. state: other than in flight if nothing is sent; a deduplicated
        one names the `run` that made it. repeats: for a withheld one, the writes that it would repeat.
    sends_key: whether the other side gets the key; None if that isn't known.
    watch: set if it has a verify. undoable: its node type or tool brings an undo.
    callbacks: for a deduplicated one, by slot, the runs whose addresses `run` gave out in place of its own.
    """

    DATA = ("key",)
    SHOWN = ("input",)

    connector: str
    key: Json
    operation: str = ""
    input: Json = None
    key_hash: str | None = None
    repeatable: bool = False
    state: EntryState = "in_flight"
    run: str | None = None
    repeats: tuple[str, ...] = ()
    sends_key: bool | None = None
    watch: Lookout | None = None
    undoable: bool = False
    callbacks: dict[str, str] | None = None

    def data_fields(self) -> tuple[str, ...]:
        return self.DATA if self.key_hash else ()


@structs.define(eq=False, repr=False)
class EffectEnded(UnitEvent):
    """`output` is that of an operation, or what a reconciler found. reconciled: a plugin settled it.

    withdrawn: it never left, since at the same moment a related run entered the same write, or its own
        was stopped. adrift: it has a verify, and its sender was not seen to stop.
    """

    DATA = ("output",)

    operation: str
    state: Literal["done", "failed", "in_doubt"]
    output: Json = None
    failure: FailureRecord | None = None
    reconciled: bool = False
    withdrawn: bool = False
    adrift: bool = False


@structs.define(eq=False, repr=False)
class EffectSought(UnitEvent):
    """A look didn't find a write in doubt, or with a `failure` couldn't tell. The last has no `next_at`."""

    operation: str
    sender_gone: bool = False
    failure: FailureRecord | None = None
    next_at: float | None = None


@structs.define(eq=False, repr=False)
class EffectResolved(Event):
    """A person settled a write in doubt. `entry` is its slot, and `doubt` the id that they answered."""

    DATA = ("output",)

    entry: str
    choice: Choice
    by: str | None = None
    output: Json = None
    doubt: str | None = None


@structs.define(eq=False, repr=False, kw_only=True)
class KeyConflicted(UnitEvent):
    """The run `run` had used its business key for another request. `request` is its own fingerprint."""

    DATA = ("request",)

    key_hash: str
    run: str
    request: Json


@structs.define(eq=False, repr=False)
class ConflictKept(UnitEvent):
    """A person let the earlier write stand for its request too."""

    by: str | None = None
