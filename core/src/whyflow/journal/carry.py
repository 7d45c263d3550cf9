"""What a retry keeps of the run that it continues."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from whyflow.failures import Refused
from whyflow.journal import events as ev
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.words import listing, suggestion
from whyflow.workflow.definition import Step, Workflow
from whyflow.workflow.graph import graph_of


@attrs.frozen
class Carry:
    """results: by step and item, what is reused. afresh: the steps that `--from` runs anew."""

    results: dict[tuple[str, int | None], ev.ResultCarried]
    links: ev.LinksCarried
    afresh: frozenset[str]

    @property
    def events(self) -> list[ev.Event]:
        return [*self.results.values(), *([self.links] if self.links.keys or self.links.children else [])]

    def reuses(self, step: str, item: int | None = None) -> bool:
        result = self.results.get((step, item))
        return result is not None and result.status is not None


def carry(origin: View, target: Workflow, from_step: str | None, now: float) -> Carry:
    """Raises `Refused` if the target version changed a step whose result would be reused."""
    state = origin.state
    afresh = _afresh(state, target, from_step)
    results: dict[tuple[str, int | None], ev.ResultCarried] = {}
    for step in target.steps:
        if step.id in state.steps and step.id not in afresh and not step.final:
            results.update({(step.id, each.item): each for each in _results(origin, step.id, now)})
    _refuse_changes(state.workflow, target, results)
    return Carry(results, _links(state, afresh, now), afresh)


def _afresh(state: RunState, target: Workflow, from_step: str | None) -> frozenset[str]:
    if from_step is None:
        return frozenset()
    if from_step not in target.by_id:
        raise Refused(f"{target.name} has no step {from_step}.", suggestion(from_step, target.by_id))
    return frozenset({from_step} | graph_of(target).downstream(from_step))


def _results(origin: View, step: str, now: float) -> Iterator[ev.ResultCarried]:
    state = origin.state
    unit = state.steps[step]
    if unit.step.final:
        return
    kept = unit.ending in ("succeeded", "skipped") or (unit.ending == "failed" and step in state.handled)
    if kept or unit.loop is not None:
        yield _result(origin, unit, now, finished=kept)
    elif (step, None) in state.carried:
        # The origin was itself a retry, and ended before it came to this step.
        yield _passed_on(origin, step, None)
    else:
        return
    items = unit.loop.units if unit.loop else []
    yield from (_result(origin, item, now) for item in items if kept or item.ending == "succeeded")
    waiting = state.carried.get((step, None))
    for index in range(len(items), len(waiting.items or ()) if waiting else 0):
        if (step, index) in state.carried:
            yield _passed_on(origin, step, index)


def _result(origin: View, unit: Unit, now: float, finished: bool = True) -> ev.ResultCarried:
    shown = origin.shown.unit(unit.step.id, unit.item)
    result = ev.ResultCarried(
        now,
        unit.step.id,
        unit.item,
        run=unit.carried.run if unit.carried and unit.reused else origin.state.id,
        status=unit.ending if finished else None,  # type: ignore[arg-type]
        failure=unit.failure if finished else None,
        skip=unit.skip,
        condition=unit.condition,
        reads=tuple(dict.fromkeys(unit.reads + (unit.attempts[-1].started.reads if unit.attempts else ()))),
        simulated=unit.simulated,
    )
    if unit.loop is not None and shown.loop is not None:
        result.items = ev.veil(unit.loop.items, shown.loop.items)
    else:
        result.output = ev.veil(unit.output, shown.output)
    return result


def _passed_on(origin: View, step: str, item: int | None) -> ev.ResultCarried:
    true, shown = origin.state.carried[step, item], origin.shown.carried[step, item]
    return attrs.evolve(
        true, output=ev.veil(true.output, shown.output), items=ev.veil(true.items, shown.items)
    )


def _refuse_changes(
    old: Workflow, new: Workflow, results: dict[tuple[str, int | None], ev.ResultCarried]
) -> None:
    changed = [
        step
        for (step, item), result in results.items()
        if item is None and _meaning(old, old.by_id[step], result) != _meaning(new, new.by_id[step], result)
    ]
    if changed:
        raise Refused(
            f"This version changes {listing(changed)}, whose result the retry would reuse.",
            f"Add --from {changed[0]} to run it afresh, or retry with the run's own version.",
            code="step_changed",
        )


def _meaning(workflow: Workflow, step: Step, result: ev.ResultCarried) -> object:
    """What decides a result. An unfinished loop may mend what it does, but not which items it has."""
    if result.status is None:
        return step.for_each
    child = isinstance(step.config, dict) and workflow.children.get(str(step.config.get("file")))
    plain = attrs.evolve(step, name=None, retry=None, timeout=None, parallel=1, mock=None, mask=None)
    return attrs.evolve(plain, reads=(), reads_status=()), child and child.text


def _links(state: RunState, afresh: frozenset[str], now: float) -> ev.LinksCarried:
    keys = {slot: key for slot, key in state.carried_keys.items() if slot not in state.entries}
    # A business key needn't be carried: the retry's step waits for the entry that holds it.
    doubts = (entry for entry in state.entries.values() if entry.state == "in_doubt")
    keys |= {entry.slot: entry.started.key for entry in doubts if entry.started.key_hash is None}
    children = state.earlier_children | {child.slot: run for run, child in state.children.items()}
    anew = afresh | {step.id for step in state.workflow.steps if step.final}
    return ev.LinksCarried(
        now, keys, {slot: run for slot, run in children.items() if step_of(slot) not in anew}
    )


def step_of(slot: str) -> str:
    return slot.partition(":")[0].partition("#")[0].partition("[")[0]
