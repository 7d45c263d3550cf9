"""The keys that steps have of their own, for events that come to their callback addresses.

Such a key names the run in which its address was given out. A retry keeps that run's, for as long as it
keeps a step that gave the address out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from whyflow.items import Item, prefixes
from whyflow.journal.addresses import Address, of_slot
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.workflow.definition import Step, Workflow


def own_key(state: RunState, slot: str) -> str:
    return f"callback:{state.callback_runs.get(slot, state.id)}:{slot}"


def receiver_slot(workflow: Workflow, receiver: str, giver_item: Item) -> str | None:
    """The slot of the unit whose address a step above means. None for a whole loop beside the receiver's."""
    depth = sum(
        (each.for_each is not None) + (each.repeat is not None) for each in workflow.lineage(receiver)
    )
    for item in islice(prefixes(giver_item), depth, None):
        return receiver if item is None else f"{receiver}[{item}]"
    return None


def givers(workflow: Workflow, writer: str, item: Item) -> Iterator[tuple[Step, Item]]:
    """The units whose addresses a write may carry: itself, and the `set` steps of its group that it reads."""
    steps = [workflow.by_id[writer]]
    for step in steps:
        if step.callbacks:
            slot = receiver_slot(workflow, step.id, item)
            yield step, item if slot is None else of_slot(slot)[1]
        read = (workflow.by_id[each] for each in step.reads if each in workflow.by_id)
        steps += [
            each for each in read if (each.type, each.group) == ("set", step.group) and each not in steps
        ]


def outdated_by_undo(workflow: Workflow, writer: str, item: Item) -> Iterator[Address]:
    """What must run again once a write is undone: who made its addresses, and who waited at them."""
    for step, its_item in givers(workflow, writer, item) if writer in workflow.by_id else ():
        yield step.id, its_item
        yield from map(
            of_slot, filter(None, (receiver_slot(workflow, each, item) for each in step.callbacks))
        )


def kept_runs(origin: RunState, target: Workflow, kept: Iterable[tuple[str, Item]]) -> dict[str, str]:
    """By slot, the runs whose keys a retry goes on with. `kept` are the units whose work it keeps."""
    if not any(step.callbacks for step in target.steps):
        return {}
    slots = (slot for step, item in kept if step in target.by_id for slot in _given_by(target, step, item))
    return {slot: origin.callback_runs.get(slot, origin.id) for slot in slots}


def inherited(state: RunState, giver: Unit, other: RunState) -> dict[str, str]:
    """By slot, the runs whose addresses another run gave out at the giver's place, as a retry of those."""
    slots = _given_by(state.workflow, giver.step.id, giver.item)
    return {slot: other.callback_runs[slot] for slot in slots if slot in other.callback_runs}


def adopt(state: RunState, giver: Unit, run: str, its_inherited: dict[str, str]) -> None:
    """The write of a related run stands for the giver's, and so does the address that it gave out."""
    for slot in _given_by(state.workflow, giver.step.id, giver.item):
        state.callback_runs.setdefault(slot, its_inherited.get(slot, run))


def _given_by(workflow: Workflow, giver: str, item: Item) -> Iterator[str]:
    for receiver in workflow.by_id[giver].callbacks:
        if "key" not in workflow.by_id[receiver].config and (slot := receiver_slot(workflow, receiver, item)):
            yield slot
