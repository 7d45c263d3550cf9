"""What a run has undone, and what of that is left to a person."""

from __future__ import annotations

import itertools
import shlex
from collections import Counter

from whyflow import reports
from whyflow.actions import command_text, next_steps, on, undoing
from whyflow.explain import concerns, ledger
from whyflow.explain.wording import by, gist, name, stop, when
from whyflow.items import item_fields
from whyflow.journal.state import RunState
from whyflow.journal.undos import Undo, Undoing
from whyflow.words import count, listing

_MOST = 100


def undo_report(state: RunState, whole: bool) -> reports.UndoReport | None:
    """Unless it is `whole`, it lists only the first of those that are owed."""
    if (all_of_it := state.undoing) is None:
        return None
    owed = list(itertools.islice(all_of_it.owed, _MOST if whole else 5))
    # A stored summary of a run that goes on is renewed often, so it counts nothing.
    others = all_of_it.undos.values() if whole or state.ended else ()
    counts = Counter[str | None](undo.outcome for undo in others)
    rest = (each for each in others if each not in all_of_it.owed and each.outcome != "nothing")
    listed = [*owed, *itertools.islice(rest, _MOST if whole else 5)]
    first = owed[0] if owed else None
    return {
        "status": "unfinished" if owed else "under_way" if all_of_it.active else "done",
        "whole": all_of_it.is_whole,
        "after_end": state.is_reopened,
        "undone": counts["undone"],
        "left": counts["left"],
        "owed": len(all_of_it.owed),
        "since": when(first.sweep.ended.at) if first and first.sweep.ended else None,
        "writes": [_write(state, all_of_it, undo) for undo in listed],
        "text": _text(state, counts, listed),
        "concerns": concerns.joined(*(_concerns(state, undo) for undo in listed)),
        **next_steps(_actions(state, first) if first else []),
    }


def _write(state: RunState, all_of_it: Undoing, undo: Undo) -> reports.UndoneWrite:
    standing = "owed" if undo in all_of_it.owed else "under_way" if undo.under_way else "to_come"
    return {
        "step": undo.owner.step.id,
        **item_fields(undo.owner.item),
        "entry": undo.reversal.slot,
        "other_run": undo.reversal.run,
        "undo": undo.unit.step.id if undo.unit else None,
        "state": undo.outcome or standing,
        "text": undo_text(undo),
        "concerns": _concerns(state, undo),
    }


def _concerns(state: RunState, undo: Undo) -> list[str] | None:
    return concerns.joined(
        [undo.reversal.run], concerns.of_failure(state, undo.unit.failure if undo.unit else None)
    )


def work_of(undo: Undo) -> str:
    run = undo.reversal.run
    return f"work of {name(undo.owner)} in run {run}" if run else f"write of {name(undo.owner)}"


def undo_text(undo: Undo) -> str:
    what = f"The {work_of(undo)}"
    if undo.outcome == "undone":
        return f"{what} was undone{' by hand' * bool(undo.by)}{f', says {undo.by}' * bool(undo.by)}."
    if undo.outcome is not None:
        return f"{what} was left as it is{by(undo.by)}." if undo.by else f"{what} needed no undo."
    if undo.under_way:
        return f"{what} is being undone."
    if (doubt := undo.doubt) is not None:
        known = (
            "may or may not have been undone" if doubt.unit.undo else "can't be undone while it is in doubt"
        )
        return f"{what} {known}."
    if undo.unit is not None and undo.unit.ending == "failed" and undo.unit.failure is not None:
        return stop(f"{what} was not undone: {gist(undo.unit.failure)}")
    return f"{what} is still to be undone."


def dead_end(state: RunState, undo: Undo) -> str:
    """The way out for an undo whose own expressions fail, as they would each time."""
    failure = undo.unit.failure if undo.unit else None
    if failure is None or not failure.marks or failure.code.startswith("secret_") or undo.outcome:
        return ""
    command = f"{command_text(undoing(state.id, pending=True))} --done {shlex.quote(undo.reversal.slot)}"
    return f"The run keeps this undo, whatever you edit. Undo the write by hand, then type `{command}`."


def _text(state: RunState, counts: Counter[str | None], listed: list[Undo]) -> str:
    all_of_it = state.undoing
    assert all_of_it is not None
    if all_of_it.owed:
        first, more = listed[0], len(all_of_it.owed) - 1
        lead = "Its undo was stopped." if first.sweep.halt else "Its undo needs a person."
        names = [name(each.owner) for each in listed[1:4] if each in all_of_it.owed]
        names += [f"{more - len(names):,} more"] * (more > len(names))
        to_come = f"Still to come: {listing(names)}." if names else ""
        return " ".join(filter(None, [lead, undo_text(first), dead_end(state, first), to_come]))
    if all_of_it.active:
        return "It is undoing its writes."
    undone = f"Undone: {_named('undone', counts, listed)}." if counts["undone"] else "Nothing was undone."
    return f"{undone} Left: {_named('left', counts, listed)}." if counts["left"] else undone


def _named(outcome: str, counts: Counter[str | None], listed: list[Undo]) -> str:
    found = [name(each.owner) for each in listed if each.outcome == outcome]
    is_short = len(found) == counts[outcome] <= 5
    return listing(list(dict.fromkeys(found))) if is_short else count(counts[outcome], "write")


def _actions(state: RunState, first: Undo) -> list[reports.Action]:
    settle = ledger.entry_actions(state, doubt) if (doubt := first.doubt) is not None else []
    if state.ended is None:
        return settle or [on("why", state.id)]
    if dead_end(state, first):
        return [*settle, on("why", state.id)]
    return [*settle, undoing(state.id, pending=True)]
