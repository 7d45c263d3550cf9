"""The events of steps and items."""

from __future__ import annotations

from typing import Literal

from whyflow import structs
from whyflow.expressions import Condition
from whyflow.failures import FailureRecord
from whyflow.journal.events.base import SkipReason, UnitEvent, Wait
from whyflow.values import Json, Keys


@structs.frozen
class Skip:
    """`step` is the one that caused it. by_failure: the first cause in that chain is a failure."""

    reason: SkipReason
    step: str | None = None
    by_failure: bool = False


@structs.define(eq=False, repr=False)
class StepSkipped(UnitEvent):
    skip: Skip
    condition: Condition | None = None
    reads: tuple[Keys, ...] = ()


@structs.define(eq=False, repr=False)
class StepReused(UnitEvent):
    """Its carried result came into force."""


@structs.define(eq=False, repr=False)
class StepStarted(UnitEvent):
    """unavailable: the step for want of whose output a gate's condition couldn't be checked."""

    condition: Condition | None = None
    reads: tuple[Keys, ...] = ()
    unavailable: str | None = None


@structs.define(eq=False, repr=False)
class LoopStarted(UnitEvent):
    """A large list that was read as it is isn't stored again: `link` is its path.

    unavailable: the step that should have given a gate its list. The gate then asks once.
    """

    DATA = ("items",)
    SHOWN = ("near_misses",)

    items: Json = None
    link: Keys | None = None
    reads: tuple[Keys, ...] = ()
    unavailable: str | None = None
    near_misses: Json = None


@structs.define(eq=False, repr=False)
class StepParked(UnitEvent):
    """It waits between attempts: for a retry delay, a business key, or a person to settle its write."""

    wait: Wait


@structs.define(eq=False, repr=False)
class StepWoke(UnitEvent):
    """It goes on: its time has come, the business key has changed, or it needs another attempt at once."""


@structs.define(eq=False, repr=False)
class RoundEnded(UnitEvent):
    """A round of `repeat` ended. The next is due at `next_at`; None if there is no next."""

    DATA = ("collected",)
    SHOWN = ("near_misses",)

    condition: Condition | None = None
    reads: tuple[Keys, ...] = ()
    collected: Json = None
    next_at: float | None = None
    # Of all that this round and those before it have collected.
    size: int = 0
    near_misses: Json = None


@structs.define(eq=False, repr=False)
class OutputMade(UnitEvent):
    """A group's steps are over, and this is what its own `output` gave."""

    DATA = ("output",)
    SHOWN = ("near_misses",)

    output: Json = None
    reads: tuple[Keys, ...] = ()
    near_misses: Json = None


@structs.define(eq=False, repr=False)
class GroupTimedOut(UnitEvent):
    """Its steps are stopped, and then it fails."""

    failure: FailureRecord


@structs.define(eq=False, repr=False)
class StepEnded(UnitEvent):
    """The output isn't repeated: it is that of the last attempt, or made of those of the items or rounds."""

    status: Literal["succeeded", "failed", "stopped"]
    failure: FailureRecord | None = None
