"""Stopping a run, and setting one going again."""

from __future__ import annotations

from whyflow.contracts.store import Change, Claim, RunRow, Signal
from whyflow.engine.base import Base, Run
from whyflow.failures import NotFound, Refused
from whyflow.journal import events as ev
from whyflow.runtime import recovery, replay
from whyflow.runtime.following import is_driven
from whyflow.runtime.hiding import Split, to_batch
from whyflow.runtime.ids import new_id
from whyflow.runtime.service import worker_alive
from whyflow.runtime.worker import Worker
from whyflow.runtime.writer import Writer
from whyflow.words import suggestion


class Stopping(Base):
    def resume(self, run: str, *, by: str | None = None, detach: bool = False) -> Run:
        """Continue a run that is interrupted, held or waiting, and follow it.

        One that belongs to the workers is driven here only if none is alive.
        """
        row = self._row(run)
        by_hand = not detach and not worker_alive(self._host)
        if detach:
            self._store.commit(Change(hand_over=row.tree))
        if row.progress.status == "held":
            self._take_in(row, lambda writer: writer.record(ev.RunResumed(writer.now(), by or self._user)))
        return self._after(row, None) if detach else self._follow(self._row(row.id), by_hand=by_hand)

    def cancel(self, run: str, *, by: str | None = None, follow: bool = True, detach: bool = False) -> Run:
        """Steps under way finish, nothing new starts, waits end, `finally` runs, and nothing is undone."""
        row = self._unfinished(run)
        stop = ev.StopRequested(self.now(), "cancel", by or self._user)
        if row.progress.status == "held":
            self._cancel_held(row, stop)
        else:
            self._send_stop(row, stop, detach)
        return self._see_out(row, follow and not detach)

    def _cancel_held(self, row: RunRow, stop: ev.StopRequested) -> None:
        def record(writer: Writer) -> None:
            writer.record(ev.RunResumed(stop.at, stop.by))
            writer.record(stop)

        self._take_in(row, record)
        if self._row(row.id).progress.status == "held":
            with Worker(self._host) as worker:
                for claimed in self._store.claim(Claim(holder=worker.holder, run=row.id)):
                    recovery.end_unread(
                        recovery.blind_writer(self._host, claimed.row, worker.holder), stop.by
                    )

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
        state = replay.Reader(self._host, row).state
        if step is not None and step not in state.steps:
            raise NotFound(f"{row.workflow} has no step {step}.", suggestion(step, state.steps))
        at_work = {unit.step.id for unit in state.working}
        at_work |= {child.unit.step.id for child in state.children.values() if child.ended is None}
        if state.held is not None or not at_work or (step is not None and step not in at_work):
            what = f"{step} is not running" if step else "No step is running"
            raise Refused(f"{what} in run {row.id}.", f"To end the run, use `whyflow cancel {row.id}`.")
        self._send_stop(row, ev.StopRequested(self.now(), "kill", by or self._user, step), detach)
        return self._see_out(row, follow and not detach)

    def _unfinished(self, run: str) -> RunRow:
        row = self._row(run)
        if row.progress.ended_at is not None:
            raise Refused(
                f"Run {row.id} has already ended: it is {row.progress.status}.", code="already_ended"
            )
        return row

    def _send_stop(self, row: RunRow, stop: ev.StopRequested, detach: bool) -> None:
        signal = Signal(row.id, f"stop:{new_id()}", to_batch([Split(stop, stop)], self._host.vault))
        self._store.commit(Change(signals=[signal], hand_over=row.tree if detach else None))

    def _see_out(self, row: RunRow, follow: bool) -> Run:
        if not follow:
            return self._after(row, None)
        row = self._row(row.id)
        if row.driver == "workers" and row.progress.ended_at is None and not is_driven(self._host, row):
            # Ending a run takes no worker, unless it has a `finally` or children.
            self._take_in(row)
        return self._follow(self._row(row.id))
