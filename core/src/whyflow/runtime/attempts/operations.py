"""The context's simpler operations, and the rules that all operations share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from whyflow import lazy
from whyflow.failures import Failure, FailureRecord
from whyflow.journal import events as ev
from whyflow.journal.decide import SKEW_SECONDS
from whyflow.journal.reading import LARGE, over_limit
from whyflow.journal.units import Child
from whyflow.runtime.attempts.attempt import Attempt, Halted, Suspend
from whyflow.runtime.redaction.event_split import without_everything
from whyflow.runtime.runs.signals import take_signals
from whyflow.values import Json, TooDeep, as_json, fits

if TYPE_CHECKING:
    from whyflow.runtime.effects import business_keys
else:
    business_keys = lazy.module("whyflow.runtime.effects.business_keys")


def begin(attempt: Attempt, *, waits: bool = False) -> None:
    """Under the lock, before an operation acts for the first time.

    After another step's failure this one may finish its work, but not begin to wait.
    """
    take_signals(attempt.writer)
    if attempt.stop is not None:
        raise attempt.stop_error()
    halt = attempt.unit.halt
    if halt is not None and (waits or halt != "failure"):
        raise Halted
    if attempt.writer.leaving and attempt.effect == "managed":
        raise attempt.handing_over()


def stored_key(attempt: Attempt, key: str) -> str:
    """A node may build a key from what is hidden, and then a digest stands in for it.

    More is hidden as a run goes on, so a key stays in the form in which it was first used.
    """
    stored = key if _in_use(attempt, key) else _first_form(attempt, key)
    if attempt.reached is not None:
        attempt.reached.add(stored)
    return stored


def _first_form(attempt: Attempt, key: str) -> str:
    stand_in = f"hidden-{business_keys.digest(key)[:20]}"
    shown = attempt.writer.run_tree.redactor.text(key, without_everything(attempt.resources.rules))
    return stand_in if shown != key or _in_use(attempt, stand_in) else key


def _in_use(attempt: Attempt, key: str) -> bool:
    state, slot = attempt.writer.state, attempt.unit.slot(key)
    by_slot = (
        state.entries,
        state.call_groups,
        state.carried_keys,
        state.earlier_children,
        state.checkpoints,
    )
    return key in attempt.unit.operations or any(slot in each for each in by_slot)


def recorded(attempt: Attempt, key: str) -> ev.Remembered | None:
    found = attempt.unit.operations.get(key)
    if not key or (found is not None and not isinstance(found, ev.Remembered)):
        raise misused(key)
    return found


def misused(key: str) -> Failure:
    message = f"The operation key {key!r} is empty or used for two things."
    return Failure("plugin_error", message, retry="never")


def result_of(attempt: Attempt, result: ev.Remembered) -> Json:
    if result.failure is not None:
        raise failing(attempt, result.key, _raised_again(result.failure))
    return as_json(result.value)


def _raised_again(record: FailureRecord) -> Failure:
    return Failure(
        record.code,
        record.cause,
        sent=True,
        retry=record.retry,
        retry_after=record.retry_after,
        fix=record.fix,
        detail=record.detail,
        done=record.done,
        gist=record.gist,
    )


def failing(attempt: Attempt, key: str, failure: Failure) -> Failure:
    """If this failure ends the attempt, the next one makes the operation again."""
    attempt.failed_operation = failure, key
    return failure


def checked(attempt: Attempt, value: object, what: str, *, done: bool = False) -> Json:
    """A plugin's value as JSON within the limit. `done` says that a write has been made all the same."""
    try:
        plain = as_json(value)
    except TooDeep as error:
        message = f"{what} is past a limit: {error}."
        raise Failure("limit_exceeded", message, retry="never", sent=False, done=done) from None
    except ValueError as error:
        message = f"{what} is not a JSON value: {error}."
        fix = "The plugin must give text, numbers, lists, dicts and the like. For a date, use isoformat()."
        raise Failure("plugin_error", message, fix=fix, retry="never", sent=False, done=done) from None
    limit = attempt.writer.view.limits.value_size
    if not fits(plain, min(LARGE, limit)):
        over_limit(plain, limit, what, done=done)
        attempt.check_room(done=done)
    return plain


def remember(attempt: Attempt, key: str, compute: Callable[[], Json]) -> Json:
    with attempt.recording():
        if (known := recorded(attempt, key)) is not None:
            return result_of(attempt, known)
        begin(attempt)
    result = checked(attempt, compute(), "A remembered value")
    with attempt.recording(commit=True):
        attempt.record(ev.Remembered(*attempt.here, key, result))
    return as_json(result)


def checkpoint(attempt: Attempt, key: str, compute: Callable[[], Json]) -> Json:
    """Like `remember`, and a retry of the run keeps it. One within another is only a part of that."""
    if attempt.reached is not None:
        return remember(attempt, key, compute)
    attempt.past_checkpoint = False
    with attempt.recording():
        if (known := recorded(attempt, key) or _carried(attempt, key)) is None:
            begin(attempt)
    result = _reach(attempt, key, compute) if known is None else known.value
    attempt.past_checkpoint = True
    return as_json(result)


def _carried(attempt: Attempt, key: str) -> ev.CheckpointCarried | None:
    found = attempt.writer.state.checkpoints.get(attempt.unit.slot(key))
    if found is None:
        return None
    if found.replay_version != attempt.node.replay_version:
        message = f"The node type {attempt.node.name} has changed, and can't go on from run {found.run}."
        raise Failure("plugin_error", message, fix=f"Retry with --from {found.step}.", retry="never")
    if (note := f"note:from {found.run}") not in attempt.unit.operations:
        attempt.record(ev.Noted(*attempt.here, note, "remark", f"It keeps what it did in run {found.run}."))
    return found


def _reach(attempt: Attempt, key: str, compute: Callable[[], Json]) -> Json:
    unit, entries = attempt.unit, attempt.writer.state.entries
    attempt.reached = reached = set[str]()
    try:
        result = checked(attempt, compute(), "A remembered value")
    finally:
        attempt.reached = None
    with attempt.recording(commit=True):
        covers = tuple(
            unit.slot(each)
            for each in sorted(reached)
            if unit.slot(each) in entries or isinstance(unit.operations.get(each), Child)
        )
        attempt.record(ev.Remembered(*attempt.here, key, result, covers=covers))
    return result


def sleep_until(attempt: Attempt, key: str, moment: float) -> None:
    if not math.isfinite(moment):
        raise ValueError(f"{moment} is not a moment")
    with attempt.recording():
        if attempt.writer.state.created.mode == "test":
            return
        # A moment that was worked out by a clock which has gone back since is worked out again.
        if (known := recorded(attempt, key)) is None or known.at > attempt.writer.now() + SKEW_SECONDS:
            begin(attempt, waits=True)
            attempt.record(known := ev.Remembered(*attempt.here, key, moment))
        if attempt.writer.now() < known.value:
            raise Suspend(ev.Wait("timer", "wait", known.value))
