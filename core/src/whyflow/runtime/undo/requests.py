"""Having a run that has ended undo its writes: for a person, its parent, or a retry that kept them."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from whyflow.contracts.store import Change, Claim, Holder, LeaseLost, Put, RunQuery, RunRow, StoreError
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.journal import reversals
from whyflow.journal.state import RunState
from whyflow.journal.undos import Undo
from whyflow.runtime.attempts import operations
from whyflow.runtime.attempts.attempt import Attempt, Suspend
from whyflow.runtime.host import Host
from whyflow.runtime.runs.recovery import blind_writer
from whyflow.runtime.runs.replay import Reader
from whyflow.runtime.undo.reliance import line_of
from whyflow.values import Json

_AGAIN_SECONDS = 2.0


def reopen(
    host: Host, holder: Holder, row: RunRow, started: ev.UndoStarted, puts: Sequence[Put] = ()
) -> bool:
    """Start a sweep in a run, and leave it to whoever drives that. False if it is busy, or has moved on."""
    dead = [row.holder] if row.holder and host.process_lock.is_dead(row.holder) else []
    for claimed in host.store.claim(Claim(holder=holder, run=row.id, dead=dead)):
        writer = blind_writer(host, claimed.row, holder)
        if not writer.length:
            return False  # It has just been deleted, and its lease with it.
        is_as_read = writer.state.ended is not None and claimed.row.length == row.length
        if is_as_read:
            writer.record(started)
            writer.puts += puts
        writer.commit(release=True)
        host.wake()
        return is_as_read
    return False


def ask(attempt: Attempt, undo: Undo) -> Json:
    """The work of a unit whose writes another run made. The answer comes as a signal."""
    run = undo.reversal.run or ""
    with attempt.recording(commit=True):
        if undo.answer is None and undo.request not in attempt.unit.operations:
            operations.begin(attempt, waits=True)
            attempt.record(ev.Remembered(*attempt.here, undo.request))
        answer = undo.answer
    if answer is not None and answer.stuck:
        message = f"Run {run} could not undo all of its writes."
        raise Failure("undo_unfinished", message, sent=False, retry="never")
    if answer is not None:
        return None
    try:
        delivered = _deliver(attempt, undo, run)
    except (StoreError, LeaseLost):
        delivered = False
    again = ev.Wait("timer", "retry", attempt.writer.now() + _AGAIN_SECONDS)
    raise Suspend(ev.Wait("child", "undo", run=run) if delivered else again)


def _deliver(attempt: Attempt, undo: Undo, run: str) -> bool:
    """A replay finds that the run has the request already."""
    writer, host = attempt.writer, attempt.writer.host
    rows = {row.id: row for row in host.store.runs(RunQuery(ids=[run, writer.state.id]))}
    if (row := rows.get(run)) is None:
        message = f"Run {run} made these writes, and has been deleted."
        raise Failure("undo_unfinished", message, sent=False, retry="never")
    state = Reader(host, row, light=True).state
    if state.undoing is not None and undo.request in state.undoing.sweeps:
        return True
    if row.progress.ended_at is None:
        return False
    if (rows[writer.state.id].driver, row.driver) == ("workers", "command"):
        host.store.commit(Change(hand_over=row.tree))
    return reopen(host, writer.holder, row, _request(attempt, undo, state))


def _request(attempt: Attempt, undo: Undo, maker: RunState) -> ev.UndoStarted:
    writer, unit, own = attempt.writer, attempt.unit, undo.sweep.started
    with attempt.recording():
        line = line_of(writer.state, writer.other_members(recheck=True))
    kept = tuple((each.reversal.step, each.reversal.item) for each in undo.along if each.reversal.kept)
    units = reversals.requested_units(maker, kept)
    return attrs.evolve(
        own,
        reversals=reversals.of_units(maker, units, assumed=undo.reversal.assumed, pending=own.pending),
        at=writer.now(),
        id=undo.request,
        step=None,
        item=None,
        asker=ev.Parent(writer.state.id, unit.step.id, unit.item),
        kept=kept,
        askers=(*own.askers, *line),
    )
