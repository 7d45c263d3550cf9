"""Taking up a run: reading it back, settling what a dead worker left, or holding it."""

from __future__ import annotations

import contextlib
import time

from whyflow.contracts.nodes import NodeType, Reconciled
from whyflow.contracts.store import Claimed, Holder, RunQuery, RunRow
from whyflow.journal import events as ev
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.runtime.accounts import INACTIVE
from whyflow.runtime.attempts import execution
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.attempts.context import RECONCILE_SECONDS, AttemptContext, attempt_id
from whyflow.runtime.attempts.resources import Resources, load_secrets
from whyflow.runtime.effects import writes
from whyflow.runtime.effects.business_keys import digest
from whyflow.runtime.errors import CannotContinue, without_key
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.event_split import from_batch
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.runtime.runs import replay
from whyflow.runtime.runs.errands import Errand
from whyflow.runtime.runs.writer import Writer
from whyflow.secrets import KeyUnavailable
from whyflow.values import Json
from whyflow.words import listing

MOST_CRASHES = 5

_GONE = NodeType("gone", Json, lambda config, ctx: None)


def open_writer(host: Host, claimed: Claimed, holder: Holder, known: Writer | None, drives: bool) -> Writer:
    """A writer with the run's true state. `known` is this worker's last one, which needs only what is new."""
    row = claimed.row
    try:
        if known:
            view, length = _caught_up(host, row, known)
        else:
            view, length = replay.load_view(host, row, lean=True, journal=claimed.journal)
        writer = Writer(host, row, holder, view, length)
        if claimed.tree_has_records:
            writer.run_tree.refresh()
        host.accounts.forget(writer.state)
    except KeyUnavailable as error:
        raise without_key(error) from None
    except replay.UNREADABLE as error:
        reason = f"This release can't read its saved state ({type(error).__name__})."
        raise CannotContinue(reason, "Resume it with the release that started it, or a newer one.") from None
    # A run that hasn't started can be cancelled, or expire, where none of its steps could run.
    if view.state.ended is None and (drives or view.state.started_at is not None):
        _check_node_types(host, view.state)
    load_secrets(host, writer.run_tree, view.state.workflow, view.state.created.inputs)
    return writer


def _caught_up(host: Host, row: RunRow, known: Writer) -> tuple[View, int]:
    length = known.length
    for batch in replay.batches(host, row.id, known.length, row.length):
        length += 1
        for each in from_batch(batch, host.vault):
            replay.advance(known.view, each)
    return known.view, length


def _check_node_types(host: Host, state: RunState) -> None:
    installed = host.registry.node_types
    unended = (step for step, unit in state.steps.items() if unit.phase != "ended")
    needed = {each.type for step in unended for each in state.workflow.family(step) if not each.is_group}
    undos = state.undoing.undos.values() if state.undoing else ()
    owners = [each.owner.step for each in undos if each.outcome is None and each.entry is not None]
    needed |= {each.type for each in owners}
    needed |= {each.undo.type for each in state.workflow.steps if each.undo is not None}
    if missing := sorted(needed - installed.keys()):
        reason = f"No installed plugin has the node type {listing(missing)}."
        raise CannotContinue(reason, "Install it, then resume.")
    for step in (each for each in state.open if not each.step.is_group):
        for unit in (step, *(step.loop.open if step.loop else ())):
            _check_replay(unit, installed[unit.step.type])


def _check_replay(unit: Unit, node: NodeType) -> None:
    if unit.operations and unit.attempts[-1].started.replay_version != node.replay_version:
        reason = f"The node type {unit.step.type} has changed, and can't replay {unit.step.id}."
        raise CannotContinue(reason, "Resume it with the earlier version of that plugin.")


def blind_writer(host: Host, row: RunRow, holder: Holder) -> Writer:
    """A writer over what people see of a run that can't be continued: good for holding or ending it."""
    reader = replay.Reader(host, row, light=True)
    writer = Writer(host, row, holder, View(reader.state, host.settings.limits), reader.length)
    # It records no values, and must not need the key for what others have learned.
    writer.run_tree = RunTree(row.tree, host.store, host.vault)
    return writer


def note_restart(writer: Writer, claimed: Claimed, *, drives: bool) -> None:
    state = writer.state
    if state.ended is not None or state.held is not None:
        return
    if claimed.lost:
        writer.record(ev.RunRestarted(writer.now(), "worker_lost"))
        # Whatever comes next could be what kills the worker, so the restart is counted first.
        writer.commit()
    elif state.handed_over == "stopped":
        writer.record(ev.RunRestarted(writer.now(), "worker_stopped"))
    elif state.handed_over and drives:
        writer.record(ev.RunResumed(writer.now()))


class Recovery(Errand):
    """The end of an attempt that a dead worker had under way. Its writes are in doubt unless a plugin knows.

    Without `reconcile`, nobody is asked, and it ends even if what it left running can't be.
    """

    def __init__(self, writer: Writer, unit: Unit, reconcile: bool) -> None:
        super().__init__(unit)
        node = writer.host.registry.node_types.get(unit.step.type, _GONE)
        resources = Resources(writer.host, writer.state, writer.run_tree, unit.step.mask)
        self._attempt = Attempt(writer, unit, node, resources)
        self._reconcile = reconcile
        self._entries = [entry for entry in unit.entries if entry.state == "in_flight"]
        self._found: dict[str, Reconciled | None] = {}
        self._still_at_work: str | None = f"What {unit.step.id} left running could not be ended in time."

    def run(self) -> None:
        attempt = self._attempt
        self._still_at_work = _clean_up(attempt.writer, attempt.unit)
        with contextlib.closing(attempt.resources):
            for entry in self._entries if self._reconcile and not self._still_at_work else ():
                if not (entry.started.repeatable or attempt.over):
                    self._found[entry.slot] = AttemptContext(attempt).reconcile(entry)

    def is_moot(self, now: float) -> bool:
        killed = self._attempt.unit.halt == "kill" and not self._still_at_work
        return killed or self._attempt.writer.host.hurried() or self._is_late(now)

    def _is_late(self, now: float) -> bool:
        return now > self.began + RECONCILE_SECONDS * (1 + len(self._entries))

    def finish(self) -> None:
        attempt, own = self._attempt, None
        attempt.over = True
        if attempt.writer.host.hurried() and not self._is_late(time.monotonic()):
            return  # The next worker asks again.
        if attempt.writer.obstacle is not None:
            return  # The run is about to be held, so nobody is asked about this write yet.
        if self._still_at_work and self._reconcile:
            attempt.writer.obstacle = CannotContinue(self._still_at_work, "End it by hand, then resume.")
            return
        for entry in self._entries:
            found = self._found.get(entry.slot)
            if not entry.started.operation:
                own = found
            elif found is not None:
                attempt.record(writes.reconciled(attempt, entry.started.operation, found))
            else:
                attempt.record(writes.ended_unseen(attempt, entry.started.operation, "in_doubt"))
        execution.interrupt(attempt, own)


def recoveries(writer: Writer, *, reconcile: bool = True) -> list[Recovery]:
    return [Recovery(writer, unit, reconcile) for unit in writer.state.working]


def recover(writer: Writer, *, reconcile: bool = True) -> None:
    """Recover on this thread, for a run that is held or about to be, in which nothing else goes on."""
    for each in recoveries(writer, reconcile=reconcile):
        each.run()
        each.finish()
        if writer.obstacle is not None:
            raise writer.obstacle


def _clean_up(writer: Writer, unit: Unit) -> str | None:
    """End what a dead worker's attempt left running. Returns why it isn't known to have stopped."""
    node = writer.host.registry.node_types.get(unit.step.type)
    if node is None:
        return f"What {unit.step.id} left running can't be ended without its plugin."
    try:
        if node.clean_up is not None:
            node.clean_up(attempt_id(writer.state.id, unit, len(unit.attempts)))
    except BaseException as error:
        return f"What {unit.step.id} left running could not be ended ({type(error).__name__})."
    return None


def check_crashes(writer: Writer) -> None:
    state = writer.state
    if state.crashes >= MOST_CRASHES:
        recover(writer)
        raise CannotContinue(
            f"Its worker died {state.crashes} times in a row before it got any further.",
            "Find out what ends the worker, such as a step that uses up the memory, then resume.",
        )


def leave(writer: Writer, why: CannotContinue | None) -> None:
    """Release a run that this process can't continue. With a reason, it is held."""
    with writer.lock:
        state = writer.state
        if why is not None and state.ended is None and not (state.held and state.held.reason == why.message):
            account = (state.created.project or state.workflow.project) if why.code == INACTIVE else None
            writer.record(ev.RunHeld(writer.now(), why.message, why.hint, account))
        writer.commit(release=True)


def end_unread(writer: Writer, by: str | None, *, stopped: bool = False) -> None:
    """Cancel a run that can't be continued. Not even its `finally` can run.

    It stays held, and keeps its slot, until its work is known to have stopped or a person says it has.
    """
    state = writer.state
    if not state.cancelled_while_held:
        writer.record(ev.StopRequested(writer.now(), "cancel", by))
    stop_children(writer, state.stops[-1])
    if not stopped and (reason := _still_at_work(writer)):
        leave(writer, CannotContinue(reason, "Once it has stopped, cancel again with --stopped."))
        return
    recover(writer, reconcile=False)
    for entry in [entry for entry in state.entries.values() if entry.state == "in_flight"]:
        execution.close_own_entry(writer, entry.unit)
    writer.record(ev.RunEnded(writer.now(), "cancelled"))
    writer.commit(release=True)


def _still_at_work(writer: Writer) -> str | None:
    for unit in writer.state.working:
        if reason := _clean_up(writer, unit):
            return reason
    children = writer.host.store.runs(RunQuery(parent=writer.state.id, ended=False), 1)
    return f"Its child run {children[0].id} has not ended." if children else None


def stop_children(writer: Writer, stop: ev.StopRequested | None = None) -> None:
    """Pass a halt on to the children of the steps that it reached."""
    by = stop.by if stop else None
    for sweep in writer.state.undoing.active if writer.state.undoing else ():
        if sweep.halt and (undo := sweep.tried) and undo.under_way and undo.reversal.run:
            stop = ev.StopRequested(writer.now(), "kill" if sweep.halt == "kill" else "cancel", by)
            writer.signal(undo.reversal.run, f"undo:{stop.kind}:{digest(undo.request)}", stop)
    for run, child in writer.state.children.items():
        if child.ended is None and (halt := child.unit.halt) is not None:
            kind: ev.StopKind = "cancel" if halt in ("failure", "timeout") else halt
            writer.signal(run, f"parent:{kind}", ev.StopRequested(writer.now(), kind, by))
