"""Retries and reruns, and the plans that come before them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal

import attrs

from whyflow import loading, reports, structs
from whyflow.actions import amending, on, retrying
from whyflow.contracts.store import Conflict, RunQuery, RunRow
from whyflow.engine.decisions.service import Decisions
from whyflow.engine.following import Following
from whyflow.engine.lookup import Lookup, Run
from whyflow.engine.retry.forecast import NextRun, risks_of
from whyflow.engine.retry.inputs import with_hidden_values, with_true_values
from whyflow.engine.retry.outputs import supplied_outputs
from whyflow.engine.retry.plan import Risks, describe
from whyflow.engine.retry.version_choice import VersionChoice, same_text
from whyflow.engine.starting import OnStart, Starter
from whyflow.engine.users import checked_name, current_user
from whyflow.engine.workflows import Workflows
from whyflow.explain.wording import note
from whyflow.failures import Invalid, Refused
from whyflow.journal import events as ev
from whyflow.journal.carry import Carry, carry
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.runtime.artifacts.uploads import Uploads
from whyflow.runtime.effects.relatives import Relatives
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.runtime.runs import job_members, replay
from whyflow.runtime.runs.create import RunSpec, defaulted
from whyflow.runtime.undo.gone import undone_work
from whyflow.secrets import KeyUnavailable
from whyflow.values import Json, same
from whyflow.workflow.definition import Workflow


@structs.frozen
class _Draft:
    """A plan, and the order that carries it out. Its version is 0 while the file hasn't been saved."""

    plan: reports.PlanReport
    spec: RunSpec


class Retries:
    """Plans and starts retries and reruns.

    `version` is a number (or its digits), "live", or "latest", which reads the file again.
    """

    def __init__(
        self,
        host: Host,
        lookup: Lookup,
        following: Following,
        workflows: Workflows,
        starter: Starter,
        decisions: Decisions,
    ) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup
        self._following = following
        self._workflows = workflows
        self._starter = starter
        self._decisions = decisions
        self._choice = VersionChoice(host, workflows)

    def retry_plan(
        self,
        run: str,
        from_step: str | None = None,
        version: int | str | None = None,
        *,
        outputs: Mapping[str, Json] | None = None,
    ) -> reports.PlanReport:
        """What `retry` would do, or the same refusal. Nothing is stored."""
        row = self._lookup.row(run)
        return self._noting_edits(self._draft_retry(row, from_step, version, outputs, None), row, version)

    def retry(
        self,
        run: str,
        from_step: str | None = None,
        version: int | str | None = None,
        *,
        outputs: Mapping[str, Json] | None = None,
        consent: bool | str | None = False,
        by: str | None = None,
        detach: bool = False,
        follow: bool = True,
        trigger: str = "manual",
        on_start: OnStart | None = None,
    ) -> Run:
        """Start a run that reuses this one's results. It belongs to the workers if this one did.

        outputs: by `STEP` or `STEP[N]`, the results of what a person has done or corrected by hand.
        consent: the `consent` of the plan that a person agreed to, or True for whatever the plan is by now.
        Raises `Refused` with the code `needs_consent` without it, and `plan_changed` if it is out of date.
        """
        return self.retry_if(
            lambda: True,
            run,
            from_step,
            version,
            outputs=outputs,
            consent=consent,
            by=by,
            detach=detach,
            follow=follow,
            trigger=trigger,
            on_start=on_start,
        )

    def retry_if(
        self,
        untouched: Callable[[], bool],
        run: str,
        from_step: str | None,
        version: int | str | None,
        *,
        consent: bool | str | None,
        by: str | None,
        detach: bool,
        follow: bool,
        trigger: str,
        outputs: Mapping[str, Json] | None = None,
        on_start: OnStart | None = None,
    ) -> Run:
        """`retry`, which is refused unless `untouched()`. No other retry can begin between the two."""
        row = self._lookup.row(run)
        while True:
            draft = self._draft_retry(row, from_step, version, outputs, by)
            if not untouched():
                raise Refused(f"Run {row.id} has been retried since the plan was made.", code="plan_changed")
            spec = self._order(draft, consent, by, detach, trigger)
            self._settle_supplied(spec)
            try:
                return self._starter.start(spec, follow=follow and not detach, on_start=on_start)
            except Conflict:
                # Another retry has begun since the plan was made, so the plan is out of date.
                if self._store.runs(RunQuery(ids=[spec.id])):
                    raise

    def _settle_supplied(self, spec: RunSpec) -> None:
        """To supply the output of a write that is in doubt is to say that it was made."""
        supplied = {
            (each.step, each.item): each for each in spec.carried if isinstance(each, ev.OutputSupplied)
        }
        origin = spec.origin_state
        if not supplied or origin is None:
            return
        for state in Relatives(self._host).members(origin.job or origin.id).states:
            for entry in state.entries.values() if state.created.root_id == origin.root_id else ():
                given = supplied.get((entry.unit.step.id, entry.unit.item))
                if given and entry.state == "in_doubt" and entry.can_resolve and not entry.started.operation:
                    output, doubt = ev.true_of(given.output), entry.doubt(state.id)
                    self._decisions.resolve(
                        state.id, choice="done", output=output, doubt=doubt, by=given.by, follow=False
                    )

    def rerun_plan(
        self,
        run: str,
        inputs: Mapping[str, Json] | None = None,
        test: bool | None = None,
        version: int | str | None = None,
    ) -> reports.PlanReport:
        """What `rerun` would do."""
        row = self._lookup.row(run)
        return self._noting_edits(self._draft_rerun(row, inputs or {}, test, version), row, version)

    def rerun(
        self,
        run: str,
        inputs: Mapping[str, Json] | None = None,
        test: bool | None = None,
        version: int | str | None = None,
        *,
        consent: bool | str | None = False,
        by: str | None = None,
        detach: bool = False,
        follow: bool = True,
        trigger: str = "manual",
        on_behalf_of: str | None = None,
        on_start: OnStart | None = None,
        uploads: Uploads | None = None,
    ) -> Run:
        """Start a run like this one, with consent as for `retry`. A `test` of None keeps its mode.

        `inputs` overlay its own. A hidden value that is given back as it is shown keeps its true value.
        `on_behalf_of` is by default the same as well, and `uploads` is as for `run`.
        """
        draft = self._draft_rerun(self._lookup.row(run), inputs or {}, test, version)
        spec = self._order(draft, consent, by, detach, trigger)
        spec = attrs.evolve(spec, on_behalf_of=checked_name(on_behalf_of), uploads=uploads)
        return self._starter.start(spec, follow=follow and not detach, on_start=on_start)

    def workflow_of(self, run: str, version: int | str | None = None) -> Workflow:
        """The workflow that a retry or rerun would run, for `read_inputs`."""
        return self._choice.target(self._lookup.row(run), version)[0]

    def _noting_edits(self, draft: _Draft, row: RunRow, version: int | str | None) -> reports.PlanReport:
        """Whoever has just mended the file expects the mended one to run."""
        draft.plan["file_changed"] = version in (None, row.version) and self._choice.was_edited(row)
        if version is None and draft.plan["file_changed"]:
            text = f"Its file has changed since v{row.version}. To run it as it is now, add --version latest."
            draft.plan["lines"].insert(1, text)
            draft.plan["line_parts"].insert(1, note(text))
        return draft.plan

    def _order(
        self, draft: _Draft, consent: bool | str | None, by: str | None, detach: bool, trigger: str
    ) -> RunSpec:
        plan, spec, by = draft.plan, draft.spec, by or current_user()
        check_consent(plan, consent)
        return attrs.evolve(
            spec,
            version=spec.version or self._host.versions.save(spec.workflow, self._host.clock.now(), by),
            by=by,
            driver="workers" if detach else spec.driver,
            trigger={"kind": trigger},
        )

    def _draft_retry(
        self,
        row: RunRow,
        from_step: str | None,
        version: int | str | None,
        outputs: Mapping[str, Json] | None,
        by: str | None,
    ) -> _Draft:
        if row.progress.ended_at is None:
            raise Refused.advising(
                f"Run {row.id} has not ended: it is {self._lookup.facts(row).status}.",
                "`{}` says what it needs. To give it up: {}",
                on("why", row.id),
                on("cancel", row.id),
                code="not_ended",
            )
        view = self._origin(row)
        spec = self._like(row, view, ev.Origin("retry", row.id, from_step), view.state.created.mode, version)
        try:
            spec = self._with_inputs(spec, view, {})
        except Invalid as invalid:
            problems = " ".join(each.message for each in invalid.problems)
            message = f"A retry keeps the run's input, which this version refuses. {problems}"
            hint = "Give the input a default, or use `whyflow rerun` with -i."
            raise Refused(message, hint, code="inputs_refused", actions=[on("rerun", row.id)]) from None
        run = new_id()
        turn = job_members.turn(self._store, view.state.job, run)
        supplied = supplied_outputs(
            self._host, view.state, spec.workflow, outputs or {}, by or current_user()
        )
        undone = undone_work(view.state, Relatives(self._host).members(view.state.job, but=row.id))
        carried = carry(view, spec.workflow, from_step, self._host.clock.now(), supplied, undone)
        _check_has_work(view.state, spec.workflow, carried)
        return self._draft(attrs.evolve(spec, id=run, carried=carried.events, puts=[turn]), view, carried)

    def _draft_rerun(
        self, row: RunRow, inputs: Mapping[str, Json], test: bool | None, version: int | str | None
    ) -> _Draft:
        view = self._origin(row)
        mode = view.state.created.mode if test is None else "test" if test else "live"
        spec = self._like(row, view, ev.Origin("rerun", row.id), mode, version)
        return self._draft(self._with_inputs(spec, view, inputs), view, Carry())

    def _draft(self, spec: RunSpec, view: View, carried: Carry) -> _Draft:
        assert spec.origin is not None
        risks, old = Risks(), view.state.created
        if spec.mode == "live":
            moved = {
                name
                for name in old.inputs | spec.inputs
                if not same(old.inputs.get(name), spec.inputs.get(name))
            }
            retry = spec.origin.kind == "retry"
            risks = risks_of(self._host, NextRun(spec.workflow, view.shown, carried, moved, retry))
        plan = describe(spec.origin, spec.workflow, spec.version or None, spec.mode, carried, risks)
        consent = [ev.ConsentGiven(self._host.clock.now(), risks.consent)] if risks.consent else []
        return _Draft(plan, attrs.evolve(spec, carried=[*spec.carried, *consent]))

    def _origin(self, row: RunRow) -> View:
        """The run with its true values."""
        self._following.take_in_settlements()
        try:
            RunTree(row.tree, self._store, self._host.vault).refresh()
            return replay.load_view(self._host, row)[0]
        except KeyUnavailable as error:
            message = f"Run {row.id} holds sealed values, which a new run would need. {error.message}"
            raise KeyUnavailable(message, error.hint) from None
        except replay.UNREADABLE:
            self._lookup.row(row.id)  # It may have been deleted meanwhile.
            message = f"This release can't read all that run {row.id} recorded."
            start: reports.Action = {"kind": "run", "workflow": row.workflow}
            raise Refused(
                message, "Start a new run with `whyflow run`.", code="unreadable", actions=[start]
            ) from None

    def _like(
        self,
        row: RunRow,
        view: View,
        origin: ev.Origin,
        mode: Literal["live", "test"],
        version: int | str | None,
    ) -> RunSpec:
        workflow, number = self._choice.target(row, version)
        self._workflows.check_installed(workflow)
        if mode == "live" or origin.kind == "retry":
            self._check_ancestors(row)
        if mode == "live" and version is None:
            self._choice.check_not_replaced(row)
        old = view.state.created
        has_case = mode == "test" and any(case.name == old.case for case in workflow.tests)
        return RunSpec(
            workflow=workflow,
            version=number or 0,
            inputs={},
            mode=mode,
            driver=row.driver,
            case=old.case if has_case else None,
            scheduled_for=old.scheduled_for,
            origin=origin,
            origin_state=old,
        )

    def _with_inputs(self, spec: RunSpec, view: View, given: Mapping[str, Json]) -> RunSpec:
        true, shown = view.state.created.inputs, view.shown.created.inputs
        kept = {name: value for name, value in true.items() if name in spec.workflow.inputs}
        edited = with_true_values(given, true, shown)
        checked = loading.check_inputs(spec.workflow, kept | edited, self._host.settings.limits)
        hidden = None if shown is true else with_hidden_values(checked, true, shown)
        before = view.state.created.defaulted if true else ()
        left = None if before is None else defaulted(checked, kept.keys() - before | edited.keys())
        return attrs.evolve(spec, inputs=checked, shown_inputs=hidden, defaulted=left)

    def _check_ancestors(self, row: RunRow) -> None:
        if row.parent is not None and self._store.runs(RunQuery(ids=[row.tree], ended=False)):
            raise Refused.advising(
                f"Run {row.id} is part of run {row.tree}, which has not ended and may continue it itself.",
                "When that has ended, retry it instead: {}",
                retrying(row.tree),
                code="not_ended",
            )


def check_consent(
    plan: reports.PlanReport | reports.CausePlan | reports.UndoPlan | reports.BackfillPlan,
    consent: bool | str | None,
) -> None:
    if plan["needs_consent"] and not consent:
        raise Refused(
            "\n".join(plan["reasons"]),
            "Add --yes to go ahead.",
            code="needs_consent",
            actions=[amending(consent=[plan["consent"], True])],
            concerns=plan["concerns"],
        )
    if plan["needs_consent"] and consent not in (True, plan["consent"]):
        message = "\n".join(["The plan has changed since it was shown.", *plan["reasons"]])
        raise Refused(
            message,
            "Read the new plan before you go ahead.",
            code="plan_changed",
            concerns=plan["concerns"],
        )


def _check_has_work(origin: RunState, target: Workflow, carried: Carry) -> None:
    all_reused = all(step.final or carried.reuses(step.id) for step in target.steps)
    if (
        origin.status == "succeeded"
        and all_reused
        and not carried.supplied
        and same_text(target, origin.workflow)
    ):
        raise Refused.advising(
            f"Run {origin.id} succeeded, and left nothing to do.",
            "To run a step again, add --from STEP. To do it all again: {}",
            on("rerun", origin.id),
            code="nothing_to_retry",
        )
