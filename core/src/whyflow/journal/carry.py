"""What a retry keeps of the run that it continues."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import attrs

from whyflow.actions import amending
from whyflow.failures import Refused
from whyflow.journal import events as ev
from whyflow.journal.artifact_values import as_list
from whyflow.journal.checkpoints import checkpoints_of
from whyflow.journal.outdating import outdated
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry, Unit
from whyflow.values import canonical
from whyflow.words import listing, suggestion
from whyflow.workflow.definition import Mock, Step, Workflow
from whyflow.workflow.graph import graph_of

Results: TypeAlias = dict[tuple[str, int | None], ev.ResultCarried]
Supplied: TypeAlias = dict[tuple[str, int | None], ev.OutputSupplied]


@attrs.frozen
class Carry:
    """results: by step and item, what is reused. A loop that goes on is there with a status of None.

    unchanged: the unfinished steps that have the very same job as before.
    """

    results: Results = attrs.Factory(dict)
    links: ev.LinksCarried = attrs.Factory(lambda: ev.LinksCarried(0.0))
    checkpoints: list[ev.CheckpointCarried] = attrs.Factory(list)
    unchanged: frozenset[str] = frozenset()
    supplied: Supplied = attrs.Factory(dict)

    @property
    def events(self) -> list[ev.Event]:
        links = [self.links] if self.links.keys or self.links.children else []
        return [*self.results.values(), *self.supplied.values(), *links, *self.checkpoints]

    @property
    def keeps_work(self) -> bool:
        done = any(result.status == "succeeded" for result in self.results.values())
        return done or any(each.covers for each in self.checkpoints)

    def reuses(self, step: str, item: int | None = None) -> bool:
        """An item counts as reused when its whole loop is, even if it never had its turn."""
        results = (self.results.get((step, None)), self.results.get((step, item)))
        return any(result is not None and result.status is not None for result in results)


def carry(
    origin: View,
    target: Workflow,
    from_step: str | None,
    now: float,
    outputs: Sequence[ev.OutputSupplied] = (),
) -> Carry:
    """Raises `Refused` if the target version changed a step whose result would be reused."""
    state = origin.state
    afresh = _afresh(target, from_step)
    supplied = _unused_outputs(origin, target, afresh) | {(each.step, each.item): each for each in outputs}
    failed = _failed_rows(state, target) if from_step is None and not outputs else set()
    afresh |= outdated(state, target, failed | {each.step for each in outputs})
    afresh |= {step for step, item in supplied if item is None}
    results: Results = {}
    for step in target.steps:
        old = state.workflow.by_id.get(step.id)
        if old is not None and step.id not in afresh and not (step.final or old.final):
            results.update({(step.id, each.item): each for each in _results(origin, step, now)})
    _reopen_loops(origin, target, supplied, afresh, results, now)
    _drop_failures(results, failed)
    _drop_outdated_skips(state, target, results)
    _refuse_changes(state, target, results)
    links = ev.LinksCarried(now, _keys(state, target, afresh), _children(state, afresh))
    kept = Carry(results, links)
    same = [step.id for step in target.steps if step.id not in afresh and _goes_on(state, target, step, kept)]
    checkpoints = [
        each
        for step in same
        for each in checkpoints_of(origin, step, now)
        if not kept.reuses(step, each.item) and (step, each.item) not in supplied
    ]
    return Carry(results, links, checkpoints, frozenset(same), supplied)


def _failed_rows(state: RunState, target: Workflow) -> set[str]:
    """Of a run that succeeded, the steps whose failures were handled. A retry of it is for those."""
    return state.handled.keys() & target.by_id.keys() if state.status == "succeeded" else set()


def _drop_failures(results: Results, steps: set[str]) -> None:
    """A loop keeps its list and its finished items, and goes on with the others."""
    for (step, item), result in list(results.items()):
        if step in steps and result.items is None and result.status in ("failed", "stopped"):
            del results[step, item]
            if item is not None:
                results[step, None] = attrs.evolve(results[step, None], status=None, failure=None)
        elif step in steps and result.status == "failed":
            results[step, item] = attrs.evolve(result, status=None, failure=None)


def _unused_outputs(origin: View, target: Workflow, afresh: set[str]) -> Supplied:
    """Those supplied to the origin, which ended before their turn. Their work is still done."""
    unused: Supplied = {}
    for (step, item), each in origin.state.supplied.items():
        unit = origin.state.steps[step]
        turns = [unit] if item is None else unit.loop.units[item : item + 1] if unit.loop else []
        used = any(turn.ending in ("succeeded", "skipped") for turn in turns)
        if not used and step in target.by_id and step not in afresh:
            unused[step, item] = attrs.evolve(
                each, output=ev.veil(each.output, origin.shown.supplied[step, item].output)
            )
    return unused


def _reopen_loops(
    origin: View, target: Workflow, supplied: Supplied, afresh: set[str], results: Results, now: float
) -> None:
    """A loop with a supplied item keeps its list, so that the index still means the same element."""
    for step in {step for step, item in supplied if item is not None}:
        if step in afresh:
            raise Refused(
                f"{step} starts afresh and reads its list again, so none of its items can be supplied."
            )
        loop = results.get((step, None)) or _result(origin, origin.state.steps[step], now)
        results[step, None] = attrs.evolve(loop, status=None, failure=None)
        kept = ("succeeded", "skipped", *["failed"] * (target.by_id[step].on_item_error == "continue"))
        for place in [place for place in results if place[0] == step and place[1] is not None]:
            if place in supplied or results[place].status not in kept:
                del results[place]


def _drop_outdated_skips(state: RunState, target: Workflow, results: Results) -> None:
    """Decide again on a gate that nobody waived, and on what was held up by a write now known done."""
    mended = {entry.unit.step.id for entry in state.entries.values() if _counts_as_done(entry.unit)}
    dropped: set[str] = set()
    for step in target.steps:
        if (result := results.get((step.id, None))) is None or (skip := result.skip) is None:
            continue
        unasked = step.gate and skip.reason == "upstream_skipped" and _lacked_a_value(step, skip)
        if unasked or skip.step in dropped or (skip.by_failure and skip.step in mended):
            dropped.add(step.id)
    for place in [place for place in results if place[0] in dropped]:
        del results[place]


def _lacked_a_value(step: Step, skip: ev.Skip) -> bool:
    return not skip.by_failure and skip.step not in (*(step.needs or ()), step.else_of)


def _counts_as_done(unit: Unit) -> bool:
    """Whether it ended without success, and its own write has since been settled as done."""
    if unit.ending not in ("failed", "stopped") or unit.step.repeat is not None:
        return False
    return any(entry.settled_as_done and not entry.started.operation for entry in unit.entries)


def _ending(unit: Unit) -> str:
    """As it stands now that people have settled what was in doubt."""
    loop = unit.loop
    if loop is not None and unit.ending == "failed" and len(loop.units) == len(loop.items):
        whole = all(_ending(item) in ("succeeded", "skipped") for item in loop.units)
        return "succeeded" if whole else "failed"
    return "succeeded" if _counts_as_done(unit) else unit.ending


def _goes_on(state: RunState, target: Workflow, step: Step, kept: Carry) -> bool:
    """Whether an unfinished step has the very same job as before."""
    old = state.workflow.by_id.get(step.id)
    if old is None or step.final or step.repeat or kept.reuses(step.id):
        return False
    return (
        _plain(old) == _plain(step)
        and state.workflow.connections == target.connections
        and all(map(kept.reuses, step.reads))
    )


def _afresh(target: Workflow, from_step: str | None) -> set[str]:
    if from_step is None:
        return set()
    if from_step not in target.by_id:
        raise Refused(f"{target.name} has no step {from_step}.", suggestion(from_step, target.by_id))
    return {from_step} | graph_of(target).downstream(from_step)


def _results(origin: View, step: Step, now: float) -> list[ev.ResultCarried]:
    state = origin.state
    unit = state.steps[step.id]
    if _ending(unit) in ("succeeded", "skipped") or (unit.ending == "failed" and step.id in state.handled):
        return [_result(origin, each, now) for each in (unit, *(unit.loop.units if unit.loop else ()))]
    items = list(_finished_items(origin, unit, step, now))
    if unit.loop is not None:
        # A loop that has nothing to keep reads its list again, so that too can be mended.
        return [attrs.evolve(_result(origin, unit, now), status=None, failure=None), *items] if items else []
    # The origin may itself be a retry, which ended before it came to this step.
    return [_passed_on(origin, step.id, None), *items] if (step.id, None) in state.carried else []


def _finished_items(origin: View, unit: Unit, step: Step, now: float) -> Iterator[ev.ResultCarried]:
    had_turn = unit.loop.units if unit.loop else []
    handled = unit.ending != "failed" and unit.step.on_item_error == step.on_item_error == "continue"
    for item in had_turn:
        if _ending(item) in ("succeeded", "skipped") or (handled and item.ending == "failed"):
            yield _result(origin, item, now)
    loop = origin.state.carried.get((step.id, None))
    for index in range(len(had_turn), len(loop.items or ()) if loop else 0):
        if (step.id, index) in origin.state.carried:
            yield _passed_on(origin, step.id, index)


def _result(origin: View, unit: Unit, now: float) -> ev.ResultCarried:
    shown, ending = origin.shown.unit(unit.step.id, unit.item), _ending(unit)
    result = ev.ResultCarried(
        now,
        unit.step.id,
        unit.item,
        run=unit.carried.run if unit.carried and unit.reused else origin.state.id,
        status=ending,  # type: ignore[arg-type]
        failure=None if ending == "succeeded" else unit.failure,
        skip=unit.skip,
        condition=unit.condition,
        reads=tuple(dict.fromkeys(unit.reads + (unit.attempts[-1].started.reads if unit.attempts else ()))),
        simulated=unit.simulated,
        supplied_by=unit.supplied_by,
    )
    if unit.loop is not None and shown.loop is not None:
        result.items = ev.veil(unit.loop.items, shown.loop.items)
    elif _counts_as_done(unit):
        result.output = ev.veil(*(each.entries[unit.slot()].output for each in (origin.state, origin.shown)))
    else:
        result.output = ev.veil(unit.output, shown.output)
        if unit.own_artifacts:
            listed = as_list(unit.own_artifacts)
            result.artifacts = ev.veil(listed, listed if shown is unit else as_list(shown.own_artifacts))
    return result


def _passed_on(origin: View, step: str, item: int | None) -> ev.ResultCarried:
    true, shown = origin.state.carried[step, item], origin.shown.carried[step, item]
    return attrs.evolve(
        true, **{name: ev.veil(getattr(true, name), getattr(shown, name)) for name in true.DATA}
    )


def _refuse_changes(state: RunState, target: Workflow, results: Results) -> None:
    changed = [
        step
        for (step, item), result in results.items()
        if item is None
        and _meaning(state.workflow, state.created, result) != _meaning(target, state.created, result)
    ]
    if changed:
        raise Refused(
            f"This version changes {listing(changed)}, whose result the retry would reuse.",
            f"Add --from {changed[0]} to run it afresh, or retry with the run's own version.",
            code="step_changed",
            actions=[amending(from_step=[changed[0]])],
        )


def _meaning(workflow: Workflow, created: ev.RunCreated, result: ev.ResultCarried) -> object:
    """What decides a result. An unfinished loop may mend what it does, but not which items it has."""
    step = workflow.by_id[result.step]
    if result.status is None:
        return step.for_each, None if step.per_item else step.condition, step.else_of
    child = isinstance(step.config, dict) and workflow.children.get(str(step.config.get("file")))
    pretence = created.mode == "test" and _pretence(workflow, step, created)
    return _plain(step), child and _texts(child), pretence


def _plain(step: Step) -> object:
    """A step without what has no bearing on its result."""
    plain = attrs.evolve(
        step, name=None, retry=None, timeout=None, parallel=1, mock=None, reads=(), verify=None, undo=None
    )
    return attrs.evolve(plain, config=canonical(step.config), on_key_conflict="fail")


def _texts(workflow: Workflow) -> object:
    return workflow.text, {path: _texts(child) for path, child in workflow.children.items()}


def _pretence(workflow: Workflow, step: Step, created: ev.RunCreated) -> object:
    case = next((each for each in workflow.tests if each.name == created.case), None)
    mock = Mock(case.mocks[step.id]) if case and step.id in case.mocks else step.mock
    return mock, case and case.failures.get(step.id)


def _keys(state: RunState, target: Workflow, afresh: set[str]) -> dict[str, str]:
    """The keys of writes that were left in doubt. Only a sending that is known to be done ends the doubt.

    A business key needn't be carried: the retry's step waits for the entry that holds it.
    """
    keys = dict(state.carried_keys)
    for slot, entry in state.entries.items():
        if _left_in_doubt(entry) and entry.started.key_hash is None:
            keys[slot] = entry.started.key
        elif entry.state == "done":
            keys.pop(slot, None)
    # Where a loop may get another list, an item must not be sent under the key of another.
    shifting = {
        step.id
        for step in target.steps
        if (old := state.workflow.by_id.get(step.id)) is not None
        and (step.for_each != old.for_each or (step.for_each and not afresh.isdisjoint(step.reads)))
    }
    return {slot: key for slot, key in keys.items() if step_of(slot) not in shifting}


def _left_in_doubt(entry: Entry) -> bool:
    """A person's word that it arrived, or their choice to fail it, doesn't make another key any safer."""
    return entry.state == "in_doubt" or (entry.resolution is not None and entry.state != "withheld")


def _children(state: RunState, afresh: set[str]) -> dict[str, str]:
    children = state.earlier_children | {child.slot: run for run, child in state.children.items()}
    # Reusing the children of a poll that ran out of rounds would only run it out again.
    anew = afresh | {
        step
        for step, unit in state.steps.items()
        if unit.step.final or (unit.failure is not None and unit.failure.code == "repeat_exhausted")
    }
    return {slot: run for slot, run in children.items() if step_of(slot) not in anew}


def step_of(slot: str) -> str:
    return slot.partition(":")[0].partition("#")[0].partition("[")[0]
