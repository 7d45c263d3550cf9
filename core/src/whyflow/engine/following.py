"""Driving or watching a run on the caller's thread."""

from __future__ import annotations

import contextlib

from whyflow import explain
from whyflow.contracts.store import RunQuery, RunRow
from whyflow.engine.lookup import Lookup, Run
from whyflow.journal.codec import dumps, loads
from whyflow.runtime.errors import CannotContinue
from whyflow.runtime.host import Host
from whyflow.runtime.outbox.courier import Courier
from whyflow.runtime.runs.driver import Opening
from whyflow.runtime.workers.foreground import Follower
from whyflow.runtime.workers.stalls import is_driven
from whyflow.runtime.workers.worker import Worker


class Following:
    """Follows runs in the foreground, and brings those that nobody drives up to date."""

    def __init__(self, host: Host, lookup: Lookup, courier: Courier) -> None:
        self._courier = courier
        self._host = host
        self._store = host.store
        self._lookup = lookup

    def follow(self, run: str) -> Run:
        """Until it ends or needs a person. A run that belongs to the command line is driven here."""
        return self.follow_row(self._lookup.row(run))

    def glance(self, run: str) -> Run:
        """One look of a follower that drives nothing. It is the last if the run has `ended` or a `stall`."""
        row = self._lookup.row(run)
        with Worker(self._host) as worker:
            stall = None if row.progress.ended_at is not None else Follower(worker, row).glance()
        if stall is None and not (found := self._lookup.get(row.id, whole=False)).ended:
            return found
        return self._lookup.after(row, stall)

    def go_on(self, row: RunRow, follow: bool) -> Run:
        return self.follow_row(self._lookup.row(row.id)) if follow else self._lookup.after(row, None)

    def follow_row(self, row: RunRow, *, by_hand: bool = False) -> Run:
        with Worker(self._host) as worker:
            follower = Follower(worker, row, by_hand)
            can_move = row.progress.ended_at is None and row.progress.status != "held"
            if can_move and (by_hand or row.driver == "command"):
                follower.attend()
            return self.see_through(row, follower)

    def take_in(self, row: RunRow, opening: Opening | None = None) -> None:
        """Bring a run that nobody is driving up to date with its signals, and start nothing."""
        with Worker(self._host, visiting=True) as worker:
            follower = Follower(worker, row)
            follower.attend(opening)
            follower.let_go()

    def take_in_settlements(self) -> None:
        """No worker claims a run that has ended, so a decision stays unread if its command dies."""
        for row in self._store.runs(RunQuery(needs_person=True, ended=True)):
            if row.progress.wake_at == 0 and not is_driven(self._host, row):
                with contextlib.suppress(CannotContinue):
                    self.take_in(row)

    def see_through(self, row: RunRow, follower: Follower) -> Run:
        stall = follower.follow()
        if stall is not None and stall.reason == "needs_person":
            self._courier.deliver(row.tree)
        self._courier.wait(row.tree)
        if (writer := follower.finisher) is None:
            return self._lookup.after(row, stall)
        summary = explain.read_summary(writer.row.progress.summary)
        if summary["partial"] or "actions" not in summary:
            # A copy, since the state shares values with the workflow.
            summary = loads(dumps(explain.summary(writer.view.shown, whole=True)))
        amended = explain.amend(summary, self._lookup.facts(writer.row))
        if writer.view.shown is writer.view.state:  # Nothing in it is hidden.
            return Run(row.id, amended["status"], amended)
        return self._lookup.run_of(writer.row, amended)
