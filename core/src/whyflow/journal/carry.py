"""What a retry keeps of the run that it continues."""

from __future__ import annotations

from collections.abc import Sequence, Set
from itertools import chain
from typing import TypeAlias

import attrs

from whyflow import structs
from whyflow.actions import amending
from whyflow.failures import Refused
from whyflow.items import Item, path_of, within
from whyflow.journal import events as ev
from whyflow.journal.addresses import Address, Places, beside, of_slot, way_to
from whyflow.journal.artifact_values import as_list
from whyflow.journal.callbacks import kept_runs, outdated_by_undo
from whyflow.journal.checkpoints import checkpoints_of
from whyflow.journal.outdating import Outdating, Results, ran_out_of_rounds, reopened
from whyflow.journal.reversals import is_undoable
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry, Unit
from whyflow.values import canonical
from whyflow.words import listing, suggestion
from whyflow.workflow.definition import Mock, Step, Workflow
from whyflow.workflow.graph import graph_of

Supplied: TypeAlias = dict[Address, ev.OutputSupplied]


@structs.frozen
class Carry:
    """results: by step and item, what is reused. A loop or group that goes on has a status of None.

    unchanged: the unfinished steps that have the very same job as before.
    """

    results: Results = attrs.Factory(dict)
    links: ev.LinksCarried = attrs.Factory(lambda: ev.LinksCarried(0.0))
    checkpoints: list[ev.CheckpointCarried] = attrs.Factory(list)
    unchanged: frozenset[str] = frozenset()
    supplied: Supplied = attrs.Factory(dict)
    target: Workflow | None = None
    undone: Sequence[Address] = ()

    @property
    def events(self) -> list[ev.Event]:
        links = [self.links] if self.links.keys or self.links.children or self.links.callbacks else []
        return [*self.results.values(), *self.supplied.values(), *links, *self.checkpoints]

    @property
    def keeps_work(self) -> bool:
        done = any(result.status == "succeeded" for result in self.results.values())
        return done or any(each.covers for each in self.checkpoints)

    def reuses(self, step: str, item: Item = None) -> bool:
        """A unit counts as reused when a loop or group around it is, even if it never had its turn."""
        results = map(self.results.get, way_to(self.target, step, item)) if self.target else ()
        return any(result is not None and result.status is not None for result in results)

    def reuses_all_of(self, step: str) -> bool:
        """Whether a step is reused in every item of the groups around it."""
        return self.target is not None and self._keeps(self.target.lineage(step), None)

    def _keeps(self, lineage: list[Step], item: Item) -> bool:
        result = self.results.get((lineage[0].id, item))
        if result is None or result.status is not None:
            return result is not None
        if len(lineage) == 1:
            return False
        if result.items is not None:
            indexes = range(len(ev.true_of(result.items)))
            return all(self._keeps(lineage, within(item, index)) for index in indexes)
        return lineage[0].repeat is None and self._keeps(lineage[1:], item)


def carry(
    origin: View,
    target: Workflow,
    from_step: str | None,
    now: float,
    outputs: Sequence[ev.OutputSupplied] = (),
    undone: Set[Address] = frozenset(),
) -> Carry:
    """What is `undone` runs again. Raises `Refused` if the target changed a step that would be reused."""
    state = origin.state
    afresh = _afresh(target, from_step)
    supplied = _unused_outputs(origin, target, afresh) | {(each.step, each.item): each for each in outputs}
    for step, item in supplied:
        if target.by_id[step].for_each is None:
            afresh.add(step, item)
    # A child that is partly undone goes on with what is left of it.
    children = {slot: run for slot, run in _children(state, afresh).items() if of_slot(slot) in undone}
    for place in undone:
        for outdated in (place, *outdated_by_undo(target, *place)):
            afresh.add(*outdated)
    found = _all_results(origin, target, afresh, supplied, now)
    # A retry of a run that succeeded is for the failures that it handled.
    repair = state.status == "succeeded" and from_step is None and not outputs
    Outdating(target, found, afresh, supplied).walk(repair=repair)
    _check_lists(target, supplied, afresh)
    results = {place: result for place, result in found.items() if not afresh.covers(*place)}
    _drop_outdated_skips(state, target, results)
    _refuse_changes(state, target, results)
    links = ev.LinksCarried(now, _keys(state, target, afresh, undone), _children(state, afresh) | children)
    reused = (place for place, each in results.items() if each.status not in (None, "skipped"))
    continued = (place for place in map(of_slot, chain(links.keys, links.children)) if place not in undone)
    links.callbacks = kept_runs(state, target, chain(reused, supplied, continued))
    kept = Carry(results, links, target=target)
    same = [step.id for step in target.steps if _is_unchanged(state, target, step, afresh, kept)]
    checkpoints = [
        each
        for step in same
        for each in checkpoints_of(origin, step, now)
        if (step, each.item) not in supplied and _goes_on(target, step, each.item, afresh, kept)
    ]
    anew = sorted(
        (each for each in undone if each[0] in target.by_id), key=lambda each: (path_of(each[1]), each[0])
    )
    return Carry(results, links, checkpoints, frozenset(same), supplied, target, anew)


def _unused_outputs(origin: View, target: Workflow, afresh: Places) -> Supplied:
    """Those supplied to the origin, which ended before their turn. Their work is still done."""
    unused: Supplied = {}
    for (step, item), each in origin.state.supplied.items():
        unit = origin.state.find(step, item)
        used = unit is not None and unit.ending in ("succeeded", "skipped")
        if not used and step in target.by_id and not afresh.covers(step, item):
            unused[step, item] = attrs.evolve(
                each, output=ev.veil(each.output, origin.shown.supplied[step, item].output)
            )
    return unused


def _check_lists(target: Workflow, supplied: Supplied, afresh: Places) -> None:
    """A loop with a supplied item keeps its list, so that the index still means the same element."""
    for place in supplied:
        for step, item in list(way_to(target, *place))[:-1]:
            if target.by_id[step].for_each is not None and afresh.covers(step, item):
                raise Refused(
                    f"{step} starts afresh and reads its list again, so none of its items can be supplied."
                )


def _drop_outdated_skips(state: RunState, target: Workflow, results: Results) -> None:
    """Decide again on a gate that nobody waived, and on what was held up by a write now known done."""
    mended = {entry.unit.step.id for entry in state.entries.values() if _counts_as_done(entry.unit)}
    dropped = Places(target)
    for (name, item), result in results.items():
        step, skip = target.by_id[name], result.skip
        if skip is None or not _is_decided_again(target, results, name, item):
            continue
        unasked = step.gate and skip.reason == "upstream_skipped" and _lacked_a_value(step, skip)
        if unasked or dropped.covers(skip.step or "", item) or (skip.by_failure and skip.step in mended):
            dropped.add(name, item)
    for place in [place for place in results if dropped.covers(*place)]:
        del results[place]


def _is_decided_again(target: Workflow, results: Results, step: str, item: Item) -> bool:
    """Whether this is a whole step, in a list that the retry goes through."""
    around = list(way_to(target, step, item))[:-1]
    return all(place[0] != step and place in results and results[place].status is None for place in around)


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


def _is_unchanged(state: RunState, target: Workflow, step: Step, afresh: Places, kept: Carry) -> bool:
    """Whether an unfinished step has the very same job as before. In a group, its item has a say too."""
    old = state.workflow.by_id.get(step.id)
    if old is None or step.final or step.repeat or step.is_group or _plain(old) != _plain(step):
        return False
    groups = zip(state.workflow.lineage(step.id)[:-1], target.lineage(step.id), strict=False)
    return (
        state.workflow.connections == target.connections
        and all(_shape(before) == _shape(now) and before.for_each == now.for_each for before, now in groups)
        and not (afresh.covers(step.id) or kept.reuses(step.id))
        and all(kept.reuses(other) for other in step.reads if target.by_id[other].group is None)
    )


def _goes_on(target: Workflow, step: str, item: Item, afresh: Places, kept: Carry) -> bool:
    """Whether one unit of an unchanged step reads what it read before."""
    if afresh.covers(step, item) or kept.reuses(step, item):
        return False
    groups = target.lineage(step)[:-1]
    unlisted = [each for each in groups if beside(target, each.id, item) not in kept.results]
    reads = (other for each in (*unlisted, target.by_id[step]) for other in each.reads)
    return all(kept.reuses(*beside(target, other, item)) for other in reads)


def _afresh(target: Workflow, from_step: str | None) -> Places:
    afresh = Places(target)
    if from_step is None:
        return afresh
    if from_step not in target.by_id:
        raise Refused(f"{target.name} has no step {from_step}.", suggestion(from_step, target.by_id))
    for step in {from_step} | graph_of(target).downstream(*(each.id for each in target.lineage(from_step))):
        afresh.add(step)
    return afresh


def _all_results(origin: View, target: Workflow, afresh: Places, supplied: Supplied, now: float) -> Results:
    """What the origin finished, and what it was itself handed and didn't come to, before any is outdated."""
    state = origin.state
    body = (unit for unit in state.steps.values() if not unit.step.final)
    found = {
        (each.step, each.item): each for unit in body for each in _results(origin, target, afresh, unit, now)
    }
    unused = [place for place in state.carried if place not in found and _is_unused(state, *place)]
    found |= {place: _passed_on(origin, *place) for place in unused}
    for place in (*unused, *(place for place in supplied if place[0] in state.workflow.by_id)):
        for around in list(way_to(state.workflow, *place))[:-1]:
            if around not in found and (unit := state.find(*around)) and (unit.loop or unit.inner):
                found[around] = reopened(_result(origin, unit, now))
    return {
        place: each for place, each in found.items() if (new := target.by_id.get(place[0])) and not new.final
    }


def _results(
    origin: View, target: Workflow, afresh: Places, unit: Unit, now: float
) -> list[ev.ResultCarried]:
    """Of a unit, and of all that is within it."""
    if _ending(unit) in ("succeeded", "skipped") or _is_handled(target, unit):
        return [_result(origin, each, now) for each in unit.walk() if each.started_at is not None]
    if ran_out_of_rounds(unit.step, unit.failure):
        afresh.add(unit.step.id, unit.item)
    parts = [each for part in unit.parts for each in _results(origin, target, afresh, part, now)]
    # A loop that has nothing to keep reads its list again, so that too can be mended.
    return [reopened(_result(origin, unit, now)), *parts] if parts else []


def _is_handled(target: Workflow, unit: Unit) -> bool:
    if unit.ending != "failed":
        return False
    if unit.index is None:
        return unit.frame.handled.get(unit.step.id) is unit
    step = target.by_id.get(unit.step.id, unit.step)
    return unit.whole.ending != "failed" and unit.step.on_item_error == step.on_item_error == "continue"


def _is_unused(state: RunState, step: str, item: Item) -> bool:
    """Whether a result that the origin was handed is still waiting for its turn."""
    *around, own = (state.find(*place) for place in way_to(state.workflow, step, item))
    if own is not None and own.carried is not None:
        return False
    return not any(each is not None and each.ending in ("succeeded", "skipped") for each in around)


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
        undoable=is_undoable(unit),
    )
    if unit.loop is not None and shown.loop is not None:
        result.items = ev.veil(unit.loop.items, shown.loop.items)
    elif unit.inner and ending == "succeeded" and _gives_its_steps(unit):
        result.of_steps = True
    elif _counts_as_done(unit):
        result.output = ev.veil(*(each.entries[unit.slot()].output for each in (origin.state, origin.shown)))
    else:
        result.output = ev.veil(unit.output, shown.output)
        if unit.own_artifacts:
            listed = as_list(unit.own_artifacts)
            result.artifacts = ev.veil(listed, listed if shown is unit else as_list(shown.own_artifacts))
    return result


def _gives_its_steps(group: Unit) -> bool:
    if group.carried is not None and group.reused:
        return group.carried.of_steps
    return group.step.output is None and group.step.repeat is None


def _passed_on(origin: View, step: str, item: Item) -> ev.ResultCarried:
    true, shown = origin.state.carried[step, item], origin.shown.carried[step, item]
    return attrs.evolve(
        true, **{name: ev.veil(getattr(true, name), getattr(shown, name)) for name in true.DATA}
    )


def _refuse_changes(state: RunState, target: Workflow, results: Results) -> None:
    first: dict[str, ev.ResultCarried] = {}
    for (step, item), result in results.items():
        if step not in first and not _is_in_open_loop(target, results, step, item):
            first[step] = result
    old, created = state.workflow, state.created
    changed = [
        step
        for step in dict.fromkeys(step for step, _ in results)
        if _shape(old.by_id[step]) != _shape(target.by_id[step])
        or (step in first and _meaning(old, created, first[step]) != _meaning(target, created, first[step]))
    ]
    if changed:
        raise Refused(
            f"This version changes {listing(changed)}, whose result the retry would reuse.",
            f"Add --from {changed[0]} to run it afresh, or retry with the run's own version.",
            code="step_changed",
            actions=[amending(from_step=[changed[0]])],
        )


def _is_in_open_loop(target: Workflow, results: Results, step: str, item: Item) -> bool:
    for place in way_to(target, step, item):
        loop = results.get(place)
        if place != (step, item) and loop is not None and loop.status is None and loop.items is not None:
            return True
    return False


def _meaning(workflow: Workflow, created: ev.RunCreated, result: ev.ResultCarried) -> object:
    """What decides a result. An unfinished loop may mend what it does, but not which items it has."""
    step = workflow.by_id[result.step]
    if result.status is None:
        return step.for_each, None if step.per_item else step.condition, step.else_of
    if step.is_group:
        return _plain(step), [each.id for each in workflow.inside[step.id]]
    child = isinstance(step.config, dict) and workflow.children.get(str(step.config.get("file")))
    pretence = created.mode == "test" and _pretence(workflow, step, created)
    return _plain(step), child and _texts(child), pretence


def _shape(step: Step) -> object:
    """What decides the addresses of a step's units, and of those within it."""
    return step.group, step.for_each is None, step.is_group, step.is_group and step.repeat is None


def _plain(step: Step) -> object:
    """A step without what has no bearing on its result."""
    plain = attrs.evolve(
        step, name=None, retry=None, timeout=None, parallel=1, mock=None, reads=(), verify=None, undo=None
    )
    return attrs.evolve(plain, config=canonical(step.config), on_key_conflict="fail", undo_on_failure=False)


def _texts(workflow: Workflow) -> object:
    return workflow.text, {path: _texts(child) for path, child in workflow.children.items()}


def _pretence(workflow: Workflow, step: Step, created: ev.RunCreated) -> object:
    case = next((each for each in workflow.tests if each.name == created.case), None)
    mock = Mock(case.mocks[step.id]) if case and step.id in case.mocks else step.mock
    failures = case.failures if case else {}
    return mock, {key: code for key, code in failures.items() if key.partition("[")[0] == step.id}


def _keys(state: RunState, target: Workflow, afresh: Places, undone: Set[Address]) -> dict[str, str]:
    """The keys of writes that were left in doubt. Only a sending that is known to be done ends the doubt.

    A business key needn't be carried: the retry's step waits for the entry that holds it.
    """
    keys = {slot: key for slot, key in state.carried_keys.items() if of_slot(slot) not in undone}
    for slot, entry in state.entries.items():
        if _left_in_doubt(entry) and entry.started.key_hash is None and not entry.unit.undo:
            keys[slot] = entry.started.key
        elif entry.state == "done":
            keys.pop(slot, None)
    return {slot: key for slot, key in keys.items() if not _may_shift(state, target, afresh, *of_slot(slot))}


def _may_shift(state: RunState, target: Workflow, afresh: Places, step: str, item: Item) -> bool:
    """Where a loop may get another list, an item must not be sent under the key of another."""
    if step not in target.by_id or step not in state.workflow.by_id:
        return False
    old, new = ([each for each in flow.lineage(step) if each.for_each] for flow in (state.workflow, target))
    if [each.for_each for each in old] != [each.for_each for each in new]:
        return True
    return any(afresh.covers(other, item) for loop in new for other in loop.reads)


def _left_in_doubt(entry: Entry) -> bool:
    """A person's word that it arrived, or their choice to fail it, doesn't make another key any safer."""
    settled = entry.resolution is not None and entry.state not in ("withheld", "undone")
    return entry.state == "in_doubt" or settled


def _children(state: RunState, afresh: Places) -> dict[str, str]:
    children = state.earlier_children | {child.slot: run for run, child in state.children.items()}
    return {slot: run for slot, run in children.items() if not _starts_anew(state, afresh, *of_slot(slot))}


def _starts_anew(state: RunState, afresh: Places, step: str, item: Item) -> bool:
    if afresh.covers(step, item):
        return True
    if step not in state.workflow.by_id:
        return "." in step  # An undo belongs to its own run.
    # Reusing the children of a poll that ran out of rounds would only run it out again.
    whole = state.find(*beside(state.workflow, step, item))
    ran_out = whole is not None and whole.failure is not None and whole.failure.code == "repeat_exhausted"
    return state.workflow.by_id[step].final or ran_out


def step_of(slot: str) -> str:
    return of_slot(slot)[0]
