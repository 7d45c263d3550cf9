"""What a retry does afresh when a step gets another output: from a person, or from its failed items.

A step that merely came later keeps its result, so that its write isn't made again.
"""

from __future__ import annotations

from collections.abc import Collection, Set
from typing import NamedTuple, TypeAlias

import attrs

from whyflow.failures import FailureRecord
from whyflow.items import Item, in_round, within
from whyflow.journal import events as ev
from whyflow.journal.addresses import Address, Places, way_to
from whyflow.workflow.definition import Step, Workflow
from whyflow.workflow.graph import graph_of

Results: TypeAlias = dict[Address, ev.ResultCarried]


class _Above(NamedTuple):
    """What the steps around a group mean for those within.

    changed: they get another output. may_skip: they may end otherwise. any: the group stands below one.
    """

    changed: Set[str] = frozenset()
    may_skip: Set[str] = frozenset()
    any: bool = False


class Outdating:
    """A walk through the results that a retry could keep.

    What read a changed step, and every approval below one, joins `afresh`. A loop or group with a change
    within is opened again, and keeps the rest.
    """

    def __init__(
        self, target: Workflow, results: Results, afresh: Places, supplied: Collection[Address]
    ) -> None:
        self._target = target
        self._waits_for = graph_of(target).waits_for
        self._results = results
        self._afresh = afresh
        self._supplied = supplied
        self._around_supplied = {each for place in supplied for each in way_to(target, *place)}

    def walk(self, *, repair: bool) -> None:
        """With `repair`, what failed runs again, and so counts as changed."""
        self._of_steps(None, None, _Above(), repair)

    def _of_steps(self, group: str | None, item: Item, above: _Above, repair: bool) -> bool:
        """Whether any step of one pass gets another result. So too for the methods below."""
        changed, may_skip, passed = set(above.changed), set(above.may_skip), set[str]()
        for step in (step for step in self._target.inside[group] if not step.final):
            if below := above.any or not passed.isdisjoint(self._waits_for[step.id]):
                self._follow(step, item, changed, may_skip)
            around = _Above(changed, may_skip, below)
            if self._of_unit(step, item, around, repair):
                changed.add(step.id)
            if below or step.id in changed:
                passed.add(step.id)
        return len(changed) > len(above.changed)

    def _follow(self, step: Step, item: Item, changed: set[str], may_skip: set[str]) -> None:
        """For a step that stands below a changed one."""
        was_skipped = (result := self._results.get((step.id, item))) is not None and result.skip is not None
        reads = not changed.isdisjoint(step.reads)
        follows = not may_skip.isdisjoint((*(step.needs or ()), step.else_of, *step.reads))
        if step.gate or was_skipped or reads or follows:
            self._afresh.add(step.id, item)
        if follows or was_skipped or (reads and step.condition is not None):
            may_skip.add(step.id)

    def _of_unit(self, step: Step, item: Item, above: _Above, repair: bool) -> bool:
        place = step.id, item
        if self._afresh.covers(*place):
            return True
        result = self._results.get(place)
        if place in self._supplied:
            self._results.pop(place, None)
            return True
        if result is None or result.skip is not None:
            return place in self._around_supplied
        failed = repair and result.status in ("failed", "stopped")
        if result.items is not None:
            parts = [(step, within(item, index)) for index in range(len(ev.true_of(result.items)))]
            changed = sum(self._of_unit(step, each, above, repair) for _, each in parts) > 0
        elif passes := self._passes(step, item, result, failed):
            parts = [(inner, passes[-1]) for inner in self._target.inside[step.id]]
            changed = self._of_passes(step, item, passes, above, repair)
        elif failed or (result.status is not None and place in self._around_supplied):
            del self._results[place]
            return True
        else:
            return place in self._around_supplied
        if changed or failed:
            self._reopen(result, parts)
        return changed or failed

    def _passes(self, step: Step, item: Item, result: ev.ResultCarried, failed: bool) -> list[Item]:
        """The items of a group's rounds of which anything is kept."""
        if failed and ran_out_of_rounds(step, result.failure):
            self._afresh.add(step.id, item)
            return []
        inside, passes = self._target.inside.get(step.id, ()), list[Item]()
        while step.repeat is not None or not passes:
            each = in_round(item, len(passes) + 1) if step.repeat else item
            if not any((inner.id, each) in self._results for inner in inside):
                break
            passes.append(each)
        return passes

    def _of_passes(self, group: Step, item: Item, passes: list[Item], above: _Above, repair: bool) -> bool:
        for number, each in enumerate(passes, 1):
            # A later round made up for what failed in an earlier one.
            if self._of_steps(group.id, each, above, repair and number == len(passes)):
                for later in range(number + 1, len(passes) + 2) if group.repeat else ():
                    self._afresh.add(group.id, in_round(item, later))
                return True
        return False

    def _reopen(self, result: ev.ResultCarried, parts: list[tuple[Step, Item]]) -> None:
        """It goes on with the parts that were stopped, and those whose failure ended it."""
        self._results[result.step, result.item] = reopened(result)
        for step, item in parts:
            part = self._results.get((step.id, item))
            handling = step.on_item_error if step.id == result.step else step.on_error
            if part and (part.status == "stopped" or (part.status == "failed" and handling != "continue")):
                self._of_unit(step, item, _Above(), repair=True)


def reopened(result: ev.ResultCarried) -> ev.ResultCarried:
    return attrs.evolve(result, status=None, failure=None, output=None, of_steps=False)


def ran_out_of_rounds(step: Step, failure: FailureRecord | None) -> bool:
    """Such a group starts over, since what it did would only run it out again."""
    return (
        step.is_group
        and failure is not None
        and (failure.code, failure.step) == ("repeat_exhausted", step.id)
    )
