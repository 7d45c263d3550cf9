"""Plans and starts the undoing of a run."""

from __future__ import annotations

from collections.abc import Sequence

from whyflow import reports
from whyflow.actions import on, undoing
from whyflow.contracts.deeds import Deed
from whyflow.contracts.store import Change, RunRow
from whyflow.engine import audit
from whyflow.engine.following import Following
from whyflow.engine.lookup import Lookup, Run
from whyflow.engine.retry.service import check_consent
from whyflow.engine.undo.plan import Plan
from whyflow.engine.users import current_user
from whyflow.failures import Refused
from whyflow.journal import events as ev
from whyflow.runtime import accounts
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.runs.replay import Reader
from whyflow.runtime.undo.requests import reopen
from whyflow.runtime.workers.worker import Worker
from whyflow.words import count


class Undos:
    """Undoes runs that have ended.

    pending: only go on with what an earlier undo left to a person.
    done, leave: writes that were undone by hand, or that are to stay. Each is a name from the plan, a
        step's id, or `all`.
    """

    def __init__(self, host: Host, lookup: Lookup, following: Following) -> None:
        self._host = host
        self._lookup = lookup
        self._following = following

    def undo_plan(
        self, run: str, *, pending: bool = False, done: Sequence[str] = (), leave: Sequence[str] = ()
    ) -> reports.UndoPlan:
        """What `undo` would do, or the same refusal. Nothing is stored."""
        return self._plan(run, pending, done, leave)[1].report()

    def undo(
        self,
        run: str,
        *,
        pending: bool = False,
        done: Sequence[str] = (),
        leave: Sequence[str] = (),
        consent: bool | str | None = False,
        by: str | None = None,
        detach: bool = False,
        follow: bool = True,
    ) -> Run:
        """Undo its writes, last first. It keeps its status, and `undo` in its summary tells the rest.

        consent: as for `retry`. It is needed if another run has reused one of the writes, or relied on it.
        """
        row, plan = self._plan(run, pending, done, leave)
        if row.project and self._host.accounts.is_disabled(row.project):
            raise accounts.inactive(row.project)
        report, by = plan.report(), by or current_user()
        check_consent(report, consent)
        started = ev.UndoStarted(
            self._host.clock.now(),
            id=new_id(),
            reversals=plan.reversals,
            by=by,
            pending=pending,
            consent=tuple(plan.consent),
            done=tuple(plan.named["done"]),
            leave=tuple(plan.named["leave"]),
        )
        if detach:
            self._host.store.commit(Change(hand_over=row.tree))
        self._start(row, started, report)
        return self._following.go_on(row, follow and not detach)

    def _start(self, row: RunRow, started: ev.UndoStarted, plan: reports.UndoPlan) -> None:
        text = f"Began to undo {count(plan['undo_count'], 'write')} of run {row.id} of {row.workflow}."
        detail = {"done": list(started.done), "leave": list(started.leave), "consent": plan["needs_consent"]}
        deed = Deed(
            "undo", text, workflow=row.workflow, run=row.id, project=row.project, detail=detail, by=started.by
        )
        with Worker(self._host, visiting=True) as worker:
            if not reopen(self._host, worker.holder, row, started, [audit.entry(self._host, deed)]):
                message = f"Run {row.id} has changed since the plan was made, or is being changed."
                raise Refused(message, "Try again.", code="plan_changed")

    def _plan(
        self, run: str, pending: bool, done: Sequence[str], leave: Sequence[str]
    ) -> tuple[RunRow, Plan]:
        self._following.take_in_settlements()
        row = self._lookup.row(run)
        self._check_may_be_undone(row, pending)
        plan = Plan(self._host, Reader(self._host, row, light=True).state, pending, done, leave)
        if plan.writes or (plan.reversals and row.progress.needs_person):
            return row, plan
        what = "no undo that waits for a person" if pending else "nothing left that can be undone"
        refused = Refused(
            f"Run {row.id} has {what}.", " ".join(plan.report()["lines"][1:4]), code="nothing_to_undo"
        )
        refused.concerns = plan.report()["concerns"]
        raise refused

    def _check_may_be_undone(self, row: RunRow, pending: bool) -> None:
        if row.progress.ended_at is None:
            raise Refused.advising(
                f"Run {row.id} has not ended: it is {self._lookup.facts(row).status}.",
                "`{}` says what it needs. To give it up: {}",
                on("why", row.id),
                on("cancel", row.id),
                code="not_ended",
            )
        if row.parent is not None and not pending:
            message = f"Run {row.id} is part of run {row.tree}, which counts on its writes."
            raise Refused.advising(message, "To undo them all: {}", undoing(row.tree), code="run_needed")
