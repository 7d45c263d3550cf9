"""Which earlier writes a new run would make again.

This is a forecast for people to consent to. Admission withholds whatever it fails to foresee.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set

import attrs

from whyflow import structs
from whyflow.actions import amending
from whyflow.contracts.store import RunQuery
from whyflow.engine.retry.plan import PlannedWrite, Risks
from whyflow.engine.retry.stable_inputs import StableInputs
from whyflow.explain.ledger import key_note
from whyflow.failures import Failure, Refused
from whyflow.journal.carry import Carry, carry
from whyflow.journal.state import RunState
from whyflow.journal.units import Child, Entry, Unit
from whyflow.runtime.attempts.children import find_child
from whyflow.runtime.effects import business_keys
from whyflow.runtime.effects.relatives import EarlierWrite, Members, Relatives, latest_try
from whyflow.runtime.host import Host
from whyflow.runtime.runs.replay import load_view
from whyflow.runtime.undo.gone import undone_work, was_undone_for_parent
from whyflow.values import Json, dig, same, to_text
from whyflow.workflow.definition import Step, Workflow

_RESTORED = "was restored from a backup, so what it wrote since"


@structs.frozen
class NextRun:
    """A run that is to be. It follows `origin`, from whose inputs those in `moved` may differ."""

    target: Workflow
    origin: RunState
    carried: Carry
    moved: Set[str]
    retry: bool


def risks_of(host: Host, run: NextRun) -> Risks:
    """Raises `Refused` if a child can't be continued."""
    relatives = Relatives(host)
    return _Forecast(host, relatives, run, relatives.members(run.origin.job)).risks()


class _Forecast:
    def __init__(self, host: Host, relatives: Relatives, run: NextRun, others: Members) -> None:
        self._host = host
        self._relatives = relatives
        self._run = run
        self._others = others
        self._steady = StableInputs(run.origin.workflow, run.target, run.carried, run.moved, run.retry)
        line = (state for state in others.states if state.created.root_id == run.origin.created.root_id)
        unfinished = (state for state in line if state.ended is None and state.created.mode == "live")
        self._risks = Risks(unfinished=[state.id for state in unfinished])
        self._reused_roots = {run.origin.created.root_id} if run.carried.keeps_work else set()

    def risks(self) -> Risks:
        run, risks = self._run, self._risks
        children: dict[str, list[tuple[RunState, Child]]] = {}
        covered = {(each.run, slot) for each in run.carried.checkpoints for slot in each.covers}
        for state in self._others.states:
            guarded = self._guarded_units(state)
            for entry in state.entries.values():
                is_open = entry.unit not in guarded or self._may_run_again(entry)
                if is_open and (state.id, entry.slot) not in covered:
                    self._foresee_write(state, entry)
            for child in state.children.values():
                if child.unit not in guarded and (state.id, child.slot) not in covered:
                    children.setdefault(child.job, []).append((state, child))
        for job, started in children.items():
            self._foresee_child(job, *started[-1])
        risks.resends += self._unknown()
        risks.undoing += (each for root in self._reused_roots for each in self._undoing(root))
        return risks

    def _successors(self, state: RunState, unit: Unit) -> list[Step]:
        """The steps that will do a unit's work again: its own, or else those that may be it, renamed."""
        target, carried = self._run.target, self._run.carried
        if unit.undo is not None:
            return []
        if (step := target.by_id.get(unit.step.id)) is not None:
            steps = [step]
        else:
            steps = [
                each
                for each in target.steps
                if each.type == unit.step.type and each.id not in state.workflow.by_id
            ]
        steps = [step for step in steps if (step.id, unit.item) not in carried.supplied]
        return [step for step in steps if not carried.reuses(step.id, unit.item)]

    def _continues(self, state: RunState) -> bool:
        return self._run.retry and state.created.root_id == self._run.origin.created.root_id

    # Writes

    def _guarded_units(self, state: RunState) -> set[Unit]:
        """Those whose business key will be deduplicated or waited for, which covers all that they do."""
        steady = self._steadiness_against(state)
        guarded = {entry.unit for entry in state.entries.values() if self._is_guarded(entry, steady)}
        if any(self._successors(state, unit) for unit in guarded):
            self._reused_roots.add(state.created.root_id)
        return guarded

    def _may_run_again(self, entry: Entry) -> bool:
        """A write that failed does so if the run that has its business key for now fails too."""
        hashes = (each.started.key_hash for each in entry.unit.entries if entry.tried_and_failed)
        found = (business_keys.find(self._host.store, each) for each in hashes if each)
        return any(record is None or record.state != "done" for record in found)

    def _steadiness_against(self, state: RunState) -> StableInputs:
        run, theirs, ours = self._run, state.created.inputs, self._run.origin.created.inputs
        moved = {name for name in theirs | ours if not same(theirs.get(name), ours.get(name))} | set(
            run.moved
        )
        continues = self._continues(state)
        return StableInputs(
            state.workflow, run.target, run.carried if continues else Carry(), moved, continues
        )

    def _is_guarded(self, entry: Entry, steady: StableInputs) -> bool:
        key_hash, old, target = entry.started.key_hash, entry.unit.step, self._run.target
        if key_hash is None:
            return False
        steps = [target.by_id[old.id]] if old.id in target.by_id else target.steps
        alike = (step for step in steps if step.idempotency_key == old.idempotency_key)
        holds = any(steady.holds(step.idempotency_key, step) for step in alike)
        return holds and business_keys.find(self._host.store, key_hash) is not None

    def _foresee_write(self, state: RunState, entry: Entry) -> None:
        write, risks = EarlierWrite(state.id, state.job, entry), self._risks
        for step in self._successors(state, entry.unit):
            run = entry.started.run or state.id
            planned = PlannedWrite(
                step.id, entry.unit.item, run, write.state, entry.slot, entry.started.connector
            )
            if entry.settled_as_done and self._continues(state) and step.id in self._run.carried.unchanged:
                risks.kept.append(planned)
            elif entry.may_have_arrived:
                risks.resends.append(attrs.evolve(planned, note=self._note(entry, step), name=write.name))
            elif entry.tried_and_failed:
                risks.failed.append(planned)

    def _note(self, entry: Entry, step: Step) -> str:
        key_hash = entry.started.key_hash
        if key_hash is not None:
            known = business_keys.find(self._host.store, key_hash) is not None
            return f"Its business key {'may not be the same' if known else 'has been forgotten'}."
        if step.id != entry.unit.step.id:
            return f"It may be {entry.unit.step.id} under a new name."
        if self._run.carried.links.keys.get(entry.slot) == entry.started.key:
            return key_note(entry)
        return "It runs after any outcome, unless its `if` says no." if step.final else ""

    def _unknown(self) -> Iterator[PlannedWrite]:
        runs = [step for step in self._run.target.steps if not self._run.carried.reuses_all_of(step.id)]
        for step in filter(self._may_write, runs):
            for tree in self._others.deleted:
                yield PlannedWrite(step.id, None, tree, "unknown", name=EarlierWrite(tree).name)
            for run in (state.id for state in self._others.states if state.restored):
                yield PlannedWrite(step.id, None, run, "unknown", note=_RESTORED, name=EarlierWrite(run).name)

    def _may_write(self, step: Step) -> bool:
        node = self._host.registry.node_types.get(step.type)
        effect = step.effect or (node and node.effect)
        return step.type == "workflow" or not (step.is_group or effect in ("none", "read"))

    def _undoing(self, root: str) -> Iterator[PlannedWrite]:
        for write in self._relatives.undoing(self._run.origin.job, root, self._others):
            assert write.entry is not None
            unit, slot, connector = write.entry.unit, write.entry.slot, write.entry.started.connector
            name = write.undoing_name
            yield PlannedWrite(unit.step.id, unit.item, write.run, write.state, slot, connector, name=name)

    # Children

    def _foresee_child(self, job: str, parent: RunState, child: Child) -> None:
        others, unit = self._relatives.members(job), child.unit
        link = self._run.carried.links.children.get(child.slot)
        linked = next((state for state in others.states if state.id == link), None)
        for step in self._successors(parent, unit) if others.states else ():
            origin = latest_try(linked, others) if linked and step.id == unit.step.id else None
            run = self._child_run(step, unit.step, origin or others.states[-1], origin is not None)
            if run is None:
                self._reused_roots.add(self._run.origin.created.root_id)
            else:
                self._risks.add_child(self._risks_below(step, run, others), step.id, unit.item)

    def _child_run(self, step: Step, old: Step, origin: RunState, linked: bool) -> NextRun | None:
        """None if the earlier child is sure to be reused as it is."""
        target = self._child_workflow(step)
        moved = self._moved(step, old, origin, target) if target else set(origin.workflow.inputs)
        continues = target is not None and linked and not moved
        if continues and origin.status == "succeeded" and not was_undone_for_parent(origin):
            return None
        carried = self._carry(step, origin, target) if target and continues else Carry()
        if linked and not continues:
            # Its input may turn out to be the same after all, and then its work is kept.
            self._risks.undoing += self._undoing_if_kept(origin)
        return NextRun(target or origin.workflow, origin, carried, moved, continues)

    def _undoing_if_kept(self, child: RunState) -> Iterator[PlannedWrite]:
        run = NextRun(child.workflow, child, Carry(), set(), retry=True)
        forecast = _Forecast(self._host, self._relatives, run, self._relatives.members(child.job))
        return forecast._undoing(child.created.root_id)

    def _child_workflow(self, step: Step) -> Workflow | None:
        """None where it is only known when the step runs."""
        if step.type != "workflow":
            return None
        file, name = dig(step.config, ("file",)), dig(step.config, ("name",))
        try:
            return find_child(self._host, self._run.target, file, name, test=False)[0]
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
        rows = self._host.store.runs(RunQuery(ids=[child.id]))
        return load_view(self._host, rows[0])[0].state.created.inputs[name] if rows else None

    def _is_in(self, secret: str, value: Json) -> bool:
        """A secret that has been rotated gives the child other input, so that it starts from the top."""
        text = self._host.find_secret(secret, *self._run.target.secret_folders)
        return bool(text) and str(text) in to_text(value)

    def _carry(self, step: Step, child: RunState, target: Workflow) -> Carry:
        rows = self._host.store.runs(RunQuery(ids=[child.id]))
        try:
            undone = undone_work(child, self._relatives.members(child.job))
            return (
                carry(load_view(self._host, rows[0])[0], target, None, 0.0, (), undone) if rows else Carry()
            )
        except Refused as refused:
            if refused.code != "step_changed":
                raise
            message = f"The child run {child.id} can't be continued. {refused.message}"
            raise _start_afresh(step, message, [child.id]) from None

    def _risks_below(self, step: Step, run: NextRun, others: Members) -> Risks:
        try:
            risks = _Forecast(self._host, self._relatives, run, others).risks()
            risks.reused += (each.id for each in run.target.steps if run.carried.reuses(each.id))
            risks.children += [run.origin.id] if risks.reused else []
            return risks
        except Refused as refused:
            if refused.code == "step_changed":
                raise _start_afresh(step, refused.message, refused.concerns) from None
            raise


def _start_afresh(step: Step, message: str, concerns: Sequence[str] | None) -> Refused:
    hint = f"Add --from {step.id} to run it afresh, or retry with the run's own version."
    return Refused(
        message, hint, code="step_changed", actions=[amending(from_step=[step.id])], concerns=concerns
    )
