"""What a backfill does about each time: leave it out, or order a run, perhaps with consent."""

from __future__ import annotations

import attrs

from whyflow import reports
from whyflow.contracts.store import BACKFILL, RunQuery
from whyflow.engine.backfill.plan import BackfillTurn
from whyflow.engine.backfill.times import ScheduledTime
from whyflow.engine.retry import plan as retry_plan
from whyflow.engine.retry.forecast import NextRun, risks_of
from whyflow.engine.starting import run_key
from whyflow.engine.triggers.bindings import by_identity
from whyflow.engine.triggers.events import Declined, accept
from whyflow.engine.triggers.firing import time_key
from whyflow.failures import Refused
from whyflow.journal import events as ev
from whyflow.journal.carry import Carry
from whyflow.runtime import records
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.runs import job_members, replay
from whyflow.runtime.runs.create import RunSpec
from whyflow.values import same
from whyflow.workflow.definition import Workflow

_PRUNED = "a run for that time has been deleted, so what it wrote is not known, and may be written again."


class TurnPlanner:
    """Plans the turns of one backfill. With `again`, a time that succeeded runs too."""

    def __init__(self, host: Host, workflow: Workflow, version: int, again: bool) -> None:
        self._host = host
        self._workflow = workflow
        self._version = version
        self._again = again
        self._triggers = by_identity(workflow)
        self._keys: set[str] = set()
        self._may_write = any(_may_write(host, step.type, step.effect) for step in workflow.steps)

    def of(self, time: ScheduledTime) -> BackfillTurn:
        state, earlier = _standing(time)
        if state == "under_way" or (state == "succeeded" and not self._again):
            return BackfillTurn(time, state, earlier)
        if (spec := self._order(time)) is None:
            return BackfillTurn(time, "declined", earlier)
        turn = BackfillTurn(time, state, earlier, spec)
        if time.pruned and self._may_write:
            turn = attrs.evolve(turn, reasons=[_PRUNED], consent="pruned")
        # Oldest first, so that the run joins the job of the latest. There is seldom more than one.
        for run in {each["job"]: each["id"] for each in reversed(time.runs)}.values():
            turn = self._after(turn, run)
        return turn

    def _order(self, time: ScheduledTime) -> RunSpec | None:
        """The run that the schedule would have started. None if its `if` or `key` would have declined."""
        host, run, event = self._host, new_id(), {"scheduled_for": time.text}
        try:
            taken = accept(
                host, host.run_trees.of(run), self._workflow, self._triggers[time.binding.id], event
            )
        except Declined as declined:
            if declined.reason == "condition_false":
                return None
            raise Refused(f"The schedule can't start a run for {time.text}. {declined.text}") from None
        spec = RunSpec(
            id=run,
            workflow=self._workflow,
            version=self._version,
            inputs=taken.inputs,
            shown_inputs=taken.shown_inputs,
            defaulted=taken.defaulted,
            trigger={"kind": BACKFILL, "id": time.binding.id},
            event=event,
            driver="workers",
            scheduled_for=time.moment,
            date=time.date,
        )
        if taken.key is None:
            return spec if time.runs else self._with_time_key(spec, time)
        return self._with_key(spec, time, run_key(taken.key))

    def _with_time_key(self, spec: RunSpec, time: ScheduledTime) -> RunSpec:
        """The schedule's own key for the time, so that only one of all who come to it starts a run."""
        key = time_key(time.binding.id, time.moment)
        # The schedule may yet catch up with the time, and by then the run may have been deleted.
        may_fire = time.moment >= time.binding.since
        spent = [records.SPENT_KEYS.of(self._workflow.name).put(key, spec.id)] if may_fire else []
        return attrs.evolve(spec, key=key, puts=spent)

    def _with_key(self, spec: RunSpec, time: ScheduledTime, key: str) -> RunSpec | None:
        """A trigger's `key` starts one run, which a backfill repeats only for that run's own time."""
        store, name = self._host.store, self._workflow.name
        if key in self._keys:
            return None
        self._keys.add(key)
        spent = records.SPENT_KEYS.of(name)
        if time.runs:
            return spec
        if spent.get(store, key) or store.runs(RunQuery(workflow=name, key=key)):
            return self._with_time_key(spec, time) if time.pruned else None
        return attrs.evolve(spec, key=key, puts=[spent.put(key, spec.id, if_absent=True)])

    def _after(self, turn: BackfillTurn, run: str) -> BackfillTurn:
        """As a rerun of an earlier run for its time, with the consent that this takes."""
        host, spec = self._host, turn.spec
        assert spec is not None
        rows = host.store.runs(RunQuery(ids=[run]))
        if not rows:
            raise Refused(f"Run {run} has just been deleted.", "Ask again.", code="plan_changed")
        view = replay.load_view(host, rows[0])[0]
        old, origin = view.state.created, ev.Origin("rerun", run)
        guard = job_members.turn(host.store, view.state.job, spec.id)
        names = old.inputs | spec.inputs
        moved = {name for name in names if not same(old.inputs.get(name), spec.inputs.get(name))}
        risks = risks_of(host, NextRun(spec.workflow, view.shown, Carry(), moved, retry=False))
        plan = retry_plan.describe(origin, spec.workflow, spec.version, "live", Carry(), risks)
        consent = [ev.ConsentGiven(host.clock.now(), risks.consent)] if risks.consent else []
        return attrs.evolve(
            turn,
            spec=attrs.evolve(spec, origin=origin, origin_state=old, carried=consent, puts=[guard]),
            reasons=[*turn.reasons, *plan["reasons"]],
            consent=f"{turn.consent} {plan['consent'] or ''}",
            concerns=[*turn.concerns, *risks.concerns],
        )


def _standing(time: ScheduledTime) -> tuple[reports.TimeState, str | None]:
    if run := next((each for each in time.runs if each["ended_at"] is None), None):
        return "under_way", run["id"]
    # A retry's undo reaches what it reused, so the latest success speaks for the time.
    if run := next((each for each in time.runs if each["status"] == "succeeded"), None):
        return "undone" if (undo := run.get("undo")) and undo["undone"] else "succeeded", run["id"]
    if time.runs:
        return "failed", time.runs[0]["id"]
    return "pruned" if time.pruned else "new", None


def _may_write(host: Host, node_type: str, effect: str | None) -> bool:
    node = host.registry.node_types.get(node_type)
    return node is not None and (node_type == "workflow" or (effect or node.effect) not in ("none", "read"))
