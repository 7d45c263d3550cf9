"""The keys that steps have of their own, for events that come to their callback addresses.

Such a key names the run in which its address was given out. A retry keeps that run's, for as long as it
keeps a step that gave the address out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from whyflow.items import Item, prefixes
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.workflow.definition import Workflow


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


def kept_runs(origin: RunState, target: Workflow, kept: Iterable[tuple[str, Item]]) -> dict[str, str]:
    """By slot, the runs whose keys a retry goes on with. `kept` are the units whose work it keeps."""
    if not any(step.callbacks for step in target.steps):
        return {}
    slots = (slot for step, item in kept if step in target.by_id for slot in _given_by(target, step, item))
    return {slot: origin.callback_runs.get(slot, origin.id) for slot in slots}


def adopt(state: RunState, giver: Unit, run: str) -> None:
    """The write of a related run stands for the giver's, and so does the address that it gave out."""
    for slot in _given_by(state.workflow, giver.step.id, giver.item):
        state.callback_runs.setdefault(slot, run)


def _given_by(workflow: Workflow, giver: str, item: Item) -> Iterator[str]:
    for receiver in workflow.by_id[giver].callbacks:
        if "key" not in workflow.by_id[receiver].config and (slot := receiver_slot(workflow, receiver, item)):
            yield slot
