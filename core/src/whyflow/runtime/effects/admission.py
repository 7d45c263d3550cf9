"""The one place where a write is let out.

A write is admitted only if no related run has made it, unless a person consented to that very write. Two
runs may ask at the same moment, so each looks twice: before it enters the write in its ledger, and again
once that entry is committed. Whichever commits later then sees the other, and withdraws its own unsent.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from whyflow import lazy, structs
from whyflow.contracts.store import RunQuery
from whyflow.explain import recorded
from whyflow.failures import Failure
from whyflow.journal import callbacks, jobs
from whyflow.journal import events as ev
from whyflow.journal.scope import View
from whyflow.journal.units import Entry, Unit
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.effects import business_keys
from whyflow.runtime.effects.relatives import EarlierWrite, Members
from whyflow.runtime.runs.replay import load_view
from whyflow.runtime.runs.writer import Writer
from whyflow.values import Json, same

if TYPE_CHECKING:
    from whyflow.runtime.undo import gone
else:
    gone = lazy.module("whyflow.runtime.undo.gone")


@structs.frozen
class AlreadyDone:
    """The verdict that nothing is sent, since the write of `run` stands for this one."""

    run: str | None
    output: Json
    artifacts: Json = None


@structs.frozen
class Withheld:
    """The verdict that nothing is sent until a person decides."""

    earlier: list[EarlierWrite]


Verdict: TypeAlias = AlreadyDone | Withheld | None


def judge(attempt: Attempt, write: ev.EffectStarted, request: Json) -> Verdict:
    """None if the write may leave, or the child start. Under the lock; it records nothing.

    Raises `Failure` if a person refused it, or if it would build on work that may have been undone.
    """
    writer, unit = attempt.writer, attempt.unit
    slot = unit.slot(write.operation)
    own = writer.state.entries.get(slot)
    if own is not None and own.state == "withheld" and (decided := _as_decided(writer, own)):
        return decided
    others = writer.other_members(recheck=False)
    if not others or unit.undo is not None:
        return None
    if writer.state.keeps_work:
        check_reuse(writer, unit, others)
    earlier = _unconsented(writer, unit, slot, others)
    if write.repeatable:
        _take_earlier_key(write, own, slot, earlier)
    if own is None and write.key_hash is None:
        _avoid_undone_key(write, slot, others)
    if write.repeatable:
        return _settled(writer, slot, request, earlier)
    return (_settled(writer, slot, request, earlier) or Withheld(earlier)) if earlier else None


def enter(attempt: Attempt, write: ev.EffectStarted, verdict: Verdict) -> ev.Wait | None:
    """Record the ledger entry that a verdict leads to. Returns the wait of one that is withheld."""
    if isinstance(verdict, AlreadyDone):
        write.state, write.run = "deduplicated", verdict.run
        if attempt.unit.step.callbacks and verdict.run and (view := _view_of(attempt.writer, verdict.run)):
            write.callbacks = callbacks.inherited(attempt.writer.state, attempt.unit, view.state) or None
    elif isinstance(verdict, Withheld):
        write.state, write.run = "withheld", verdict.earlier[-1].run
        write.repeats = tuple(each.name for each in verdict.earlier)
    attempt.record(write)
    return (
        _wait(attempt.unit.slot(write.operation), verdict.earlier) if isinstance(verdict, Withheld) else None
    )


def overtaken(writer: Writer, entries: Iterable[Entry]) -> list[Entry]:
    """The second look, after the commit: those of these entries that must not be sent after all."""
    guarded = [entry for entry in entries if entry.state == "in_flight" and not entry.started.repeatable]
    guarded = [entry for entry in guarded if entry.unit.undo is None] if writer.state.undoing else guarded
    if not guarded or not (others := writer.other_members(recheck=True)):
        return []
    return [entry for entry in guarded if _is_overtaken(writer, entry, others)]


def _is_overtaken(writer: Writer, entry: Entry, others: Members) -> bool:
    try:
        if writer.state.keeps_work:
            check_reuse(writer, entry.unit, others)
    except Failure:
        return True  # Another run's `finally` has just entered a write. The next first look says so.
    return bool(_unconsented(writer, entry.unit, entry.slot, others))


def withdrawal(writer: Writer, entry: Entry) -> ev.EffectEnded:
    step, item, operation = entry.unit.step.id, entry.unit.item, entry.started.operation
    return ev.EffectEnded(writer.now(), step, item, operation, "failed", withdrawn=True)


def _unconsented(writer: Writer, unit: Unit, slot: str, others: Members) -> list[EarlierWrite]:
    shown = writer.view.shown
    found = writer.relatives.repeated_by(shown, shown.unit(unit.step.id, unit.item), others, slot)
    by_plan = _Sorted(writer.state.consent)
    by_decision = {name for entry in unit.entries for name in entry.consent} if found else set()
    return [each for each in found if not (each.is_in(by_plan) or each.is_in(by_decision))]


@structs.frozen
class _Sorted:
    """The sorted names of the writes that a person consented to."""

    names: tuple[str, ...]

    def __contains__(self, name: object) -> bool:
        return jobs.covers(self.names, str(name))


def _wait(slot: str, earlier: list[EarlierWrite]) -> ev.Wait:
    states = {each.state for each in earlier}
    return ev.Wait(
        "in_doubt",
        "repeat",
        entry=slot,
        run=earlier[-1].run,
        needs_person=states != {"in_flight"},
        unsettled=not states.isdisjoint(("in_flight", "in_doubt")),
    )


def _as_decided(writer: Writer, own: Entry) -> AlreadyDone | None:
    choice = own.resolution
    if choice is None or choice.choice == "resend":
        return None
    if choice.choice == "fail":
        cause = f"It would have repeated a write of run {own.started.run}, and {choice.by} chose to fail it."
        raise Failure("write_withheld", cause, sent=False, retry="never")
    if choice.output is not None:
        shown = writer.view.shown.entries[own.slot].output
        return AlreadyDone(own.started.run, ev.veil(choice.output, shown))
    view = _view_of(writer, own.started.run or "")
    if view is not None and _is_going(view.state.entries.get(own.slot), view):
        return None
    return _result(writer, view, own.slot) if view else AlreadyDone(own.started.run, None)


def _settled(writer: Writer, slot: str, request: Json, earlier: list[EarlierWrite]) -> AlreadyDone | None:
    """In a retry, the same request counts as done if it was in doubt and has been settled as done."""
    last = earlier[-1] if earlier else None
    if last is None or last.entry is None or last.entry.slot != slot or not last.entry.settled_as_done:
        return None
    view = _view_of(writer, last.run)
    if view is None or view.state.created.root_id != writer.state.created.root_id:
        return None
    if _is_going(view.state.entries[slot], view):
        return None
    theirs = recorded.sent(view.state, view.state.entries[slot], recorded.Repeats())
    alike = same(*map(writer.run_tree.redactor.without_secrets, (theirs, request)))
    return _result(writer, view, slot) if alike else None


def _is_going(entry: Entry | None, view: View) -> bool:
    """A write that has been undone, or may have been, can stand for no other."""
    undos = view.state.undoing.of_owner.get(entry.unit, ()) if entry and view.state.undoing else ()
    return any(each.has_touched for each in undos)


def _view_of(writer: Writer, run: str) -> View | None:
    rows = writer.host.store.runs(RunQuery(ids=[run]))
    return load_view(writer.host, rows[0])[0] if rows else None


def _result(writer: Writer, view: View, slot: str) -> AlreadyDone:
    if slot not in view.state.entries:
        return AlreadyDone(view.state.id, None)
    true, shown = view.state.entries[slot], view.shown.entries[slot]
    writer.run_tree.learn_from(true.result, shown.result)
    done = AlreadyDone(
        view.state.id, ev.veil(true.result, shown.result), business_keys.artifacts_of(view, slot)
    )
    return with_files_of(writer, view.state.id, done)


def with_files_of(writer: Writer, lender: str, done: AlreadyDone) -> AlreadyDone:
    """Let this run hold the artifacts of the write that stands for its own."""
    kept = ev.true_of(done.artifacts) or []
    lent = writer.host.artifacts.lend([ev.true_of(done.output), kept], lender, writer.state.id)
    if any(each not in lent for each in kept):
        cause = f"Its write was made in run {done.run}, whose artifacts have just been deleted."
        raise Failure("artifact_missing", cause, sent=False, retry="never")
    return done


def _take_earlier_key(
    write: ev.EffectStarted, own: Entry | None, slot: str, earlier: list[EarlierWrite]
) -> None:
    """An idempotent write is only safe to repeat under the key that the other side has already seen."""
    for entry in (each.entry for each in earlier if own is None and write.key_hash is None):
        if entry is not None and entry.slot == slot and entry.started.key_hash is None:
            write.key = entry.started.key


def _avoid_undone_key(write: ev.EffectStarted, slot: str, others: Members) -> None:
    """A plugin or an earlier run may give it again, and the other side would replay its old answer."""
    theirs = (state.entries.get(slot) for state in others.states if state.undoing is not None)
    spent = {entry.started.key for entry in theirs if entry is not None and entry.state == "undone"}
    if write.key in spent:
        write.key = business_keys.renewed(write.key, len(spent))


# Work that may have been undone


def check_reuse(writer: Writer, unit: Unit, others: Members, job: str = "", root: str = "") -> None:
    """Raises `work_undone` if a `finally` has written since the work was done, and nobody was asked.

    `job` and `root` are those of the runs that did the work; by default this run's own.
    """
    state = writer.state
    if unit.step.final and not job:
        return
    if not job and any(each.undoing for each in others.states):
        gone.check_not_undone(state, others)
    found = writer.relatives.undoing(
        job or state.job, root or state.created.root_id, others, state.created.tree
    )
    for write in found:
        if write.entry is not None and not jobs.covers(state.consent, write.undoing_name):
            step = write.entry.unit.step.id
            cause = (
                f"It builds on earlier work, which {step} may have undone under `finally` in run {write.run}."
            )
            raise Failure("work_undone", cause, sent=False, retry="never")


def check_reuse_of_key(writer: Writer, unit: Unit, maker: str) -> None:
    """A business key that a related run made is that run's work, reused."""
    others = writer.other_members(recheck=False)
    for state in others.states:
        if state.id == maker:
            check_reuse(writer, unit, others, root=state.created.root_id)


# Waits for other runs' writes


def wake_unblocked(writer: Writer) -> None:
    """Let each step that waits for another run's write look again, if that has changed."""
    with writer.lock:
        blocked = [(unit, unit.wait) for unit in writer.state.blocked if unit.wait is not None]
        repeats = any(wait.unsettled for _, wait in blocked)
        others = writer.other_members(recheck=True) if repeats else Members()
        for unit, wait in blocked:
            if _has_changed(writer, unit, wait, others):
                writer.record(ev.StepWoke(writer.now(), unit.step.id, unit.item))


def _has_changed(writer: Writer, unit: Unit, wait: ev.Wait, others: Members) -> bool:
    if wait.key_hash is not None:
        return business_keys.has_changed(writer.host.store, wait)
    own = writer.state.entries[wait.entry or ""]
    earlier = _unconsented(writer, unit, own.slot, others)
    return tuple(each.name for each in earlier) != own.started.repeats or _wait(own.slot, earlier) != wait
