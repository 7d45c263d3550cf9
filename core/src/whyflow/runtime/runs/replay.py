"""Reading a stored journal back into state."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence

from whyflow.contracts.store import Batch, RunRow
from whyflow.failures import NotFound
from whyflow.journal import events as ev
from whyflow.journal import forgetting
from whyflow.journal.codec import event_from_json, loads
from whyflow.journal.fold import apply, fold
from whyflow.journal.footprint import Footprint, empty_round
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.journal.units import Frame, Unit
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.event_split import Sight, Split, from_batch
from whyflow.values import fits
from whyflow.workflow.definition import Workflow

# What data from another release, or damaged data, raises on its way through the codec and the fold.
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, AssertionError, NotFound)

_LARGE_OUTPUT = 64 << 10
_MANY_EVENTS = 5000
_FIRST_PAGE = 8
_LONGEST_PAGE = 256
_PAGE_SIZE = 16 << 20


def new_view(host: Host, workflow: Workflow, created: Split) -> View:
    view = View(fold(workflow, [created.true]), host.settings.limits)
    if created.shown is not created.true:
        view.shown = fold(workflow, [created.shown])
    view.footprint.add(view.state, created.true)
    return view


def view_of(host: Host, workflow: Workflow, splits: Sequence[Split]) -> View:
    view = new_view(host, workflow, splits[0])
    for each in splits[1:]:
        advance(view, each)
    return view


def advance(view: View, each: Split) -> None:
    state, event = view.state, each.true
    if each.shown is not event and view.shown is state:
        view.shown, view.spare = _twin(view), None
    apply(state, event)
    if view.shown is not state:
        apply(view.shown, each.shown)
    elif view.spare is not None:
        apply(view.spare, event)
    if view.footprint.add(state, event) and view.lean:
        _forget_round(view, event)


def _forget_round(view: View, ended: ev.Event) -> None:
    assert isinstance(ended, ev.RoundEnded)
    if view.shown is view.state:
        view.spare = _twin(view)
    for state in (view.state, view.spare or view.shown):
        forgetting.forget_round(state, state.unit(ended.step, ended.item))


def _twin(view: View) -> RunState:
    return view.spare or fold(view.state.workflow, view.state.events)


def batches(host: Host, run: str, start: int = 0, length: int = 0) -> Iterator[Batch]:
    """A journal from `start` on. One whose `length` is known to be great is never in memory all at once."""
    if length - start <= _FIRST_PAGE or not hasattr(host.store, "journal_part"):
        yield from host.store.journal(run, start)
        return
    wanted, largest = _FIRST_PAGE, 1
    while page := host.store.journal_part(run, start, wanted):
        start += len(page)
        largest = max(largest, *(len(batch.data) + len(batch.sealed or "") for batch in page))
        wanted = max(1, min(2 * wanted, _LONGEST_PAGE, _PAGE_SIZE // largest))
        page.reverse()
        while page:
            yield page.pop()


def load_view(
    host: Host,
    row: RunRow,
    sight: Sight = "true",
    *,
    lean: bool = False,
    journal: Iterable[Batch] | None = None,
) -> tuple[View, int]:
    """A run with its sealed values, and its journal's length. Raises `KeyUnavailable` or `UNREADABLE`."""
    view, length = None, 0
    for batch in journal or batches(host, row.id, length=row.length):
        length += 1
        for each in from_batch(batch, host.vault, sight):
            if view is None:
                view = new_view(host, host.versions.workflow(row.workflow, row.version), each)
                view.lean = lean
            else:
                advance(view, each)
    if view is None:
        raise NotFound(f"Run {row.id} has just been deleted.")
    return view, length


class Reader:
    """A run as people see it, kept up to date by `refresh`. It needs no key, and skips what it can't read.

    A `light` one leaves out the values and logs of a poll's old rounds, and one that is only for `progress`
    leaves out large outputs too. Once it has left something out, it is no longer `whole`.
    `forgotten` counts the events that came before those of its state.
    """

    def __init__(self, host: Host, row: RunRow, *, light: bool = False, progress: bool = False) -> None:
        self._host = host
        self._footprint = Footprint() if light or progress else None
        self._progress = progress
        self._spent: list[Frame | Unit] = []  # Finished items, and the rounds that follow spent ones.
        self._stand_ins: dict[str, Unit] = {}
        self._looped_over: dict[str, bool] = {}
        self.forgotten = 0
        self.whole = True
        self.behind = False
        self.length = 0
        events = _readable(self._read(row.id, row.length))
        created = next(events, None)
        if not isinstance(created, ev.RunCreated):
            created = _created(row)
        self.state = RunState(_workflow(host, row), created)
        self._apply(events)

    def refresh(self, *, part: bool = False) -> bool:
        """Fold what is new, and say whether there was any. After a `part`, it may still be `behind`."""
        before, self.behind = self.length, False
        self._apply(_readable(self._read_part() if part else self._read(self.state.id)))
        return self.length > before

    def forget(self) -> None:
        """Of a long run that is read for its progress, let go of the events so far and of finished work."""
        state = self.state
        if not self._progress or len(state.events) < _MANY_EVENTS:
            return
        self.forgotten += len(state.events) - 1
        del state.events[:-1]
        for spent in self._spent:
            if isinstance(spent, Frame):
                forgetting.drop_frame_before(state, spent)
            elif forgetting.left_no_trace(spent):
                self._forget_item(spent)
        self._spent, self.whole = [], False

    def _forget_item(self, item: Unit) -> None:
        """Items are numbered by their places, so one of its loop stands in for all whose outputs can go."""
        forgetting.forget_item(self.state, item)
        if not self._is_looped_over(item.step.id):
            loop, item.output = item.whole.loop, None
            assert loop is not None and item.index is not None
            if self._stand_ins.setdefault(item.step.id, item).frame is not item.frame:
                self._stand_ins[item.step.id] = item
            loop.units[item.index] = self._stand_ins[item.step.id]

    def _read(self, run: str, length: int = 0) -> Iterator[Batch]:
        for batch in batches(self._host, run, self.length, length):
            self.length += 1
            yield batch

    def _read_part(self) -> Iterator[Batch]:
        enough = len(self.state.events) + _MANY_EVENTS
        for batch in self._read(self.state.id, length=sys.maxsize):
            yield batch
            if len(self.state.events) >= enough:
                self.behind = True
                return

    def _apply(self, events: Iterable[ev.Event]) -> None:
        for event in events:
            try:
                if self._progress and isinstance(event, ev.AttemptEnded) and self._is_ballast(event):
                    event.output, self.whole = None, False
                apply(self.state, event)
                if self._footprint and (old := self._footprint.add(self.state, event)):
                    assert isinstance(event, ev.RoundEnded)
                    empty_round(unit := self.state.unit(event.step, event.item), old)
                    self.whole = False
                    if self._progress and unit.inner is not None:
                        self._spent.append(forgetting.last_ended(unit))
                if self._progress and isinstance(event, ev.StepEnded) and event.item is not None:
                    unit = self.state.unit(event.step, event.item)
                    self._spent += [] if unit.index is None else [unit]
            except UNREADABLE:
                continue

    def _is_ballast(self, event: ev.AttemptEnded) -> bool:
        return not (fits(event.output, _LARGE_OUTPUT) or self._is_looped_over(event.step))

    def _is_looped_over(self, giver: str) -> bool:
        """An output that a loop goes through says how many items that has. It may read it as `previous`."""
        if (known := self._looped_over.get(giver)) is None:
            workflow = self.state.workflow
            givers = {each.id for each in workflow.lineage(giver)} if giver in workflow.by_id else set()
            known = self._looped_over[giver] = any(
                not givers.isdisjoint(step.reads)
                or any(
                    each.repeat and each.is_group and each.id in givers for each in workflow.lineage(step.id)
                )
                for step in workflow.steps
                if step.for_each
            )
        return known


def _readable(journal: Iterable[Batch]) -> Iterator[ev.Event]:
    for batch in journal:
        stored = []
        with contextlib.suppress(ValueError):
            stored = loads(batch.data)
        for data in stored:
            try:
                yield event_from_json(data)
            except UNREADABLE:
                continue


def _workflow(host: Host, row: RunRow) -> Workflow:
    try:
        return host.versions.workflow(row.workflow, row.version)
    except UNREADABLE:
        return Workflow(row.workflow, "", "", ())


def _created(row: RunRow) -> ev.RunCreated:
    return ev.RunCreated(
        row.created_at,
        id=row.id,
        workflow=row.workflow,
        version=row.version,
        mode="test" if row.mode == "test" else "live",
        root_id=row.id,
        tree=row.tree,
        inputs=None,
        trigger={"kind": row.trigger},
    )


def last_outcome(host: Host, row: RunRow) -> Split:
    """The `RunEnded` of a run that has ended, without reading its whole journal."""
    last = host.store.journal(row.id, row.length - 1)
    for each in (each for batch in last for each in from_batch(batch, host.vault)):
        if isinstance(each.true, ev.RunEnded):
            return each
    view, _ = load_view(host, row)
    assert view.state.ended is not None and view.shown.ended is not None
    return Split(view.state.ended, view.shown.ended)
