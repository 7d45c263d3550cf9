"""The run document without its steps, effects and calls."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, TypeVar, cast

from whyflow import lazy, reports
from whyflow.actions import enabling_account, next_steps, on, retrying
from whyflow.explain import concerns
from whyflow.explain.amending import NOT_STARTED, headline
from whyflow.explain.briefs import Brief, filled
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
    return filled(brief(state, whole=whole))


def brief(state: RunState, *, whole: bool = False) -> Brief:
    created, trim, status, last_at = state.created, _Trim(whole), state.status, state.events[-1].at
    failure = failure_card(state, state.failure) if state.failure else None
    document: Brief = {
        "id": state.id,
        "workflow": created.workflow,
        "version": created.version,
        "mode": created.mode,
        "status": status,
        "headline": headline(created.workflow, created.version, status, failure),
        "actions": [],
        "by": created.by,
        "trigger": trim.value(created.trigger) or {"kind": created.trigger["kind"]},
        "inputs": trim.value(created.inputs),
        "created_at": time_text(created.at),
        "started_at": when(state.started_at),
        "updated_at": time_text(last_at),
        "active_seconds": active_seconds(state, last_at),
        "wall_seconds": wall_seconds(state, last_at),
        "progress": _progress(state, status, whole),
    }
    if state.ended:
        document["output"], document["ended_at"] = trim.value(state.ended.output), time_text(state.ended.at)
    _add_source(document, state)
    _add_course(document, state, trim)
    _add_standing(document, state, failure, trim)
    # Last, since any field above may leave something out.
    if trim.partial or trim.repeats.left_out:
        document["partial"] = True
    return document


def _add_source(document: Brief, state: RunState) -> None:
    """Where it comes from, beyond a person's start."""
    created = state.created
    if created.project or created.on_behalf_of or created.case:
        document |= {"project": created.project, "on_behalf_of": created.on_behalf_of, "case": created.case}
    if created.scheduled_for is not None or created.date or created.backfill:
        document["scheduled_for"] = when(created.scheduled_for)
        document["date"], document["backfill"] = created.day, created.backfill
    if created.root_id != state.id or state.job != state.id:
        document["root_id"], document["job"] = created.root_id, state.job
    if origin := created.origin:
        document["origin"] = {"kind": origin.kind, "run": origin.run, "from_step": origin.from_step}
    if parent := created.parent:
        document["parent"], document["parent_step"] = parent.run, parent.step
        document["parent_item"], document["parent_item_path"] = index_of(parent.item), path_of(parent.item)


def _add_course(document: Brief, state: RunState, trim: _Trim) -> None:
    """What has happened on its way."""
    if state.children:
        document["child_runs"] = [child_document(child) for child in trim.first(state.children.values())]
        document["children"] = [child["run"] for child in document["child_runs"]]
    if (deadline := state.deadline) is not None:
        document["expires_at"] = time_text(deadline)
    if state.restarts:
        document["restarts"] = _restarts(state, trim)
    if state.cost != 0:
        document["cost_usd"] = state.cost
    if state.handled:
        document["handled_failures"] = list(trim.first(state.handled))
    if state.stops:
        document["stop"] = _stop(state)
    if state.asking or state.held or state.has_loose_ends or state.awaits_resume:
        document["needs_person"] = True


def _add_standing(
    document: Brief, state: RunState, failure: reports.FailureReport | None, trim: _Trim
) -> None:
    """Why it stands as it does, and what to do about it."""
    waiting = _waiting(state, trim) if state.waits else []
    in_doubt = _in_doubt(state, trim) if state.entries else []
    undo = undoing.undo_report(state, trim.whole) if state.undoing else None
    has_news = failure or waiting or in_doubt or undo or state.handled or state.halt or state.held
    if not (has_news or state.handed_over) and document["status"] in ("running", "succeeded"):
        return
    trim.partial |= undo is not None and not trim.whole
    document |= _telling(state, failure, waiting, in_doubt, undo)
    document["failure"] = failure and trim.fields(failure, "cause", "detail")
    document |= {"waiting": waiting, "in_doubt": in_doubt, "undo": undo, "held": _held(state)}


def _telling(
    state: RunState,
    failure: reports.FailureReport | None,
    waiting: list[reports.WaitReport],
    in_doubt: list[reports.DoubtReport],
    undo: reports.UndoReport | None,
) -> Brief:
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
