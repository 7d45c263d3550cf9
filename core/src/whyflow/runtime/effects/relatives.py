"""What the other runs of a job have written. Plans foresee with this what admission then enforces."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

import attrs

from whyflow import structs
from whyflow.contracts.store import RunQuery
from whyflow.journal import jobs as names
from whyflow.journal.state import RunState
from whyflow.journal.units import Child, Entry, Frame, Loop, Unit
from whyflow.runtime.host import Host
from whyflow.runtime.runs import job_members
from whyflow.runtime.runs.replay import Reader
from whyflow.values import HIDDEN, compact, dig
from whyflow.workflow.definition import Step


@structs.frozen
class EarlierWrite:
    """A ledger entry of a related run. Without `entry`, it is whatever a deleted run may have written."""

    run: str
    job: str = ""
    entry: Entry | None = None

    @property
    def state(self) -> str:
        if self.entry is None:
            return "unknown"
        return "done" if self.entry.state == "deduplicated" else self.entry.state

    @property
    def name(self) -> str:
        return self._name(in_doubt=self.state == "in_doubt")

    @property
    def undoing_name(self) -> str:
        assert self.entry is not None
        return names.undoing_name(self.run, self.entry.slot, self.entry.sendings)

    def is_in(self, consent: Container[str]) -> bool:
        """Consent that was given while it was under way also holds once it is in doubt."""
        return self.name in consent or self._name(in_doubt=False) in consent

    def _name(self, *, in_doubt: bool) -> str:
        if self.entry is None:
            return names.deleted_name(self.run)
        return names.write_name(self.job, self.run, self.entry.slot, self.entry.sendings, in_doubt=in_doubt)


@structs.frozen
class Members:
    """A job's runs as people see them, oldest first, and the trees of those that have been deleted."""

    states: list[RunState] = attrs.Factory(list)
    deleted: list[str] = attrs.Factory(list)

    def __bool__(self) -> bool:
        return bool(self.states or self.deleted)


class Relatives:
    """A reader of other runs, for one run or plan. Each answer is up to date, and costs only what is new."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._readers: dict[str, Reader] = {}
        self._elements: dict[tuple[Loop, Loop], dict[str, list[int]]] = {}

    def members(self, job: str, but: str | None = None) -> Members:
        listed = {run: tree for run, tree in job_members.members(self._host.store, job).items() if run != but}
        found = self.read(list(listed))
        return Members(
            list(found.values()),
            list(dict.fromkeys(tree for run, tree in listed.items() if run not in found)),
        )

    def read(self, runs: list[str]) -> dict[str, RunState]:
        """Those that still exist, in the order given."""
        rows = {row.id: row for row in self._host.store.runs(RunQuery(ids=runs))} if runs else {}
        for run, row in rows.items():
            if (reader := self._readers.get(run)) is None:
                reader = self._readers[run] = Reader(self._host, row)
            elif reader.length < row.length:
                reader.refresh()
        # One that was deleted between the two reads has lost its journal.
        whole = {run for run, row in rows.items() if self._readers[run].length >= row.length}
        return {run: self._readers[run].state for run in runs if run in whole}

    # The writes that a step would repeat

    def repeated_by(self, own: RunState, unit: Unit, others: Members, slot: str) -> list[EarlierWrite]:
        """What the others wrote for the same work as this step or item, which it doesn't go on from.

        `slot` is that of the write or child that it is about to start.
        """
        found = [EarlierWrite(tree) for tree in others.deleted]
        for state in others.states:
            for theirs in self._counterparts(own, unit, state):
                entries = (each for each in theirs.entries if (state.id, each.slot) not in own.covered)
                found += [
                    EarlierWrite(state.id, state.job, each) for each in entries if each.may_have_arrived
                ]
                children = [
                    each for each in theirs.children if not _is_seen_to(own, unit, state.id, each, slot)
                ]
                found += [each for each in self._below(children) if _may_have_arrived(each)]
        return found

    def _counterparts(self, own: RunState, unit: Unit, state: RunState) -> Iterator[Unit]:
        """The same step, or else those that may be it under another name; of a loop, the same items."""
        step, known = unit.step, state.workflow.by_id
        if step.id in known:
            steps = [step.id]
        else:
            gone = (each for each in known.values() if each.id not in own.workflow.by_id)
            steps = [each.id for each in gone if each.type == step.type]
        mine = [each for each in (unit, *unit.enclosing()) if each.index is not None][::-1]
        for other in steps:
            lineage = state.workflow.lineage(other)
            # Where the loops around it have changed, any of its items may be the same work.
            alike = len(mine) == sum(each.for_each is not None for each in lineage)
            repeats = any(each.repeat for each in lineage[:-1])
            for theirs in self._at_same_items(state.top, lineage, mine if alike else []):
                # An earlier round that this run has kept is work that it goes on from.
                kept = own.carried.get((other, theirs.item)) if repeats else None
                if kept is None or kept.status is None:
                    yield theirs

    def _at_same_items(self, frame: Frame, lineage: list[Step], mine: list[Unit]) -> Iterator[Unit]:
        """The units of the last step of `lineage`, in every round. `mine` has an item per loop, or none."""
        units = [whole := frame.steps[lineage[0].id]]
        if (loop := whole.loop) is not None:
            units = loop.units
            if mine and (own := mine[0].whole.loop) is not None and (index := mine[0].index) is not None:
                places = {index, *self._moved_from(own, index, loop)}
                units, mine = [units[each] for each in places if each < len(units)], mine[1:]
        for unit in units:
            if len(lineage) == 1:
                yield unit
            for inner in unit.frames if len(lineage) > 1 else ():
                yield from self._at_same_items(inner, lineage[1:], mine)

    def _moved_from(self, mine: Loop, item: int, theirs: Loop) -> list[int]:
        """Where an item's element stood in another run's list, if that was another list."""
        if (mine, theirs) not in self._elements:
            places = self._elements[mine, theirs] = {}
            if isinstance(theirs.items, list) and theirs.items != mine.items:
                for index, element in enumerate(theirs.items):
                    places.setdefault(compact(element), []).append(index)
        places, element = self._elements[mine, theirs], dig(mine.items, (item,))
        return places.get(compact(element), []) if places and element != HIDDEN else []

    def _below(self, children: Iterable[Child]) -> Iterator[EarlierWrite]:
        """Every entry of these children and their descendants."""
        for state in self.read([each.started.run for each in children]).values():
            yield from (EarlierWrite(state.id, state.job, each) for each in state.entries.values())
            yield from self._below(state.children.values())

    # The writes that may have undone earlier work

    def undoing(self, job: str, root: str, others: Members, tree: str | None = None) -> list[EarlierWrite]:
        """What `finally` wrote in the job and in those above it, since the run `root` began the work.

        `tree` is that of the run which asks, whose own ancestors can't have reached their `finally` yet.
        """
        line = [state for state in others.states if state.created.root_id == root]
        # A rerun's `finally` can undo the work too. If the first run is gone, nobody knows when that began.
        began = next((state.created.at for state in line if state.id == root), 0.0)
        trees = {state.created.tree for state in line}
        above = [
            state
            for each in (names.enclosing(job) if others.states else ())
            for state in self.members(each).states
            if not (state.ended is None and state.created.tree == tree)
        ]
        since = (
            state
            for state in (*others.states, *above)
            if state.created.tree in trees or state.ended is None or state.ended.at >= began
        )
        return [each for state in since if state.body for each in self._of_finally(state)]

    def _of_finally(self, state: RunState) -> list[EarlierWrite]:
        steps = [unit for unit in state.steps.values() if unit.step.final]
        units = [each for step in steps for each in step.walk()]
        found = [EarlierWrite(state.id, state.job, each) for unit in units for each in unit.entries]
        found += self._below(child for unit in units for child in unit.children)
        # One that failed may have done half of its work.
        return [
            each for each in found if each.entry and (_may_have_arrived(each) or each.entry.tried_and_failed)
        ]


def _may_have_arrived(write: EarlierWrite) -> bool:
    return write.entry is not None and write.entry.may_have_arrived


def _is_seen_to(own: RunState, unit: Unit, run: str, child: Child, starting: str) -> bool:
    """Whether this run keeps a relative's child, or has one of the same job, which checks its own writes."""
    if (child.unit.step.id, child.unit.item) != (unit.step.id, unit.item):
        return False
    if child.slot == starting or child.slot in own.earlier_children or (run, child.slot) in own.covered:
        return True
    return any(mine.slot == child.slot for mine in unit.children)


def latest_try(linked: RunState, others: Members) -> RunState:
    """The child to go on from: the linked one, or its last retry that has ended, whoever started that."""
    line = (each for each in reversed(others.states) if each.created.root_id == linked.created.root_id)
    return next((each for each in line if each.ended is not None), linked)
