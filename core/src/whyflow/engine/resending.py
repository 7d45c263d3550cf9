"""Which earlier writes a new run would make again. This foresees what `runtime.children` will do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set

import attrs

from whyflow.contracts.store import RunQuery
from whyflow.engine.steadiness import Steadiness
from whyflow.explain.plans import Resend, Risks
from whyflow.failures import Failure, Refused
from whyflow.journal.carry import Carry, carry
from whyflow.journal.state import RunState
from whyflow.journal.units import Child, Entry, Unit
from whyflow.runtime import keys, lineage
from whyflow.runtime.children import find_child
from whyflow.runtime.host import Host
from whyflow.runtime.replay import Reader, load_view
from whyflow.values import Json, dig, to_text
from whyflow.workflow.definition import Step, Workflow

_MAY_HAVE_ARRIVED = ("done", "in_doubt", "in_flight")


@attrs.frozen
class Job:
    """A run that is to be, and the runs that have been at the same job.

    earlier: the run that it follows first. gone: the ids of deleted ones. moved: inputs that may differ.
    """

    target: Workflow
    earlier: Sequence[RunState]
    gone: Sequence[str]
    carried: Carry
    moved: Set[str]
    retry: bool


def history(host: Host, states: Sequence[RunState]) -> tuple[list[RunState], list[str]]:
    """These runs followed by the rest of their lineages, and the ids of those that have been deleted."""
    found, gone = {state.id: state for state in states}, []
    for root in dict.fromkeys(state.created.root_id for state in states):
        for run, row in lineage.members(host.store, root).items():
            if row is None:
                gone.append(run)
            elif run not in found:
                found[run] = Reader(host, row).state
    return list(found.values()), gone


def risks_of(host: Host, job: Job) -> Risks:
    """Raises `Refused` if a child can't be continued."""
    return _Forecast(host, job).risks()


class _Forecast:
    def __init__(self, host: Host, job: Job) -> None:
        self._host = host
        self._job = job
        self._steady = Steadiness(job.earlier[0].workflow, job.target, job.carried, job.moved, job.retry)
        self._risks = Risks(unfinished=[state.id for state in job.earlier if state.ended is None])

    def risks(self) -> Risks:
        job, risks = self._job, self._risks
        slots: dict[str, list[Child]] = {}
        covered = {(each.run, slot) for each in job.carried.checkpoints for slot in each.covers}
        for state in job.earlier:
            guarded = {entry.unit for entry in state.entries.values() if self._is_guarded(entry)}
            for entry in state.entries.values():
                if entry.unit not in guarded and (state.id, entry.slot) not in covered:
                    risks.resends += self._resends(state, entry)
            for child in state.children.values():
                if child.unit not in guarded and (state.id, child.slot) not in covered:
                    slots.setdefault(child.slot, []).append(child)
        for slot, children in slots.items():
            self._foresee_child(slot, children)
        runs = [step for step in job.target.steps if not job.carried.reuses(step.id)]
        risks.resends += [
            Resend(step.id, None, run, "unknown")
            for step in runs
            if self._may_write(step)
            for run in job.gone
        ]
        if covered or any(result.status == "succeeded" for result in job.carried.results.values()):
            risks.undoing += [state.id for state in job.earlier if self._wrote_finally(state)]
        return risks

    def _successors(self, state: RunState, unit: Unit) -> list[Step]:
        """The steps that will do a unit's work again: its own, or else those that may be it, renamed."""
        target, carried = self._job.target, self._job.carried
        if (step := target.by_id.get(unit.step.id)) is not None:
            steps = [step]
        else:
            steps = [
                each for each in target.steps if each.type == unit.step.type and each.id not in state.steps
            ]
        return [step for step in steps if not carried.reuses(step.id, unit.item)]

    def _is_guarded(self, entry: Entry) -> bool:
        """Its business key will be deduplicated or waited for, which covers all that its step does."""
        key_hash, old = entry.started.key_hash, entry.unit.step
        if key_hash is None or entry.state not in (*_MAY_HAVE_ARRIVED, "deduplicated"):
            return False
        target = self._job.target
        steps = [target.by_id[old.id]] if old.id in target.by_id else target.steps
        same = [step for step in steps if step.idempotency_key == old.idempotency_key]
        steady = any(self._steady.holds(step.idempotency_key, step) for step in same)
        return steady and keys.find(self._host.store, key_hash) is not None

    def _resends(self, state: RunState, entry: Entry) -> Iterator[Resend]:
        if entry.state not in (*_MAY_HAVE_ARRIVED, "deduplicated"):
            return
        started, standing = entry.started, "done" if entry.state == "deduplicated" else entry.state
        for step in self._successors(state, entry.unit):
            note = self._note(entry, step)
            run = started.run or state.id
            yield Resend(step.id, entry.unit.item, run, standing, entry.slot, started.connector, note)

    def _note(self, entry: Entry, step: Step) -> str:
        key_hash = entry.started.key_hash
        if key_hash is not None:
            known = keys.find(self._host.store, key_hash) is not None
            return f"Its business key {'may not be the same' if known else 'has been forgotten'}."
        if step.id != entry.unit.step.id:
            return f"It may be {entry.unit.step.id} under a new name."
        if self._job.carried.links.keys.get(entry.slot) == entry.started.key:
            return "It keeps its idempotency key."
        return "It runs after any outcome, unless its `if` says no." if step.final else ""

    def _may_write(self, step: Step) -> bool:
        node = self._host.registry.node_types.get(step.type)
        effect = step.effect or (node and node.effect)
        return step.type == "workflow" or effect not in ("none", "read")

    def _wrote_finally(self, state: RunState, whole: bool = False) -> bool:
        if any(
            (whole or each.unit.step.final) and each.state in _MAY_HAVE_ARRIVED
            for each in state.entries.values()
        ):
            return True
        children = [run for run, child in state.children.items() if whole or child.unit.step.final]
        return any(self._wrote_finally(child, whole=True) for child in self._read(children))

    def _read(self, runs: Sequence[str]) -> list[RunState]:
        rows = {row.id: row for row in self._host.store.runs(RunQuery(ids=runs))} if runs else {}
        return [Reader(self._host, rows[run]).state for run in dict.fromkeys(runs) if run in rows]

    def _foresee_child(self, slot: str, children: list[Child]) -> None:
        linked = self._job.carried.links.children.get(slot)
        # The child that would be continued comes first.
        children = sorted(children, key=lambda child: child.started.run != linked)
        unit, runs = children[0].unit, [child.started.run for child in children]
        parent = next(state for state in self._job.earlier if runs[0] in state.children)
        for step in self._successors(parent, unit):
            states = self._read(runs)
            job = (
                self._child_job(step, unit.step, states, linked if step.id == unit.step.id else None)
                if states
                else None
            )
            if job is not None:
                found = self._risks_below(step, job)
                self._risks.resends += [
                    attrs.evolve(each, step=step.id, item=unit.item) for each in found.resends
                ]
                self._risks.undoing += found.undoing
                self._risks.unfinished += found.unfinished if parent.ended else []

    def _child_job(self, step: Step, old: Step, states: list[RunState], linked: str | None) -> Job | None:
        """None if the earlier child is sure to be reused as it is."""
        first = states[0]
        target = self._child_workflow(step)
        moved = self._moved(step, old, first, target) if target else set(first.workflow.inputs)
        continues = target is not None and first.id == linked and not moved
        if continues and first.status == "succeeded":
            return None
        carried = self._carry(step, first, target) if target and continues else Carry()
        return Job(target or first.workflow, *history(self._host, states), carried, moved, continues)

    def _child_workflow(self, step: Step) -> Workflow | None:
        """None where it is only known when the step runs."""
        if step.type != "workflow":
            return None
        file, name = dig(step.config, ("file",)), dig(step.config, ("name",))
        try:
            return find_child(self._host, self._job.target, file, name, test=False)[0]
        except Failure:
            return None

    def _moved(self, step: Step, old: Step, child: RunState, target: Workflow) -> set[str]:
        """The child's inputs that may get another value. Another workflow counts as all of them, and more."""
        if target.name != child.workflow.name:
            return {"", *child.workflow.inputs}
        given, before = (dig(each.config, ("inputs",)) or {} for each in (step, old))
        if not (isinstance(given, dict) and isinstance(before, dict)):
            return set() if given == before and self._steady.holds(given, step) else set(target.inputs)

        def stays(name: str) -> bool:
            if name not in given:
                defaults = [each.inputs[name].schema.get("default") for each in (target, child.workflow)]
                return name not in before and bool(defaults[0] == defaults[1])
            return given[name] == before.get(name) and self._steady.holds(
                given[name], step, lambda secret: self._is_in(secret, self._true_input(child, name))
            )

        return {name for name in target.inputs if name in child.workflow.inputs and not stays(name)}

    def _true_input(self, child: RunState, name: str) -> Json:
        [row] = self._host.store.runs(RunQuery(ids=[child.id]))
        return load_view(self._host, row)[0].state.created.inputs[name]

    def _is_in(self, secret: str, value: Json) -> bool:
        """A secret that has been rotated makes the child another job, which starts from the top."""
        text = self._host.find_secret(secret, self._job.target.folder)
        return bool(text) and str(text) in to_text(value)

    def _carry(self, step: Step, child: RunState, target: Workflow) -> Carry:
        [row] = self._host.store.runs(RunQuery(ids=[child.id]))
        try:
            return carry(load_view(self._host, row)[0], target, None, 0.0)
        except Refused as refused:
            if refused.code != "step_changed":
                raise
            message = f"The child run {child.id} can't be continued. {refused.message}"
            raise Refused(message, _from_hint(step), code=refused.code) from None

    def _risks_below(self, step: Step, job: Job) -> Risks:
        try:
            return risks_of(self._host, job)
        except Refused as refused:
            if refused.code == "step_changed":
                refused.hint = _from_hint(step)
            raise


def _from_hint(step: Step) -> str:
    return f"Add --from {step.id} to run it afresh, or retry with the run's own version."
