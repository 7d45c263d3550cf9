"""Stopping a run, and setting one going again."""

from __future__ import annotations

from whyflow.actions import on
from whyflow.contracts.store import Change, Claim, RunQuery, RunRow, Signal
from whyflow.engine.decisions.select import no_such_step
from whyflow.engine.following import Following
from whyflow.engine.lookup import Lookup, Run
from whyflow.engine.users import current_user
from whyflow.explain.briefs import read_summary
from whyflow.failures import Refused
from whyflow.journal import events as ev
from whyflow.runtime import accounts
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.redaction.event_split import Split, to_batch
from whyflow.runtime.runs import recovery, replay
from whyflow.runtime.runs.driver import Opening
from whyflow.runtime.runs.writer import Writer
from whyflow.runtime.workers import fitting
from whyflow.runtime.workers.stalls import is_driven
from whyflow.runtime.workers.worker import Worker


class Stops:
    """Cancels, kills and resumes runs."""

    def __init__(self, host: Host, lookup: Lookup, following: Following) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup
        self._following = following

    def resume(self, run: str, *, by: str | None = None, detach: bool = False) -> Run:
        """Continue a run that is interrupted, held or waiting, and follow it.

        One that belongs to the workers is driven here only if none fits it, and the settings have its labels.
        """
        row = self._lookup.row(run)
        if row.progress.ended_at is None and row.project and self._host.accounts.is_disabled(row.project):
            raise accounts.inactive(row.project)
        by_hand = not detach and fitting.may_stand_in(self._host, row)
        if detach:
            self._store.commit(Change(hand_over=row.tree))
        if row.progress.status == "held":
            self.release_hold(row, by or current_user(), by_hand)
        return (
            self._lookup.after(row, None)
            if detach
            else self._following.follow_row(self._lookup.row(row.id), by_hand=by_hand)
        )

    def release_hold(self, row: RunRow, by: str, by_hand: bool) -> None:
        def resumed(writer: Writer) -> None:
            writer.record(ev.RunResumed(writer.now(), by))

        def resumed_unread(writer: Writer) -> None:
            resumed(writer)
            writer.commit(release=True)

        self._following.take_in(row, resumed)
        if not by_hand and self._lookup.row(row.id).driver == "workers":
            # They may have what this process lacks. If not, they hold it again.
            self._if_still_held(row, resumed_unread)

    def _if_still_held(self, row: RunRow, act: Opening) -> None:
        if self._lookup.row(row.id).progress.status == "held":
            with Worker(self._host) as worker:
                for claimed in self._store.claim(Claim(holder=worker.holder, run=row.id)):
                    act(recovery.blind_writer(self._host, claimed.row, worker.holder))

    def cancel(
        self,
        run: str,
        *,
        stopped: bool = False,
        by: str | None = None,
        follow: bool = True,
        detach: bool = False,
    ) -> Run:
        """Steps under way finish, nothing new starts, waits end, `finally` runs, and nothing is undone.

        A held run stays held while its earlier work may still be going. `stopped` says that it isn't.
        """
        row = self._unfinished(run)
        stop = ev.StopRequested(self._host.clock.now(), "cancel", by or current_user())
        if row.progress.status != "held":
            self._send_stop(row, stop, detach)
        elif replay.Reader(self._host, row, light=True).state.restored:
            self._end_restored(row, stop.by)
        else:
            self._cancel_held(row, stop, stopped)
        return self._see_out(row, follow and not detach)

    def _end_restored(self, row: RunRow, by: str | None) -> None:
        """With no `finally` and no undo, since it may well have succeeded after its backup was made."""
        for each in (*reversed(self._lookup.below(row, ended=False)), row):
            self._if_still_held(each, lambda writer: recovery.end_unread(writer, by, stopped=True))

    def _cancel_held(self, row: RunRow, stop: ev.StopRequested, stopped: bool) -> None:
        def record(writer: Writer) -> None:
            # If this raises, the run is still held.
            recovery.recover(writer, reconcile=not stopped)
            writer.record(ev.RunResumed(stop.at, stop.by))
            writer.record(stop)

        self._following.take_in(row, record)
        self._if_still_held(row, lambda writer: recovery.end_unread(writer, stop.by, stopped=stopped))
        if self._lookup.row(row.id).progress.status == "held" and (
            children := self._lookup.below(row, ended=False)
        ):
            for child in children:
                self._take_in_stop(child)
            self.end_if_stopped(self._lookup.row(row.id))

    def end_if_stopped(self, row: RunRow) -> None:
        """End a held run that was cancelled and has had news since, if its last child has ended."""
        held = read_summary(row.progress.summary)["held"]
        if (
            held
            and held.get("stopping")
            and row.progress.wake_at == 0
            and not self._lookup.below(row, ended=False)
        ):
            self._if_still_held(row, lambda writer: recovery.end_unread(writer, None))

    def kill(
        self,
        run: str,
        step: str | None = None,
        *,
        by: str | None = None,
        follow: bool = True,
        detach: bool = False,
    ) -> Run:
        """End what is running now, and fail the run. `step`, if given, must be among the steps at work."""
        row = self._unfinished(run)
        state = replay.Reader(self._host, row, light=True).state
        if step is not None and step not in state.workflow.by_id:
            raise no_such_step(state, step)
        at_work = {unit.step.id for unit in state.working}
        at_work |= {child.unit.step.id for child in state.children.values() if child.ended is None}
        at_work |= {group.id for each in at_work for group in state.workflow.lineage(each)}
        at_work |= {unit.step.id for unit in state.waits if unit.wait and unit.wait.reason == "undo"}
        if state.held is not None or not at_work or (step is not None and step not in at_work):
            what = f"{step} is not running" if step else "No step is running"
            raise Refused.advising(
                f"{what} in run {row.id}.", "To end the run, use `{}`.", on("cancel", row.id)
            )
        self._send_stop(
            row, ev.StopRequested(self._host.clock.now(), "kill", by or current_user(), step), detach
        )
        return self._see_out(row, follow and not detach)

    def _unfinished(self, run: str) -> RunRow:
        row = self._lookup.row(run)
        if row.progress.ended_at is not None:
            message = f"Run {row.id} has already ended: it is {row.progress.status}."
            raise Refused(message, code="already_ended")
        return row

    def _send_stop(self, row: RunRow, stop: ev.StopRequested, detach: bool) -> None:
        signal = Signal(row.id, f"stop:{new_id()}", to_batch([Split(stop, stop)], self._host.vault))
        self._store.commit(Change(signals=[signal], hand_over=row.tree if detach else None))

    def _see_out(self, row: RunRow, follow: bool) -> Run:
        if self._lookup.row(row.id).driver == "workers":
            self._take_in_stop(row)
        return self._following.go_on(row, follow)

    def _take_in_stop(self, row: RunRow) -> None:
        """Ending waits takes no worker, so it doesn't queue for one. A `finally` and a replay do."""
        unfinished = self._store.runs(RunQuery(tree=row.tree, ended=False))
        reached = {row.id}
        # Oldest first, so that each parent has passed the stop on before its children are looked at.
        for each in reversed(unfinished):
            if each.id in reached or each.parent in reached:
                reached.add(each.id)
                if each.progress.status != "held" and not is_driven(self._host, each):
                    self._following.take_in(each)
