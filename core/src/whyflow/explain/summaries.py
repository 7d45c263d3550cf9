"""The run document without its steps, effects and calls."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, TypedDict, TypeVar, cast

from whyflow import lazy, reports
from whyflow.actions import enabling_account, next_steps, on, retrying
from whyflow.explain import concerns
from whyflow.explain.amending import NOT_STARTED, headline
from whyflow.explain.cards import failure_card
from whyflow.explain.recorded import RUN_ALLOWANCE, Repeats
from whyflow.explain.wording import (
    HANDED_OVER,
    by,
    failure_verb,
    gist,
    label,
    name,
    one_line,
    seconds,
    stop,
    when,
)
from whyflow.items import index_of, item_fields, of_path, path_of
from whyflow.journal.state import RunState
from whyflow.journal.units import Child, Request, Unit
from whyflow.times import time_text
from whyflow.values import Json, fits
from whyflow.words import count, listing

if TYPE_CHECKING:
    from whyflow.explain import ledger, undoing, waits
else:
    ledger = lazy.module("whyflow.explain.ledger")
    undoing = lazy.module("whyflow.explain.undoing")
    waits = lazy.module("whyflow.explain.waits")

T = TypeVar("T")

_VALUE = 2048
_LIST = 10
_WALK = 100


class _Telling(TypedDict):
    """Why a run stands as it does, and what to do about it."""

    why: str | None
    concerns: list[str] | None
    actions: list[reports.Action]
    commands: list[str]


class _Trim:
    """Keeps a stored summary small, and knows whether that cost anything."""

    def __init__(self, whole: bool) -> None:
        self.whole = whole
        self.partial = False
        self.repeats = Repeats(RUN_ALLOWANCE if whole else 0)

    def value(self, value: Json) -> Json:
        if self.whole or value is None or fits(value, _VALUE):
            return value
        self.partial = True
        return None

    def fields(self, document: T, *names: str) -> T:
        fields = cast("dict[str, Json]", document)
        for field in names:
            value = fields[field]
            if self.value(value) is not value:
                fields[field] = one_line(value) if isinstance(value, str) else None
        return document

    def first(self, values: Collection[T]) -> Iterable[T]:
        if self.whole or len(values) <= _LIST:
            return values
        self.partial = True
        return itertools.islice(values, _LIST)


def summary(state: RunState, *, whole: bool = False) -> reports.StoredSummary:
    """Unless it is `whole`, it is small, and its cost doesn't grow with the run: see `partial`."""
    created, trim, status, ended = state.created, _Trim(whole), state.status, state.ended
    origin, parent = created.origin, created.parent
    last_at = state.events[-1].at
    failure = failure_card(state, state.failure) if state.failure else None
    waiting = _waiting(state, trim) if state.waits else []
    in_doubt = _in_doubt(state, trim) if state.entries else []
    undo = undoing.undo_report(state, whole) if state.undoing else None
    trim.partial |= undo is not None and not whole
    children = (
        [child_document(child) for child in trim.first(state.children.values())] if state.children else []
    )
    is_uneventful = status in ("running", "succeeded") and not (
        failure
        or waiting
        or in_doubt
        or undo
        or state.handled
        or state.halt
        or state.handed_over
        or state.held
    )
    telling: _Telling = {"why": None, "concerns": [], "actions": [], "commands": []}
    if not is_uneventful:
        telling = _telling(state, failure, waiting, in_doubt, undo)
    return {
        "id": state.id,
        "workflow": created.workflow,
        "version": created.version,
        "mode": created.mode,
        "status": status,
        "headline": headline(created.workflow, created.version, status, failure),
        **telling,
        "needs_person": state.asking > 0
        or state.held is not None
        or state.has_loose_ends
        or state.awaits_resume,
        "project": created.project,
        "by": created.by,
        "on_behalf_of": created.on_behalf_of,
        "case": created.case,
        "trigger": trim.value(created.trigger) or {"kind": created.trigger["kind"]},
        "origin": {"kind": origin.kind, "run": origin.run, "from_step": origin.from_step} if origin else None,
        "parent": parent.run if parent else None,
        "parent_step": parent.step if parent else None,
        "parent_item": index_of(parent.item) if parent else None,
        "parent_item_path": path_of(parent.item) if parent else None,
        "root_id": created.root_id,
        "job": state.job,
        "children": [child["run"] for child in children],
        "child_runs": children,
        "inputs": trim.value(created.inputs),
        "output": ended and trim.value(ended.output),
        "created_at": time_text(created.at),
        "started_at": when(state.started_at),
        "ended_at": time_text(ended.at) if ended else None,
        "updated_at": time_text(last_at),
        "scheduled_for": when(created.scheduled_for),
        "date": created.day,
        "backfill": created.backfill,
        "expires_at": when(state.deadline),
        "active_seconds": active_seconds(state, last_at),
        "wall_seconds": wall_seconds(state, last_at),
        "restarts": _restarts(state, trim) if state.restarts else [],
        "cost_usd": state.cost,
        "progress": _progress(state, status, whole),
        "handled_failures": list(trim.first(state.handled)) if state.handled else [],
        "failure": failure and trim.fields(failure, "cause", "detail"),
        "waiting": waiting,
        "in_doubt": in_doubt,
        "undo": undo,
        "held": _held(state) if state.held else None,
        "stop": _stop(state) if state.stops else None,
        # Last, since any field above may leave something out.
        "partial": trim.partial or trim.repeats.left_out > 0,
    }


def _telling(
    state: RunState,
    failure: reports.FailureReport | None,
    waiting: list[reports.WaitReport],
    in_doubt: list[reports.DoubtReport],
    undo: reports.UndoReport | None,
) -> _Telling:
    status = state.status
    return {
        "why": _with_undo(_why(state, status, waiting, in_doubt), undo),
        "concerns": concerns.joined(
            _concerns(state, failure, waiting, in_doubt), undo["concerns"] if undo else []
        ),
        **next_steps(
            undo["actions"]
            if undo and undo["owed"] and state.ended
            else _actions(state, status, failure, waiting, in_doubt)
        ),
    }


def _restarts(state: RunState, trim: _Trim) -> list[Json]:
    return [{"at": when(each.at), "reason": each.reason} for each in trim.first(state.restarts)]


def _concerns(
    state: RunState,
    failure: reports.FailureReport | None,
    waiting: list[reports.WaitReport],
    in_doubt: list[reports.DoubtReport],
) -> list[str] | None:
    """Handled failures count, since a retry that keeps one names only this run."""
    parts = [*filter(None, [failure, _held(state)]), *waiting, *in_doubt]
    handled = (concerns.of_unit(state, unit) for unit in state.handled.values())
    return concerns.joined(*(each["concerns"] for each in parts), *handled)


def active_seconds(state: RunState, now: float) -> float:
    return seconds(state.active_seconds + (now - state.active_since if state.working else 0.0))


def wall_seconds(state: RunState, now: float) -> float | None:
    end = state.ended.at if state.ended else now
    return None if state.started_at is None else seconds(end - state.started_at)


def steps_done(state: RunState) -> int:
    return sum(unit.phase == "ended" and unit.ending != "not_run" for unit in state.steps.values())


def child_document(child: Child) -> reports.ChildReport:
    return {
        "run": child.started.run,
        "workflow": child.started.workflow,
        "step": child.unit.step.id,
        **item_fields(child.unit.item),
        "status": child.ended.status if child.ended else None,
        "reused": child.started.reused,
        "cost_usd": child.ended.cost if child.ended else None,
    }


def _progress(state: RunState, status: str, whole: bool) -> reports.StepCount | None:
    # A stored summary isn't renewed after each step, so a running run's count would be stale.
    if whole or (status != "running" and len(state.steps) <= _WALK):
        return {"done": steps_done(state), "total": len(state.steps)}
    return None


def _held(state: RunState) -> reports.HeldReport | None:
    if (held := state.held) is None:
        return None
    return {
        "at": when(held.at),
        "reason": held.reason,
        "hint": held.hint,
        "stopping": state.cancelled_while_held,
        "concerns": concerns.of_hold(state),
    }


def _stop(state: RunState) -> reports.StopReport | None:
    if not state.stops:
        return None
    last = state.stops[-1]
    return {"at": when(last.at), "kind": last.kind, "by": last.by, "step": last.step}


def _asks(unit: Unit) -> bool:
    return unit.wait is not None and unit.wait.needs_person


def _waiting(state: RunState, trim: _Trim) -> list[reports.WaitReport]:
    units = list(trim.first(state.waits))
    if len(units) < len(state.waits):
        # Whoever follows a run learns from this list whether a person, a timer or another run comes next.
        asking = next(filter(_asks, reversed(state.waits))) if state.asking else None
        telling = (asking, state.next_timer and state.next_timer[1], next(iter(state.blocked), None))
        units = list(dict.fromkeys([*units, *filter(None, telling)]))
    units.sort(key=_asks, reverse=True)
    documents = (waits.wait_document(state, unit, trim.repeats) for unit in units)
    return [trim.fields(each, "title", "details", "schema", "input") for each in documents]


def _in_doubt(state: RunState, trim: _Trim) -> list[reports.DoubtReport]:
    if not trim.whole and state.ended is None and len(state.entries) > _WALK:
        trim.partial = True
        return []
    doubts = [entry for entry in state.entries.values() if entry.state == "in_doubt"]
    doubts.sort(key=lambda entry: entry.started.key_hash is None)
    return [trim.fields(ledger.doubt(state, entry, trim.repeats), "input") for entry in trim.first(doubts)]


def _why(
    state: RunState, status: str, waiting: list[reports.WaitReport], in_doubt: list[reports.DoubtReport]
) -> str | None:
    if state.held is not None:
        lead = "Stop requested, and it keeps its slot until its work has stopped. "
        return lead * state.cancelled_while_held + stop(one_line(state.held.reason))
    if state.ended is not None:
        return _why_ended(state, in_doubt)
    if status == "queued" and not state.handed_over:
        if state.admitted:
            return NOT_STARTED
        if state.created.trigger["kind"] == "backfill":
            return "It waits for its turn in a backfill."
        limit = count(state.workflow.concurrency or 1, "run")
        each = f" for the key {state.created.queue_key}" if state.created.queue else ""
        return f"It waits for its turn: {state.created.workflow} allows {limit} at once{each}."
    if state.handed_over:
        return " ".join(filter(None, [_what_came_up(state), f"{HANDED_OVER[state.handed_over]}."]))
    if waiting and (status == "waiting" or state.asking):
        others = len(state.waits) - 1
        more = f" And {others:,} more {'waits' if others == 1 else 'wait'}." if others else ""
        return f"{waiting[0]['text']}{more}"
    return _why_stopping(state)


def _with_undo(why: str | None, undo: reports.UndoReport | None) -> str | None:
    return why if undo is None else f"{why or ''} {undo['text']}".lstrip()


def _what_came_up(state: RunState) -> str | None:
    """What has happened to a run that nobody drives."""
    if state.handed_over == "stopped":
        return None
    if state.started_at is None:
        return "Its turn has come."
    if (cause := _stop_cause(state)) or (unit := next(iter(state.agenda), None)) is None:
        return cause
    asked = [each.decided for each in unit.operations.values() if isinstance(each, Request)]
    if asked and asked[-1]:
        verdict = asked[-1].verdict
        return f"The request of {name(unit)} {'has' if verdict == 'expired' else 'was'} {verdict}."
    return f"{name(unit)} no longer has to wait."


def _why_stopping(state: RunState) -> str | None:
    rest = "Its finally steps are running." if state.body else "Steps under way are finishing."
    if state.undoing is not None and state.undoing.active:
        return None if state.is_reopened else _stop_cause(state)
    return (cause := _stop_cause(state)) and f"{cause} {rest}"


def _stop_cause(state: RunState) -> str | None:
    if state.failure is not None:
        return _failure_line(state)
    if state.halt is None or not state.stops:
        return None
    request = state.stops[-1]
    words = {"cancel": "It was cancelled", "kill": "It was killed", "expire": "It passed its deadline"}
    return f"{words[request.kind]}{by(request.by)}."


def _failure_line(state: RunState) -> str:
    failure = state.failure
    assert failure is not None
    if failure.step is not None:
        return f"{label(failure.step, failure.item)} {failure_verb(failure)}: {gist(failure)}"
    return f"The output failed: {gist(failure)}" if failure.field[:1] == ("output",) else gist(failure)


def _why_ended(state: RunState, in_doubt: list[reports.DoubtReport]) -> str | None:
    lines = []
    if state.status == "cancelled":
        person = next((each.by for each in state.stops if each.kind == "cancel"), None)
        lines.append(
            f"It was cancelled{by(person)}{'' if state.started_at is not None else ' before it started'}."
        )
    elif state.failure is not None:
        lines.append(_failure_line(state))
    elif state.handled:
        lines.append(f"It went on after a failure in {listing(list(state.handled), most=5)}.")
    if in_doubt:
        lines.append(
            f"The write of {label(in_doubt[0]['step'], of_path(in_doubt[0]['item_path']))} is still in doubt."
        )
    return " ".join(lines) or None


def _left_failed_rows(state: RunState) -> bool:
    if state.status != "succeeded" or state.created.mode != "live":
        return False
    return any(unit.loop and unit.loop.failed for unit in state.handled.values())


def _actions(
    state: RunState,
    status: str,
    failure: reports.FailureReport | None,
    waiting: list[reports.WaitReport],
    in_doubt: list[reports.DoubtReport],
) -> list[reports.Action]:
    if status == "held":
        account = state.held and state.held.account
        release = enabling_account(account) if account else on("resume", state.id)
        return [release, on("cancel", state.id) | {"stopped": state.cancelled_while_held}]
    if status == "interrupted" or state.awaits_resume:
        return [on("resume", state.id)]
    if state.ended is None:
        return waiting[0]["actions"] if waiting else []
    actions = failure["actions"] if failure else []
    if (status == "cancelled" or _left_failed_rows(state)) and state.created.parent is None:
        actions = [retrying(state.id)]
    return (in_doubt[0]["actions"] if in_doubt else []) + actions
