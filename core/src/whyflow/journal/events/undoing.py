"""The events of undoing."""

from __future__ import annotations

from whyflow import structs
from whyflow.items import Item
from whyflow.journal.events.base import Event, Parent, UndoOutcome, UnitEvent


@structs.frozen
class Reversal:
    """Something to undo: the write at `slot`, the step as a `whole`, or what the run `run` did for the step.

    place: its turn among the run's writes and children. kept: a retry kept it from `run`, else a
    child. assumed: a step above has been undone as a whole, so it only has to be counted as undone.
    """

    step: str
    item: Item
    slot: str
    run: str | None = None
    place: float = -1.0
    whole: bool = False
    kept: bool = False
    assumed: bool = False

    @property
    def name(self) -> tuple[str, str | None]:
        return self.slot, self.run


@structs.define(eq=False, repr=False, kw_only=True)
class UndoStarted(Event):
    """A sweep begins: for the group at `step` and `item`, or else for the run. One that has ended reopens.

    by: the person who asked, perhaps through other runs. pending, done, leave, consent: what they said.
    asker: the unit of another run that waits for it. kept: the steps that it asks for, if not all.
    askers: the runs that have no more use for these writes.
    """

    id: str
    reversals: tuple[Reversal, ...]
    step: str | None = None
    item: Item = None
    by: str | None = None
    pending: bool = False
    done: tuple[str, ...] = ()
    leave: tuple[str, ...] = ()
    consent: tuple[str, ...] = ()
    asker: Parent | None = None
    kept: tuple[tuple[str, Item], ...] = ()
    askers: tuple[str, ...] = ()


@structs.define(eq=False, repr=False)
class UndoBegan(UnitEvent):
    """This unit sets to work on the next `count` reversals of a sweep."""

    sweep: str
    count: int = 1


@structs.define(eq=False, repr=False)
class UndoSettled(Event):
    """A reversal needs no work."""

    slot: str
    run: str | None
    outcome: UndoOutcome
    by: str | None = None


@structs.define(eq=False, repr=False)
class UndoAnswered(UnitEvent):
    """The run that was asked is through. changed: it undid something. stuck: the rest needs a person."""

    request: str
    changed: bool = False
    left: bool = False
    stuck: bool = False


@structs.define(eq=False, repr=False)
class UndoEnded(Event):
    """What the sweep hasn't seen to is left to a person."""

    sweep: str
