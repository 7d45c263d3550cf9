"""Planning, starting and following backfills."""

from __future__ import annotations

from datetime import date

import attrs

from whyflow import reports
from whyflow.contracts.deeds import Deed
from whyflow.contracts.engine import Binding
from whyflow.contracts.store import BACKFILL, Change, Conflict, RunQuery, RunRow
from whyflow.engine import audit
from whyflow.engine.backfill.plan import BackfillTurn, describe
from whyflow.engine.backfill.times import has_new_runs, read_day, times_between
from whyflow.engine.backfill.turns import TurnPlanner
from whyflow.engine.following import Following
from whyflow.engine.lookup import Lookup, Run
from whyflow.engine.retry.service import check_consent
from whyflow.engine.triggers.bindings import Bindings
from whyflow.engine.users import current_user
from whyflow.engine.workflows import Workflows
from whyflow.failures import Refused
from whyflow.runtime.host import Host
from whyflow.runtime.runs.create import build_run
from whyflow.runtime.runs.writer import announce
from whyflow.runtime.workers import fitting
from whyflow.words import count

MOST_PARALLEL = 100


class Backfills:
    """Starts a run of the live version for each past time of its schedules, from one day to another."""

    def __init__(
        self, host: Host, lookup: Lookup, following: Following, workflows: Workflows, bindings: Bindings
    ) -> None:
        self._host = host
        self._lookup = lookup
        self._following = following
        self._workflows = workflows
        self._bindings = bindings

    def backfill_plan(
        self,
        name: str,
        first: date | str,
        last: date | str,
        *,
        parallel: int = 1,
        newest_first: bool = False,
        again: bool = False,
    ) -> reports.BackfillPlan:
        """What `backfill` would do, or the same refusal. Nothing is stored."""
        return self._draft(name, first, last, parallel, newest_first, again)[0]

    def backfill(
        self,
        name: str,
        first: date | str,
        last: date | str,
        *,
        parallel: int = 1,
        newest_first: bool = False,
        again: bool = False,
        consent: bool | str | None = False,
        by: str | None = None,
        detach: bool = False,
    ) -> reports.BackfillReport:
        """Queue all the runs for the workers, and follow them. With no worker alive, they are driven here.

        Both days count. Times that succeeded are left out, unless `again`. `consent` is as for `retry`.
        """
        by = by or current_user()
        while True:
            plan, turns = self._draft(name, first, last, parallel, newest_first, again)
            check_consent(plan, consent)
            if self._store(plan, turns, by):
                break
        # What an earlier backfill left unfinished has its turn first.
        left = [each for each in turns if each.state == "under_way" and _was_backfilled(each)]
        runs = [_run(each) for each in (*left, *(each for each in turns if each.spec))]
        if not detach:
            self._follow([each["run"] for each in runs], plan["parallel"])
        rows = self._host.store.runs(RunQuery(ids=[each["run"] for each in runs]))
        statuses = {row.id: row.progress.status for row in rows}
        runs = [{**each, "status": statuses.get(each["run"], each["status"])} for each in runs]
        return {"workflow": name, "project": plan["project"], "parallel": plan["parallel"], "runs": runs}

    def _follow(self, runs: list[str], parallel: int) -> None:
        from concurrent.futures import ThreadPoolExecutor

        def follow(run: str) -> Run:
            row = self._lookup.row(run)
            return self._following.follow_row(row, by_hand=fitting.may_stand_in(self._host, row))

        pool = ThreadPoolExecutor(parallel)
        try:
            for run in (pool.map if parallel > 1 else map)(follow, runs):
                if run.stall is not None and run.stall.reason in ("behind", "stopped"):
                    break
        finally:
            pool.shutdown(cancel_futures=True)

    def _draft(
        self, name: str, first: date | str, last: date | str, parallel: int, newest_first: bool, again: bool
    ) -> tuple[reports.BackfillPlan, list[BackfillTurn]]:
        days = read_day(first), read_day(last)
        if days[0] > days[1]:
            raise Refused(f"The span ends on {days[1]}, before it begins on {days[0]}.", code="invalid")
        if not 1 <= parallel <= MOST_PARALLEL:
            raise Refused(f"parallel must be from 1 to {MOST_PARALLEL}.", code="invalid")
        schedules = self._schedules(name)
        workflow, version = self._workflows.stored(f"{name}@{schedules[0].version}")
        self._workflows.check_installed(workflow)
        planner = TurnPlanner(self._host, workflow, version, again)
        turns = list(map(planner.of, times_between(self._host, schedules, *days)))
        turns = turns[::-1] if newest_first else turns
        if workflow.concurrency is not None and workflow.concurrency_key is None:
            parallel = min(parallel, workflow.concurrency)
        return describe(workflow, version, turns, parallel), turns

    def _schedules(self, name: str) -> list[Binding]:
        if "@" in name:
            raise Refused("A backfill runs the live version.", f"Write {name.partition('@')[0]}.")
        self._workflows.stored(name)
        kinds = [kind for kind, each in self._host.registry.triggers.items() if each.times]
        if not (schedules := self._bindings.bindings(name, kinds)):
            hint = "Give it a schedule under triggers, and publish it."
            raise Refused(f"The live version of {name} has no schedule.", hint, code="no_schedule")
        if problem := next((each.problem for each in schedules if each.problem), None):
            raise Refused(f"A schedule of {name} can't be read. {problem}", code="no_schedule")
        return schedules

    def _store(self, plan: reports.BackfillPlan, turns: list[BackfillTurn], by: str) -> bool:
        """All of the runs or none. False if something else has started one for one of the times."""
        host, name, starting = self._host, plan["workflow"], [each for each in turns if each.spec]
        # A retry that comes after this look is a conflict with its job's turn, which has been read.
        if any(each.time.runs for each in starting) and has_new_runs(host, name, [t.time for t in turns]):
            return False
        built = [build_run(host, attrs.evolve(each.spec, by=by)) for each in starting if each.spec]
        if not built:
            return True
        _line_up([each.row for each in built], plan["parallel"])
        first, last = sorted(each.time.date for each in (starting[0], starting[-1]))
        text = f"Started a backfill of {name} with {count(len(built), 'run')}, from {first} to {last}."
        detail = {"from": first, "to": last, "runs": len(built), "consent": plan["needs_consent"]}
        deed = Deed("backfill", text, workflow=name, project=plan["project"], detail=detail, by=by)
        guards = {put.key: put for each in starting if (put := each.time.unpruned)}
        puts = [*(put for each in built for put in each.puts), *guards.values(), audit.entry(host, deed)]
        puts += host.versions.holding_files(built[0].view.state.workflow)
        try:
            host.store.commit(Change(create=[each.new_run(host) for each in built], puts=puts))
        except Conflict:
            return False
        for each in built:
            announce(host, each.row.id, each.splits)
        return True


def _line_up(rows: list[RunRow], parallel: int) -> None:
    """Under `concurrency` each stays in its own queue, in which other runs pass it."""
    for row in rows:
        row.parallel = parallel
        if row.concurrency is None:
            row.concurrency, row.queue = parallel, BACKFILL


def _was_backfilled(turn: BackfillTurn) -> bool:
    return any(each["id"] == turn.earlier and each["trigger"]["kind"] == BACKFILL for each in turn.time.runs)


def _run(turn: BackfillTurn) -> reports.BackfillRun:
    return {
        "run": turn.spec.id if turn.spec else turn.earlier or "",
        "scheduled_for": turn.time.text,
        "date": turn.time.date,
        "status": "queued",
        "new": turn.spec is not None,
    }
