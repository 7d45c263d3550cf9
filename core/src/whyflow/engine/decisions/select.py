"""Finding the one request or write that a person means, or saying why there isn't one."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from whyflow.actions import amending, on
from whyflow.explain.lookup import chosen_item
from whyflow.explain.wording import clock
from whyflow.failures import NotFound, Refused
from whyflow.items import Item, fits, item_words
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry, Request, Unit
from whyflow.words import listing, suggestion


@attrs.frozen
class Selection:
    """What a person said to narrow it down. `id` is that of a request, or a ledger entry's slot."""

    step: str | None = None
    item: Item = attrs.field(default=None, converter=chosen_item)
    id: str | None = None
    doubt: str | None = None

    def fits(self, state: RunState, unit: Unit, id: str, named: RunState) -> bool:
        """A child's request also goes by the step and item that started the child, and any by its groups."""
        parent = state.created.parent if state is not named else None
        places = [(each.step.id, unit.item) for each in (unit, *unit.enclosing())]
        places += [(parent.step, parent.item)] if parent else []
        here = any(self.step in (None, step) and fits(self.item, item) for step, item in places)
        return here and self.id in (None, id)


def choose_request(
    states: Sequence[RunState], choice: Selection, kind: str | None
) -> tuple[RunState, Request]:
    """`states` are the named run's, then those of its descendants that need a person."""
    named = states[0]
    every = [
        (state, each)
        for state in states
        for id, each in state.requests.items()
        if choice.fits(state, each.unit, id, named)
    ]
    open = [(state, each) for state, each in every if each.open]
    fitting = [(state, each) for state, each in open if kind in (None, each.opened.kind)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        names = [f"{_place(each.unit)} (--request {each.opened.id})" for _, each in fitting]
        raise Refused(
            f"Run {named.id} waits for several decisions: {listing(names)}.",
            "Name one by its step, --item or --request.",
            code="ambiguous",
            actions=[amending(step=[], item=[], request=[each.opened.id for _, each in fitting])],
            concerns=[state.id for state, _ in fitting],
        )
    if open:
        found, action = (
            ("a question", on("answer", named.id))
            if kind == "approval"
            else ("an approval", on("approve", named.id))
        )
        hint = f"Use `whyflow {action['kind']} {named.id}`."
        raise Refused(
            f"{_place(open[0][1].unit)} is {found}.", hint, actions=[action], concerns=[open[0][0].id]
        )
    if decided := [(each.decided, state.id) for state, each in every if each.decided is not None]:
        raise already_decided(*decided[-1])
    raise _nothing(named, choice, "a decision")


def already_decided(decision: ev.Event, run: str) -> Refused:
    when = clock(decision.at)
    if isinstance(decision, ev.EffectResolved):
        message = f"{decision.by} already settled that write ({decision.choice}), at {when}."
    elif isinstance(decision, ev.RequestDecided) and decision.verdict != "expired":
        message = f"It was already {decision.verdict} by {decision.by}, at {when}."
    else:
        message = f"The request expired at {when}."
    return Refused(message, code="already_decided", concerns=[run])


def choose_entry(states: Sequence[RunState], choice: Selection) -> tuple[RunState, Entry]:
    named = states[0]
    every = [
        (state, each)
        for state in states
        for slot, each in state.entries.items()
        if choice.fits(state, each.unit, slot, named)
    ]
    doubts = [
        (state, each)
        for state, each in every
        if each.can_resolve and choice.doubt in (None, each.doubt(state.id))
    ]
    # A write that a step is waiting on is meant before one that was only left behind.
    doubts = [(state, each) for state, each in doubts if each.unit.phase != "ended"] or doubts
    if len(doubts) == 1:
        return doubts[0]
    if doubts:
        names = [f"{_place(each.unit)} (--doubt {each.doubt(state.id)})" for state, each in doubts]
        raise Refused(
            f"Several writes are in doubt: {listing(names)}.",
            "Name one by its step, --item or --doubt.",
            code="ambiguous",
            actions=[amending(step=[], item=[], doubt=[each.doubt(state.id) for state, each in doubts])],
            concerns=[state.id for state, _ in doubts],
        )
    settled = [
        (event, state.id)
        for state, each in every
        for event in each.history
        if isinstance(event, ev.EffectResolved)
    ]
    if choice.doubt is not None:
        raise _stale(named, choice.doubt, settled)
    if settled:
        raise already_decided(*settled[-1])
    if wait := next((unit.wait for unit in named.blocked if unit.wait and unit.wait.key_hash), None):
        raise Refused.advising(
            f"Run {named.id} waits for a write of run {wait.run}, which has the same business key.",
            "Settle that one: {}",
            on("resolve", wait.run or named.id),
        )
    raise _nothing(named, choice, "a write in doubt to be settled")


def _stale(state: RunState, doubt: str, settled: list[tuple[ev.EffectResolved, str]]) -> Refused:
    answers = [already_decided(each, run) for each, run in settled if each.doubt == doubt]
    message = " ".join([f"The doubt {doubt} is not open any more.", *(each.message for each in answers)])
    hint = "`{}` says where it stands now."
    refused = Refused.advising(message, hint, on("why", state.id), code="already_decided")
    refused.concerns = [run for each, run in settled if each.doubt == doubt]
    return refused


def choose_conflict(states: Sequence[RunState], choice: Selection) -> tuple[RunState, Unit]:
    """The step or item that failed with `key_conflict`."""
    named = states[0]
    found = [
        (state, unit)
        for state in states
        for unit in state.all_units()
        if unit.conflict and not unit.kept and choice.fits(state, unit, unit.slot(), named)
    ]
    if len(found) > 1:
        names = listing([_place(unit) for _, unit in found])
        raise Refused(
            f"Several keys are in conflict: {names}.",
            "Name one by its step and --item.",
            code="ambiguous",
            actions=[amending(step=[], item=[])],
            concerns=[state.id for state, _ in found],
        )
    if not found:
        raise _nothing(named, choice, "a key conflict to be settled")
    return found[0]


def no_such_step(state: RunState, step: str) -> NotFound:
    return NotFound(f"{state.workflow.name} has no step {step}.", suggestion(step, state.workflow.by_id))


def _nothing(state: RunState, choice: Selection, what: str) -> Refused:
    if choice.step is not None and choice.step not in state.workflow.by_id:
        return no_such_step(state, choice.step)
    where = "".join(
        [
            f" at {choice.step}" if choice.step else "",
            "" if choice.item is None else f" for {item_words(choice.item)}",
            f" with the id {choice.id}" if choice.id else "",
        ]
    )
    return Refused.advising(
        f"Run {state.id} is not waiting for {what}{where}.",
        "`{}` says where it stands.",
        on("why", state.id),
        code="not_waiting",
    )


def _place(unit: Unit) -> str:
    return f"{unit.step.id} {item_words(unit.item)}".rstrip()
