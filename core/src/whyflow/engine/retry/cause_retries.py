"""Retrying all the runs that failed for one cause."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from whyflow import reports, structs
from whyflow.contracts.store import StoreError
from whyflow.engine.following import Following
from whyflow.engine.lookup import Lookup, Run
from whyflow.engine.retry.cause_plan import combine
from whyflow.engine.retry.causes import Cause, Causes, Unmended
from whyflow.engine.retry.service import Retries, check_consent
from whyflow.explain.lookup import find_unit
from whyflow.failures import Refused
from whyflow.runtime.host import Host


@structs.define
class _Order:
    """What was asked for, and the consent that each run's own plan needs."""

    from_step: str | None
    version: int | str | None
    consents: dict[str, str | None]
    by: str | None
    detach: bool
    trigger: str


class CauseRetries:
    """Plans and makes the retries of a group. It stores nothing but them, so it can be given again."""

    def __init__(
        self, host: Host, lookup: Lookup, following: Following, causes: Causes, retries: Retries
    ) -> None:
        self._host = host
        self._lookup = lookup
        self._following = following
        self._causes = causes
        self._retries = retries

    def retry_cause_plan(
        self, cause: str, from_step: str | None = None, version: int | str | None = None
    ) -> reports.CausePlan:
        """What `retry_cause` would do. Nothing is stored."""
        group = self._causes.cause(cause)
        return combine(group, *self._plans(group, from_step, version))

    def retry_cause(
        self,
        cause: str,
        from_step: str | None = None,
        version: int | str | None = None,
        *,
        consent: bool | str | None = False,
        by: str | None = None,
        detach: bool = False,
        follow: bool = True,
        trial: str | None = None,
        trigger: str = "manual",
        on_retry: Callable[[reports.Retried], None] | None = None,
    ) -> reports.CauseOutcome:
        """Retry one run of a group, and if that gets past the failure, the others, one after another.

        detach: leave them to the workers, and wait only for the first. Unless `follow`, wait for none:
        call again with the outcome's `trial` once that has ended. on_retry: is told of each retry.
        """
        group = self._causes.cause(cause)
        plans, left_out = self._plans(group, from_step, version)
        check_consent(combine(group, plans, left_out), consent)
        order = _Order(from_step, version, {p["run"]: p["consent"] for p in plans}, by, detach, trigger)
        outcome: reports.CauseOutcome = {
            "cause": cause,
            "trial": trial,
            "retries": [],
            "left_out": left_out,
            "untried": [],
            "consent": None,
            "stopped": self._verdict(self._given_trial(trial, group), group) if trial else None,
        }
        # A retry that an interruption left behind goes first, as the trial.
        begun = [each for each in group.runs if each.retrying]
        for each in (*begun, *(each for each in group.runs if each.run in order.consents)):
            if self._host.stops and outcome["stopped"] is None:
                outcome["stopped"] = "interrupted"
            if outcome["stopped"] is not None:
                outcome["untried"] += [] if each.retrying else [each.run]
                continue
            run = self._retry(each, order, outcome, follow and not (detach and outcome["trial"]))
            if run is None:
                continue
            outcome["retries"].append({"run": run.id, "origin": each.run, "status": run.status})
            if on_retry is not None:
                on_retry(outcome["retries"][-1])
            if outcome["trial"] is None:
                outcome["trial"], outcome["stopped"] = run.id, self._verdict(run, group)
        if rest := [each for each in plans if each["run"] in outcome["untried"]]:
            outcome["consent"] = combine(group, rest, [])["consent"]
        return outcome

    def _plans(
        self, group: Cause, from_step: str | None, version: int | str | None
    ) -> tuple[Sequence[reports.PlanReport], list[reports.LeftOut]]:
        plans, refusals = [], {}
        for each in (each for each in group.runs if not each.retrying):
            try:
                plans.append(self._retries.retry_plan(each.run, from_step, version))
            except StoreError:
                raise
            except Refused as refused:
                refusals[each.run] = refused
        if len(refusals) == len(group.runs):
            raise refusals[group.runs[-1].run]
        return plans, [_left_out(*each) for each in refusals.items()]

    def _retry(
        self, failed: Unmended, order: _Order, outcome: reports.CauseOutcome, follow: bool
    ) -> Run | None:
        if failed.retrying:
            return self._following.go_on(self._lookup.row(failed.retrying), follow)
        try:
            run = self._retries.retry_if(
                lambda: {each.id for each in self._causes.tries(failed.run)} <= failed.tries,
                failed.run,
                order.from_step,
                order.version,
                consent=order.consents[failed.run],
                by=order.by,
                detach=order.detach,
                follow=follow,
                trigger=order.trigger,
            )
        except StoreError:
            raise
        except Refused as refused:
            outcome["left_out"].append(_left_out(failed.run, refused))
            return None
        if order.version in ("latest", "live"):
            # The others get the version that was tried, whatever is edited or published meanwhile.
            order.version = run.summary["version"]
        return self._following.follow(run.id) if follow and order.detach else run

    def _given_trial(self, trial: str, group: Cause) -> Run:
        run = self._lookup.get(trial, whole=False)
        origin = run.summary["origin"]
        if (
            not origin
            or origin["kind"] != "retry"
            or self._causes.id_of(self._lookup.row(origin["run"])) != group.id
        ):
            raise Refused(f"Run {run.id} is not a retry of a run with the cause {group.id}.")
        return run

    def _verdict(self, trial: Run, group: Cause) -> reports.CauseStop | None:
        """A trial that waits further on, as for an approval, has shown that the cause is gone."""
        if trial.ended:
            return None if trial.status == "succeeded" else "trial_failed"
        if self._host.stops:
            return "interrupted"
        failure, state = group.last["failure"], self._lookup.state(self._lookup.row(trial.id))
        name = (failure["step"] or "") if failure else ""
        step = find_unit(state, name) if name in state.workflow.by_id else None
        passed = trial.status == "waiting" and step is not None and step.status == "succeeded"
        return None if passed else "trial_unfinished"


def _left_out(run: str, refused: Refused) -> reports.LeftOut:
    concerns = None if refused.concerns is None else list(refused.concerns)
    text = f"{refused.message} {refused.hint}".strip()
    return {"run": run, "code": refused.code, "text": text, "concerns": concerns}
