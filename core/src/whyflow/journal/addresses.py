"""Addresses of units, worked out from the workflow alone, for runs that have no state yet."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from whyflow.items import Item, from_text, prefixes
from whyflow.workflow.definition import Workflow

Address: TypeAlias = tuple[str, Item]


def way_to(workflow: Workflow, step: str, item: Item) -> Iterator[Address]:
    """The loops, items and groups that an address lies within, outermost first, and then its own unit."""
    way, depth = list(prefixes(item)), 0
    for each in workflow.lineage(step):
        for inward in range(1 + (each.for_each is not None)):
            depth += inward
            if depth >= len(way):
                return
            yield each.id, way[depth]
        depth += each.repeat is not None


def beside(workflow: Workflow, other: str, item: Item) -> Address:
    """What `steps.OTHER` means to a unit with this item."""
    depth = sum(
        (each.for_each is not None) + (each.repeat is not None) for each in workflow.lineage(other)[:-1]
    )
    return other, list(prefixes(item))[: depth + 1][-1]


def of_slot(slot: str) -> Address:
    step, bracket, rest = slot.partition(":")[0].partition("[")
    return (step, from_text(rest.partition("]")[0])) if bracket else (step.partition("#")[0], None)


class Places:
    """A set of units, each with all that is within it. With no item, a step is there in every item."""

    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self._items: dict[str, set[Item]] = {}

    def add(self, step: str, item: Item = None) -> None:
        for each in self._workflow.family(step) if step in self._workflow.by_id else ():
            self._items.setdefault(each.id, set()).add(item)

    def covers(self, step: str, item: Item = None) -> bool:
        items = self._items.get(step)
        return items is not None and not items.isdisjoint(prefixes(item))
