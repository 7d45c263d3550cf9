"""What a step waits for, with all that a person needs in order to decide."""

from __future__ import annotations

from collections.abc import Sequence

from whyflow import reports
from whyflow.actions import next_steps, on, resolving
from whyflow.explain import concerns, ledger, recorded
from whyflow.explain.recorded import Repeats
from whyflow.explain.wording import clock, deciding_parts, gist, name, one_line, stop, when
from whyflow.items import index_of, of_path, path_of
from whyflow.journal import events as ev
from whyflow.journal.addresses import of_slot
from whyflow.journal.state import RunState
from whyflow.journal.units import Request, Unit
from whyflow.values import HIDDEN
from whyflow.words import listing


def blank_wait(
    kind: str, run: str, workflow: str, text: str = "", actions: Sequence[reports.Action] = ()
) -> reports.WaitReport:
    return {
        "kind": kind, "reason": None, "run": run, "workflow": workflow, "step": None, "item": None,
        "item_path": [],
        "needs_person": False, "since": None, "until": None, "text": text, "concerns": [], "child": None,
        "connection": None,
        "other_run": None, "request": None, "title": None, "details": None, "schema": None, "approvers": None,
        "expires_at": None, "entry": None, "connector": None, "key": None, "input": None, "cause": None,
        "doubt": None, "resend_note": None, "notified": None, "starters": None, "quorum": None, "votes": None,
        "event": None,
        **next_steps(actions),
    }  # fmt: skip


def wait_document(state: RunState, unit: Unit, repeats: Repeats) -> reports.WaitReport:
    wait = unit.wait
    assert wait is not None
    text, actions = wait_text(state, unit), _actions(state, unit, wait)
    polled = unit.rounds[-1].failure if unit.rounds else None
    document = blank_wait(wait.kind, state.id, state.created.workflow, text, actions) | {
        "reason": wait.reason or None,
        "step": unit.step.id,
        "item": index_of(unit.item),
        "item_path": path_of(unit.item),
        "needs_person": wait.needs_person,
        "since": when(unit.waiting_since),
        "until": None if wait.line else when(wait.until),  # In a line, that is only its next look.
        "concerns": concerns.joined([wait.run], concerns.of_failure(state, unit.failure or polled)),
        "request": wait.request,
        "entry": wait.entry,
        "connection": wait.connection or None,
        "child": wait.run if wait.kind == "child" else None,
        "other_run": wait.run if wait.kind == "in_doubt" else None,
    }
    if request := state.requests.get(wait.request or ""):
        opened = request.opened
        return {
            **document,
            "title": opened.title,
            "details": opened.details,
            "schema": opened.schema,
            "approvers": list(opened.approvers),
            "notified": opened.notified,
            "starters": list(opened.starters),
            "quorum": opened.quorum,
            "votes": votes(request),
            "expires_at": when(opened.expires_at),
        }
    if wait.event is not None:
        began = state.receptions[wait.event][unit].began
        return {**document, "event": began.name, "schema": began.schema, "expires_at": when(wait.until)}
    if wait.reason != "key" and (entry := state.entries.get(wait.entry or "")):
        return {
            **document,
            "connector": entry.started.connector,
            "key": entry.started.key,
            "input": recorded.sent(state, entry, repeats),
            "cause": ledger.entry_text(entry) if wait.reason == "repeat" else ledger.doubt_cause(entry),
            "concerns": concerns.joined(document["concerns"], ledger.entry_concerns(state, entry)),
            "doubt": entry.doubt(state.id),
            "resend_note": ledger.resend_note(entry),
        }
    return document


def votes(request: Request) -> list[reports.VoteReport]:
    return [{"by": each.by, "at": when(each.at), "comment": each.comment} for each in request.approvals]


def _actions(state: RunState, unit: Unit, wait: ev.Wait) -> list[reports.Action]:
    if wait.kind in ("approval", "question"):
        no: reports.Action = {
            "kind": "reject",
            "run": state.id,
            "step": unit.step.id,
            "item": of_path(path_of(unit.item)),
        }
        return [no | {"kind": "approve" if wait.kind == "approval" else "answer"}, no]
    if wait.kind == "timer":
        return [on("why", wait.run)] if wait.run else []
    if wait.event is not None:
        key = state.receptions[wait.event][unit].began.name
        return [] if HIDDEN in key else [{"kind": "emit", "key": key, "project": state.created.project}]
    other = wait.run or state.id
    if wait.kind == "in_doubt" and wait.reason != "key":
        return ledger.entry_actions(state, state.entries[wait.entry or ""]) or [on("why", other)]
    step, item = of_slot(wait.entry or "")
    if wait.kind == "child" or wait.undoing or not wait.needs_person or not step:
        return [on("why", other)]
    return [
        on("effects", other),
        *(resolving(other, step, item, each, wait.doubt) for each in ("done", "fail")),
    ]


def wait_text(state: RunState, unit: Unit) -> str:
    """The present wait of a step or item, in one line."""
    wait = unit.wait
    assert wait is not None
    if wait.event is not None:
        return f"{name(unit)} {event_words(state.receptions[wait.event][unit].began)}"
    text = f"{name(unit)} {wait_words(state, wait)}"
    if (request := state.requests.get(wait.request or "")) and request.votes:
        text += f" {listing([each.by for each in request.votes])} approved so far."
    if missing := unit.unavailable or unit.whole.unavailable:
        return f"{text} Its condition could not be checked, since the output of {missing} is not available."
    if wait.reason == "retry" and unit.failure is not None:
        return f"{text} Attempt {len(unit.attempts)} failed: {gist(unit.failure)}"
    if wait.reason == "poll" and unit.rounds and unit.step.repeat:
        last = unit.rounds[-1]
        found = deciding_parts(last.ended.condition) if last.ended.condition else ""
        words = gist(last.failure) if last.failure else stop(found)
        return f"{text} Round {len(unit.rounds)} of at most {unit.step.repeat.max:,}: {words}"
    return text


def wait_words(state: RunState, wait: ev.Wait) -> str:
    """What follows the name of the step that waits. It stays true after the wait is over."""
    if wait.connection is not None:
        cause = (
            f"allows {wait.limit}" if wait.limit else "is slowed since it was told that calls come too fast"
        )
        other = f" Run {wait.run} had a call under way." if wait.run else ""
        place = f"on the connection {wait.connection}" if wait.connection else "on the way to its server"
        return f"waits for its turn {place}, which {cause}.{other}"
    if wait.kind == "timer":
        if wait.reason == "hand_over" or wait.until is None:
            return "waits for the next worker."
        purpose = {"retry": " to try again", "poll": " for its next round"}.get(wait.reason, "")
        return f"waits until {clock(wait.until)}{purpose}."
    if wait.reason == "undo":
        return f"waits for run {wait.run} to undo the writes that it made."
    if wait.kind == "child":
        child = state.children.get(wait.run or "")
        return f"waits for its child run {wait.run}{f' of {child.started.workflow}' if child else ''}."
    if wait.kind == "event":
        return "waits, since its event has not come yet."
    if wait.kind == "in_doubt":
        return _doubt_words(state, wait)
    what = "approval" if wait.kind == "approval" else "an answer"
    if (request := state.requests.get(wait.request or "")) is None:
        return f"waits for {what}."
    people = f" from {listing(request.opened.approvers, 'or')}" if request.opened.approvers else ""
    what = what if request.opened.quorum == 1 else f"{request.opened.quorum} approvals"
    return stop(f"waits for {what}{people}: {one_line(request.opened.title, 200)}")


def event_words(began: ev.EventAwaited) -> str:
    return f"waits for the event {one_line(began.name, 200)}, until {clock(began.expires_at)}."


def _doubt_words(state: RunState, wait: ev.Wait) -> str:
    if wait.undoing:
        standing = "needs a person" if wait.needs_person else "is under way"
        return f"waits for run {wait.run}, whose write has its business key, and whose undo {standing}."
    if wait.reason == "key":
        standing = "is in doubt until a person settles it" if wait.needs_person else "is under way"
        write = f"the write of {wait.entry} in run {wait.run}"
        return f"waits for {write}, which has its business key and {standing}."
    if wait.reason == "repeat" and not wait.needs_person:
        return f"waits for run {wait.run}, which is making the same write."
    if wait.reason == "repeat":
        return f"waits for a person, since it may repeat a write of run {wait.run} and no plan said so."
    entry = state.entries.get(wait.entry or "")
    where = f" to {entry.started.connector}" if entry else ""
    if wait.reason == "verify":
        when = "" if wait.until is None else f" again at {clock(wait.until)}"
        return f"doesn't know whether its write{where} arrived, and looks for it{when}."
    return f"waits for a person to say whether its write{where} arrived."
