"""What follows an attempt: the step's end, a retry, another round or a wait. Part of `decide`."""

from __future__ import annotations

import math
import zlib

import attrs

from whyflow.expressions import Unavailable
from whyflow.failures import Failure, FailureRecord
from whyflow.items import in_round
from whyflow.journal import events as ev
from whyflow.journal import verifying
from whyflow.journal.reading import Unreadable, read_condition, read_list, too_late_to_skip
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.journal.units import AttemptState, Entry, Unit
from whyflow.values import Json, Keys, dig, same, size_of
from whyflow.words import count, size_text
from whyflow.workflow.definition import Repeat, Retry


def settle(view: View, unit: Unit, now: float) -> ev.Event:
    state, step, attempt = view.state, unit.step, unit.attempts[-1]
    ended = attempt.ended
    assert ended is not None
    if step.repeat is not None and len(unit.rounds) == attempt.round:
        return end_rounds(unit, now)
    entry = state.entries.get(unit.slot()) if state.entries else None
    entry = entry if entry is not None and entry.attempt is attempt else None
    if ended.status == "succeeded" or (entry and entry.state == "done" and unit.failure is None):
        repeat = step.repeat if unit.supplied_by is None else None
        return end_round(view, unit, repeat, now) if repeat else _end(unit, now)
    if entry and verifying.needs_first_look(entry):
        return ev.StepParked(now, step.id, unit.item, verifying.wait_for_look(entry))
    choice = entry.resolution if entry and entry.state != "withheld" else None
    if choice is not None and choice.choice == "fail":
        return _end(unit, now, given_up(unit, choice))
    if ended.status == "stopped" or (unit.halt and (unit.failure is None or choice)):
        return ev.StepEnded(now, step.id, unit.item, "stopped")
    if entry and entry.state == "in_doubt" and ended.needs_settling and choice is None and not unit.halt:
        if unit.undo is not None:  # The run must end, and free its slot.
            return _end(unit, now, unit.failure or _lost(unit))
        return ev.StepParked(now, step.id, unit.item, wait_for_settling(entry))
    if unit.failure is None or choice is not None:
        return ev.StepWoke(now, step.id, unit.item)
    return _after_failure(state, unit, attempt, unit.failure, now)


def wait_for_settling(entry: Entry) -> ev.Wait:
    if verifying.needs_first_look(entry):
        return verifying.wait_for_look(entry)
    return ev.Wait("in_doubt", entry=entry.slot, needs_person=True)


def given_up(unit: Unit, choice: ev.EffectResolved) -> FailureRecord:
    cause = f"Nobody could tell whether its write arrived, and {choice.by or 'a person'} chose to fail it."
    return FailureRecord("effect_in_doubt", cause, step=unit.step.id, item=unit.item)


def _lost(unit: Unit) -> FailureRecord:
    cause, fix = "Its worker was lost while it was under way.", "Find out whether it arrived, and say so."
    return FailureRecord("effect_in_doubt", cause, fix=fix, step=unit.step.id, item=unit.item)


def _end(unit: Unit, now: float, failure: FailureRecord | None = None) -> ev.StepEnded:
    return ev.StepEnded(now, unit.step.id, unit.item, "failed" if failure else "succeeded", failure)


def _after_failure(
    state: RunState, unit: Unit, attempt: AttemptState, failure: FailureRecord, now: float
) -> ev.Event:
    step = unit.step
    assert attempt.ended is not None
    if failure.retry == "never" or unit.halt is not None:
        return _end(unit, now, failure)
    if failure.retry == "free":
        return ev.StepWoke(now, step.id, unit.item)
    repeat = step.repeat
    polls = repeat is not None and not repeat.collect and attempt.started.effect in ("read", "none")
    # The next round would start a new child, and so make its writes again.
    polls &= not any(child.ended and child.ended.wrote for child in unit.children[-1:])
    # A poll is its own retry, so the node type's doesn't multiply it.
    policy = step.retry or (attempt.ended.policy if failure.retry == "yes" and not polls else None)
    if policy is not None and unit.failures < policy.attempts:
        until = now + _delay(state, unit, policy, failure.retry_after)
        return ev.StepParked(now, step.id, unit.item, ev.Wait("timer", "retry", until))
    if polls and repeat is not None:
        return ev.RoundEnded(now, step.id, unit.item, next_at=_next_round(state, unit, repeat, now))
    return _end(unit, now, failure)


def _delay(state: RunState, unit: Unit, policy: Retry, asked: float | None) -> float:
    if state.created.mode == "test":
        return 0.0
    if asked is not None and asked >= 0:
        return min(asked, policy.max_delay)
    growth = math.exp(min(50.0, (unit.failures - 1) * math.log(max(policy.backoff, 1e-9))))
    # Up to a quarter more, fixed by the attempt's name, so that runs spread out yet this stays pure.
    jitter = zlib.crc32(f"{state.id} {unit.slot()} {unit.failures}".encode()) / 2**32 / 4
    return min(policy.delay * growth * (1 + jitter), policy.max_delay)


def end_round(view: View, unit: Unit, repeat: Repeat, now: float) -> ev.Event:
    step, item = unit.step.id, unit.item
    scope = view.scope(step, item, with_output=True)
    try:
        found = read_list(repeat.collect, scope, ("repeat", "collect")) if repeat.collect else None
        size = _size_with(unit, found.value, view.limits.value_size) if found else 0
        condition, reads = read_condition(repeat.until, scope, ("repeat", "until"))
    except Unreadable as unreadable:
        if isinstance(unreadable.cause, Unavailable):
            unreadable.cause = too_late_to_skip(unit, unreadable.cause) or unreadable.cause
        return unreadable.event(unit, item, now)
    next_at = None if condition.result else _next_round(view.state, unit, repeat, now)
    collected = found and ev.veil(found.value, found.shown)
    reads += found.reads if found else ()
    near_misses = list(found.near_misses) if found and found.near_misses else None
    # Looking again after a pause, with nothing to collect yet, is waiting rather than paging.
    pages = found is not None and bool(found.value or not repeat.every)
    if pages and not condition.result and _repeats_last_round(unit, reads):
        return _end(unit, now, _going_nowhere(unit))
    return ev.RoundEnded(now, step, item, condition, reads, collected, next_at, size, near_misses)


def _repeats_last_round(unit: Unit, reads: tuple[Keys, ...]) -> bool:
    """Whether this round asked the same as the one before it, and got the same answer."""
    if unit.step.is_group:
        return bool(unit.rounds) and same(unit.previous, unit.output)
    this = unit.attempts[-1]
    last = next((each for each in reversed(unit.attempts) if each.round != this.round), None)
    if last is None or not same(last.started.received, this.started.received):
        return False
    paths = [path[1:] for path in (*reads, *this.started.reads) if path[0] in ("output", "previous")]
    return same(_answer(unit.previous, paths), _answer(unit.output, paths))


def _answer(output: Json, paths: list[Keys]) -> Json:
    """An output's headers hold dates and ids that differ each time, so only those that are read count."""
    rest = output | {"headers": None} if isinstance(output, dict) else output
    return [rest, *(dig(output, path) for path in paths)]


def _going_nowhere(unit: Unit) -> FailureRecord:
    number = len(unit.rounds) + 1
    cause = f"Round {number} made the same request as round {number - 1} and got the same answer."
    fix = "Make the request follow previous, such as its cursor or next link, and check until."
    title, step = "Its paging doesn't move on", unit.step.id
    return FailureRecord("repeat_exhausted", cause, title, fix, step=step, item=unit.item, field=("repeat",))


def _size_with(unit: Unit, page: Json, limit: int) -> int:
    """The size of what is collected, with one more page. Paging that never ends must not fill the memory."""
    size = (unit.rounds[-1].ended.size if unit.rounds else 0) + size_of(page, limit)
    if size > limit:
        message = f"What it has collected is larger than the limit of {size_text(limit)} for one value."
        fix = "Collect only the fields that you need, or raise limits.value_size in the settings."
        raise Unreadable(Failure("limit_exceeded", message, fix=fix, retry="never"), ("repeat", "collect"))
    return size


def _next_round(state: RunState, unit: Unit, repeat: Repeat, now: float) -> float | None:
    if len(unit.rounds) + 1 >= repeat.max:
        return None
    if unit.carried is not None and _has_kept_round(state, unit, len(unit.rounds) + 2):
        return now
    return now if state.created.mode == "test" else now + repeat.every


def _has_kept_round(state: RunState, group: Unit, number: int) -> bool:
    """A retry goes through the rounds that it kept without waiting between them again."""
    item = in_round(group.item, number)
    return any((step.id, item) in state.carried for step in state.workflow.inside.get(group.step.id, ()))


def end_rounds(unit: Unit, now: float) -> ev.StepEnded:
    last = unit.rounds[-1]
    condition = last.ended.condition
    goes_on = unit.step.repeat is not None and unit.step.repeat.on_max == "continue"
    if condition is not None and (condition.result or goes_on):
        return _end(unit, now)
    if last.failure is not None:
        ending = f"The last one failed: {last.failure.cause}"
    else:
        parts = [part.text for part in condition.parts if part.result is not None] if condition else []
        ending = f"In the last one, {'; '.join(parts)}."
    cause = f"Its condition was still not met after {count(len(unit.rounds), 'round')}. {ending}"
    step, field = unit.step.id, ("repeat", "until")
    return _end(unit, now, FailureRecord("repeat_exhausted", cause, step=step, item=unit.item, field=field))


def end_loop(unit: Unit, now: float) -> ev.Event:
    loop, step = unit.loop, unit.step
    assert loop is not None
    tried = [item for item in loop.units if item.skip is None]
    cut_short = len(loop.units) < len(loop.items) or any(item.ending == "stopped" for item in tried)
    all_failed = len(loop.failed) == len(tried) and not cut_short
    if loop.failed and (step.on_item_error != "continue" or all_failed or unit.halt == "kill"):
        return _end(unit, now, _first_failure(loop.failed, len(loop.items), unit.halt == "kill"))
    if cut_short:
        return ev.StepEnded(now, step.id, unit.item, "stopped")
    upstream = [item.skip for item in loop.units if item.skip and item.skip.reason != "condition_false"]
    if upstream and not tried:
        return ev.StepSkipped(now, step.id, unit.item, upstream[0])
    return _end(unit, now)


def _first_failure(failed: list[Unit], total: int, killed: bool) -> FailureRecord:
    failure = failed[-1 if killed else 0].failure
    assert failure is not None
    if len(failed) == 1:
        return failure
    cause = f"{failure.cause.rstrip()}\n{len(failed):,} of {total:,} items failed."
    return attrs.evolve(failure, cause=cause)
