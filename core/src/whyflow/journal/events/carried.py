"""What a retry brings along from its origin. These follow `RunCreated`."""

from __future__ import annotations

from typing import Literal

import attrs

from whyflow import structs
from whyflow.expressions import Condition
from whyflow.failures import FailureRecord
from whyflow.journal.events.base import Event, UnitEvent
from whyflow.journal.events.steps import Skip
from whyflow.values import Json, Keys


@structs.define(eq=False, repr=False)
class ResultCarried(UnitEvent):
    """The result of a step or item, made in the run `run`, to be used when its turn comes.

    A loop's items are carried one by one, and the loop itself with its `items`. With a `status` of None
    the loop is unfinished, and goes on with the items that weren't carried. So it is with a group and its
    steps. of_steps: the output is made of theirs, and isn't stored again.
    """

    DATA = ("output", "items", "artifacts")

    run: str
    status: Literal["succeeded", "failed", "skipped", "stopped"] | None
    output: Json = None
    items: Json = None
    failure: FailureRecord | None = None
    skip: Skip | None = None
    condition: Condition | None = None
    reads: tuple[Keys, ...] = ()
    simulated: bool = False
    artifacts: Json = None
    supplied_by: str | None = None
    of_steps: bool = False
    undoable: bool = False


@structs.define(eq=False, repr=False)
class OutputSupplied(UnitEvent):
    """A person's output for a step or item, to be used when its turn comes, in place of running it."""

    DATA = ("output",)

    by: str
    output: Json = None


@structs.define(eq=False, repr=False)
class LinksCarried(Event):
    """By slot: the keys of writes that were left in doubt, and the child runs that a retry continues.

    callbacks: the runs in which the addresses of steps with a key of their own were given out.
    """

    keys: dict[str, str] = attrs.Factory(dict)
    children: dict[str, str] = attrs.Factory(dict)
    callbacks: dict[str, str] = attrs.Factory(dict)


@structs.define(eq=False, repr=False)
class ConsentGiven(Event):
    """The writes that a plan showed, in order, as `journal.jobs` names them. A child gets its share."""

    writes: tuple[str, ...]


@structs.define(eq=False, repr=False)
class CheckpointCarried(UnitEvent):
    """A checkpoint that an unfinished step or item reached in the run `run`. See `Remembered.covers`."""

    DATA = ("value",)

    slot: str
    run: str
    value: Json = None
    covers: tuple[str, ...] = ()
    replay_version: int = 1
