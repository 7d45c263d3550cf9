"""The one writer of a run's journal: records events in memory, then commits them under its lease."""

from __future__ import annotations

import itertools
import threading
from typing import TYPE_CHECKING

from whyflow import explain, lazy
from whyflow.contracts.nodes import LedgerEntry
from whyflow.contracts.store import (
    Append,
    Batch,
    Change,
    Conflict,
    Holder,
    LeaseLost,
    NewRun,
    Progress,
    Put,
    RunQuery,
    RunRow,
    Signal,
    StoreError,
    StoreUnavailable,
    StoreUnwritable,
)
from whyflow.journal import events as ev
from whyflow.journal import reversals, sweeping
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry, Request, Unit
from whyflow.jsontext import to_stored_quickly
from whyflow.masking import MaskRules
from whyflow.runtime import records
from whyflow.runtime.effects.relatives import Members, Relatives
from whyflow.runtime.errors import CannotContinue
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.event_split import Split, from_batch, is_clear, split, to_batch
from whyflow.runtime.runs import replay
from whyflow.runtime.runs.explainers import worded
from whyflow.runtime.store_retry import store_new_run

if TYPE_CHECKING:
    from whyflow.runtime.attempts.early import EarlyProcess
    from whyflow.runtime.effects import business_keys, ledger
else:
    business_keys = lazy.module("whyflow.runtime.effects.business_keys")
    ledger = lazy.module("whyflow.runtime.effects.ledger")

KEY_POLL_SECONDS = 2.0
_GLANCE = 100
PRESSING = 0.0
"""The `urgent_at` of a run whose next steps must not queue for a worker."""


class Writer:
    """The writer of a run. Hold `lock` to read its state, record or commit, and call no plugin meanwhile.

    `creates`, `signals`, `puts` and `seen` join the next commit. After a failed commit the state is ahead
    of the journal, so `error` is set and every later commit raises it. With an `obstacle`, the run is held
    once its attempts have ended. A run may not be `stored` yet: see `begin_with`.
    """

    def __init__(self, host: Host, row: RunRow, holder: Holder, view: View, length: int) -> None:
        self.host = host
        self.row = row
        self.holder = holder
        self.now = host.clock.now
        self.view = view
        view.lean = True
        self.state = view.state
        self.length = length
        self.stored = True
        self.run_tree = host.run_trees.of(row.tree)
        self.lock = threading.RLock()
        self.error: BaseException | None = None
        self.obstacle: CannotContinue | None = None
        self.winding_down = False
        self.creates: list[NewRun] = []
        self.signals: list[Signal] = []
        self.puts: list[Put] = []
        self.seen: list[str] = []
        self.called: set[tuple[str, object]] = set()  # From a connection's line, since they last asked.
        self.started_ahead: dict[Unit, EarlyProcess] = {}  # For steps that are about to be prepared.
        self.pending: list[Split] = []
        self._keyed: dict[str, None] = {}
        self._entries: list[LedgerEntry] = []
        self._indexed: object = _standing(view.state)
        self.relatives = Relatives(host)
        if view.state.undoing is not None:
            view.state.undoing.news.clear()
        self._was_alone = view.state.created.mode == "test"

    def begin_with(self, first: list[Split]) -> None:
        """Have the first commit store the run too, with these events before all others."""
        self._first, self.pending = first, list(first)
        self.stored, self.length, self._indexed = False, 0, None

    def store_run(self) -> None:
        """Call it before the run is named in the store, or is looked for there."""
        with self.lock:
            if self.stored:
                return
            if isinstance(self.error, StoreError | LeaseLost):
                raise self.error  # Whoever started it has been told that it was not stored.
            view = replay.view_of(self.host, self.state.workflow, self._first)
            new = as_new_run(self.host, self.row, view, self._first)
            new.holder = self.holder
            store_new_run(self.host.store, Change(create=[new]))
            self.stored, self.length = True, 1
            del self.pending[: len(self._first)]
            announce(self.host, self.row.id, self._first)

    def dismiss_started_ahead(self) -> None:
        """End the processes whose steps did not come next after all. It needs no lock."""
        for unit in list(self.started_ahead):
            if early := self.started_ahead.pop(unit, None):
                early.dismiss()

    def other_members(self, *, recheck: bool) -> Members:
        """The other runs of its job. Without `recheck`, one that was alone assumes that it still is."""
        if self._was_alone and not (recheck and self.state.created.mode == "live"):
            return Members()
        others = self.relatives.members(self.state.job, but=self.state.id)
        self._was_alone = not others
        return others

    @property
    def leaving(self) -> bool:
        """Whether this process is to start nothing new in the run."""
        return self.winding_down or self.obstacle is not None or self.host.stops > 0

    def record(self, event: ev.Event, rules: MaskRules | None = None) -> None:
        if is_clear(event, self.run_tree, rules):
            each = Split(event, event)
        elif getattr(event, "failure", None) is None:
            each = split(event, self.run_tree, rules)
        else:
            each = split(worded(event, self.host.registry), self.run_tree, rules)
        replay.advance(self.view, each)
        self.pending.append(each)
        if type(event) in _FOLLOW_UPS:
            _FOLLOW_UPS[type(event)](self, each)

    def _note_entry(self, each: Split) -> None:
        entry = ledger.entry_changed_by(self.view.shown, each.shown)
        self.note_key(entry)
        if self.host.observers.of_entries:
            self._entries.append(ledger.ledger_entry(self.view.shown, entry))

    def _note_look(self, each: Split) -> None:
        if isinstance(each.shown, ev.EffectSought) and each.shown.next_at is None:
            self.note_key(self.state.unit(each.shown.step, each.shown.item).entries[-1])

    def note_key(self, entry: Entry) -> None:
        """Have the next commit bring the record of its business key up to date."""
        if entry.started.key_hash and entry.sendings:
            self._keyed[entry.slot] = None

    def _note_undone(self, owners: dict[Unit, None]) -> None:
        from whyflow.runtime import callback_addresses

        for entry in (entry for owner in owners for entry in owner.entries):
            self.note_key(entry)
            if entry.state == "undone" and self.host.observers.of_entries:
                self._entries.append(
                    ledger.ledger_entry(self.view.shown, self.view.shown.entries[entry.slot])
                )
        self.puts += callback_addresses.withdrawn(self.host, self.state, owners)
        owners.clear()

    def _index_call(self, each: Split) -> None:
        call = each.shown
        assert isinstance(call, ev.CallLogged)
        key, summary = f"{records.in_time(call.at)}-{call.id}", explain.call_summary(self.view.shown, call)
        self.puts.append(records.CALLS.put(key, summary, run=self.row.id))

    def _tell_parent(self, _: Split) -> None:
        state, shown = self.state, self.view.shown
        if state.undoing is not None and (asked := sweeping.answer_for(state.undoing, self.now())):
            self.signal(asked[0], f"undone:{business_keys.digest(asked[1].request)}", asked[1])
        if state.created.parent is None or state.ended is None or shown.ended is None:
            return
        in_doubt = any(entry.state == "in_doubt" for entry in state.entries.values())
        in_doubt |= any(child.ended and child.ended.in_doubt for child in state.children.values())
        output = ev.veil(state.ended.output, shown.ended.output)
        at, status = state.ended.at, state.ended.status
        news = ev.ChildEnded(at, state.id, status, output, state.failure, state.cost, in_doubt)
        news.wrote = any(entry.sendings for entry in state.entries.values())
        news.wrote |= any(child.ended and child.ended.wrote for child in state.children.values())
        news.undoable = reversals.has_any(state)
        self.signal(state.created.parent.run, f"child:{state.id}", news)

    def signal(self, run: str, key: str, event: ev.Event) -> None:
        self.signals.append(Signal(run, key, to_batch([split(event, self.run_tree)], self.host.vault)))

    def commit(self, *, release: bool = False) -> None:
        if self.error is not None:
            raise self.error
        if not (self.pending or self.seen or self.signals or release):
            return
        try:
            change = self._change(release)
            if self.stored:
                self.send(change)
            else:
                self._send_first(change)
        except BaseException as error:
            self.error = error
            raise
        self.length += bool(self.pending)
        committed, self.pending = self.pending, []
        self.seen, self.signals, self.creates, self.puts, self._keyed = [], [], [], [], {}
        if self.host.observers.of_events or self._entries:
            self._tell_observers(change, committed)
        if change.puts:
            self.run_tree.stored(change.puts)
            for tell in self.host.after_puts:
                tell(change.puts)
        if change.create or change.signals:
            self.host.wake()

    def _change(self, release: bool) -> Change:
        batch = to_batch(self.pending, self.host.vault) if self.pending else None
        standing, progress = _standing(self.state), None
        if standing != self._indexed or release or self.seen:
            self._indexed = standing
            progress = self.row.progress = progress_of(self.view.shown, self.now())
        if self.state.undoing is not None:
            self._note_undone(self.state.undoing.news)
        puts = self.puts + self.run_tree.news()
        for slot in self._keyed:
            puts += business_keys.update(self.host, self.view, self.run_tree, slot)
        append = Append(self.row.id, self.row.fence, self.length, batch, progress, self.seen, release)
        return Change(append, self.creates, self.signals, puts)

    def _send_first(self, change: Change) -> None:
        append = change.append
        assert append is not None and append.batch is not None
        new = NewRun(self.row, append.batch, None if append.release else self.holder)
        store_new_run(self.host.store, Change(None, [new, *change.create], change.signals, change.puts))
        self.stored = True

    def send(self, change: Change) -> None:
        """Commit a change exactly once, through outages, lost replies and a lease that merely lapsed."""
        try:
            self._send_once(change, False)
        except (StoreUnavailable, StoreUnwritable) as fault:
            self.host.patience.outlast(fault, lambda: self._send_once(change, True))

    def _send_once(self, change: Change, unsure: bool) -> None:
        try:
            self.host.store.commit(change)
        except LeaseLost:
            if self._landed(change, unsure):
                return
            if not self._renew():
                raise
            self.host.store.commit(change)

    def _landed(self, change: Change, unsure: bool) -> bool:
        append = change.append
        if not unsure or append is None:
            return False
        stored = self.host.store.journal(append.run, append.length)[:1]
        same = append.batch is None or [batch.data for batch in stored] == [append.batch.data]
        # Without the lease, the attempts that this batch starts are no longer ours to run.
        return same and (append.release or (append.batch is not None and self._renew()))

    def _renew(self) -> bool:
        return bool(self.host.store.renew(self.holder, [self.row.id]))

    def check_not_taken_over(self) -> None:
        if [row.fence for row in self.host.store.runs(RunQuery(ids=[self.row.id]))] != [self.row.fence]:
            raise LeaseLost

    def reserve(self, put: Put) -> bool:
        """Set a record under the lease, ahead of the events that are pending. False on a conflict."""
        self.store_run()
        try:
            self.send(Change(Append(self.row.id, self.row.fence, self.length), puts=[put]))
        except Conflict:
            return False
        return True

    def _tell_observers(self, change: Change, committed: list[Split]) -> None:
        observers, run, tree = self.host.observers, self.row.id, self.row.tree
        entries, self._entries = self._entries, []
        if observers.of_events:
            observers.post(tree, [(run, each.shown) for each in committed])
            for new in change.create:
                announce(self.host, new.row.id, from_batch(Batch(new.batch.data), self.host.vault))
        if entries:
            observers.post(tree, [(run, entry) for entry in entries])


_FOLLOW_UPS = {
    ev.EffectStarted: Writer._note_entry,
    ev.EffectEnded: Writer._note_entry,
    ev.EffectResolved: Writer._note_entry,
    ev.EffectSought: Writer._note_look,
    ev.CallLogged: Writer._index_call,
    ev.RunEnded: Writer._tell_parent,
}


def as_new_run(host: Host, row: RunRow, view: View, splits: list[Split]) -> NewRun:
    """For a run whose view has just these events."""
    row.progress = progress_of(view.shown, row.created_at)
    return NewRun(row, to_batch(splits, host.vault))


def announce(host: Host, run: str, first_batch: list[Split]) -> None:
    """Have the observers told of a run that has just been stored."""
    if host.observers.of_events:
        created = first_batch[0].shown
        assert isinstance(created, ev.RunCreated)
        host.observers.post(created.tree, [(run, each.shown) for each in first_batch])


def _standing(state: RunState) -> tuple[object, ...]:
    """Changes whenever the run's row must. A plain step leaves it alone, and so costs a single insert."""
    changes = state.wait_changes + state.doubt_changes
    return state.status, state.handed_over, changes, len(state.stops), len(state.restarts), state.cost


def progress_of(state: RunState, now: float) -> Progress:
    summary = to_stored_quickly(explain.brief(state))
    if state.ended is not None:
        return Progress(state.status, summary, needs_person=state.has_loose_ends, ended_at=state.ended.at)
    if state.held is not None:
        return Progress(state.status, summary, needs_person=True)
    needs_person = bool(state.asking or state.has_loose_ends) or state.awaits_resume
    return Progress(
        state.status, summary, needs_person, _wake_at(state, now), urgent_at=_urgent_at(state, now)
    )


def is_pressing(state: RunState) -> bool:
    """Whether it is on its way out, or would miss its deadline although a person answered in time."""
    if not state.has_work or state.awaits_resume:
        return False
    if state.halt or state.body:
        return True
    woken = (unit for unit in itertools.islice(state.agenda, _GLANCE) if unit.phase == "woken")
    answers = (
        each.decided for unit in woken for each in unit.operations.values() if isinstance(each, Request)
    )
    return any(each and (state.deadline or each.verdict in ("expired", "rejected")) for each in answers)


def _urgent_at(state: RunState, now: float) -> float | None:
    if not (state.waits or state.halt or state.body or state.requests or state.keeps_time):
        return None
    if is_pressing(state):
        return PRESSING
    times = [state.deadline, now + KEY_POLL_SECONDS if state.blocked else None]
    times += [each[0] for each in (state.next_expiry, state.next_limit) if each]
    return min((moment for moment in times if moment is not None), default=None)


def _wake_at(state: RunState, now: float) -> float | None:
    if state.status != "waiting" and (state.admitted or state.halt):
        return 0.0
    times = [state.wake_at, now + KEY_POLL_SECONDS if state.blocked else None]
    return min((moment for moment in times if moment is not None), default=None)
