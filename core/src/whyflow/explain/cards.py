"""A failure as its card shows it, with the next command to type."""

from __future__ import annotations

from pathlib import PurePath
from typing import TYPE_CHECKING

from whyflow import lazy, reports
from whyflow.actions import command_text, next_steps, on, resolving, retrying, undoing
from whyflow.explain import concerns
from whyflow.explain.lookup import failed_unit
from whyflow.explain.wording import gist, stop
from whyflow.failures import FailureRecord
from whyflow.items import item_fields
from whyflow.journal.state import RunState
from whyflow.journal.units import Child, Unit

if TYPE_CHECKING:
    from whyflow.explain import excerpts, failure_catalog
    from whyflow.explain import undoing as undo_words
else:
    excerpts = lazy.module("whyflow.explain.excerpts")
    failure_catalog = lazy.module("whyflow.explain.failure_catalog")
    undo_words = lazy.module("whyflow.explain.undoing")

# Core's faults that lie outside the file, so that the same version may succeed, as with any trait.
_OUTSIDE_THE_FILE = (
    "effect_in_doubt", "event_expired", "key_half_done", "killed", "no_address", "secret_missing",
    "work_undone", "write_withheld",
)  # fmt: skip

# Those that an admin mends, by installing bubblewrap or by changing an account.
_FOR_AN_ADMIN = (
    "account_inactive",
    "sandbox_unavailable",
    "address_refused",
    "secret_refused",
    "connection_refused",
)

_DOUBT = "Its write may have been made, so check that first. If it was not, use --fail in place of --done."


def brief_failure(state: RunState, failure: FailureRecord | None) -> reports.BriefFailure | None:
    """A failure without excerpts and commands, cheap enough for every item and attempt."""
    return None if failure is None else _brief(state, failure)


def _brief(state: RunState, failure: FailureRecord) -> reports.BriefFailure:
    failure = failure if failure.title else failure_catalog.explain_failure(failure)
    return {
        "code": failure.code,
        "step": failure.step,
        **item_fields(failure.item),
        "field": excerpts.field_of(state.workflow, failure),
        "line": excerpts.line_of(state.workflow, failure),
        "title": failure.title,
        "cause": failure.cause,
        "gist": gist(failure),
        "fix": failure.fix,
        "detail": failure.detail,
        "concerns": concerns.of_failure(state, failure),
    }


def failure_card(state: RunState, failure: FailureRecord | None) -> reports.FailureReport | None:
    from whyflow.explain.source_reports import source_of_missing

    if failure is None:
        return None
    card = _brief(state, failure)
    lines = excerpts.excerpts(state.workflow, failure)
    unit = failed_unit(state, failure)
    child = _failed_child(state, unit) if unit and failure.code == "child_failed" else None
    advice, actions = _advise(state, failure, unit, child, stop(card["fix"].strip()))
    command = command_text(actions[0]) if actions else None
    lead = "Then:" if advice and child is None else "See why:" if child else "Try again:"
    return {
        **card,
        **next_steps(actions),
        "file": PurePath(state.workflow.path).name,
        "path": state.workflow.path,
        "line": lines[0]["line"] if lines else None,
        "column": lines[0]["column"] if lines else None,
        "excerpts": lines,
        "fix": f"{advice} {lead} {command}".lstrip() if command else advice,
        "advice": advice,
        "lead": lead,
        "command": command,
        "child": child,
        "source": source_of_missing(state, failure),
    }


def _failed_child(state: RunState, unit: Unit) -> str | None:
    """The child whose failure ended the unit's last attempt."""
    ended = unit.attempts[-1].ended if unit.attempts else None
    run = state.earlier_children.get(unit.slot(ended.redo)) if ended and ended.redo else None
    if run in state.children:
        return run
    children = [each for each in unit.operations.values() if isinstance(each, Child)]
    return children[-1].started.run if children else None


def _advise(
    state: RunState, failure: FailureRecord, unit: Unit | None, child: str | None, advice: str
) -> tuple[str, list[reports.Action]]:
    again = [action] if state.ended and (action := _again(state, failure, unit)) else []
    if child is not None:
        return advice, [on("why", child), *again]
    if unit is not None and unit.phase == "ended" and any(each.can_resolve for each in unit.entries):
        advice = " ".join(filter(None, [advice, _why_not_retried(unit), _DOUBT]))
        return advice, [resolving(state.id, unit.step.id, unit.item, "done"), *again]
    if unit is not None and unit.conflict is not None and unit.kept is None:
        keep = resolving(state.id, unit.step.id, unit.item, "keep")
        return f"{advice} To let the earlier write stand for this one, type `{command_text(keep)}`.", [
            *again,
            keep,
        ]
    if unit is not None and unit.undo is not None and (way_out := undo_words.dead_end(state, unit.undo)):
        return f"{advice} {way_out}".lstrip(), []
    if failure.code == "undecodable_text" and unit is not None and (step := _kept_by_key(state, unit)):
        keyed = f"Its business key gives the output of {step} as it was first stored."
        return f"{keyed} Supply the right one with retry --output {step}=JSON.", []
    if failure.code == "work_undone" and again and state.created.parent is None:
        kept = (step for (step, _), each in state.carried.items() if each.status == "succeeded")
        afresh = retrying(state.id, next(kept, failure.step))
        return f"{advice} To do it again, start before it.", [afresh, *again]
    if unit is not None and unit.kept is not None:
        return f"{unit.kept.by} accepted the difference.", again
    return advice, again


def _why_not_retried(unit: Unit) -> str | None:
    """For a step with a write in doubt."""
    if (retry := unit.step.retry) is None or unit.failures >= retry.attempts or unit.halt:
        return None
    return f"It was not tried again, though retry allows {retry.attempts}, since that could write twice."


def _kept_by_key(state: RunState, unit: Unit) -> str | None:
    """A step that it reads, whose undecodable output no change of `encoding` can mend."""
    sources = filter(None, map(unit.frame.find, unit.step.reads))
    return next((each.step.id for each in sources if each.step.idempotency_key and each.undecodable), None)


def _again(state: RunState, failure: FailureRecord, unit: Unit | None) -> reports.Action | None:
    """What gives the failed work another chance."""
    if state.undoing is not None and state.undoing.owed:
        is_stuck = undo_words.dead_end(state, next(iter(state.undoing.owed)))
        return None if is_stuck else undoing(state.id, pending=True)
    if unit is not None and unit.undo is not None:
        return None
    passing = failure.trait is not None or failure.retry_after is not None
    passing |= unit is not None and (
        unit.kept is not None or any(each.settled_as_done for each in unit.entries)
    )
    version = None if passing or failure.code in _OUTSIDE_THE_FILE + _FOR_AN_ADMIN else "latest"
    groups = [each.step.id for each in unit.enclosing()] if unit else []
    handled = any(step in state.handled for step in (failure.step, *groups))
    if state.created.parent is not None:
        # Only a retry from the top hands the child's result to the steps that wait for it.
        return None if handled else retrying(state.created.tree, None, version)
    no_child = failure.code == "child_failed" and unit is not None and _failed_child(state, unit) is None
    # A plain retry would keep a handled failure, and stumble again over a child that can't be continued.
    # In a group, `--from` would run the step again for the items that succeeded too.
    kept = handled and not (groups and state.status == "succeeded")
    start = _stale_source(state, failure, unit) or (failure.step if kept or no_child else None)
    if failure.code == "step_failed":
        return retrying(state.id, start) if start else on("rerun", state.id)
    return retrying(state.id, start, version)


def _stale_source(state: RunState, failure: FailureRecord, unit: Unit | None) -> str | None:
    """The step whose output is at fault. A plain retry would reuse it, and fail in the same way."""
    if unit is None:
        sources = list(state.steps.values()) if failure.field[:1] == ("output",) else []
    else:
        sources = list(filter(None, map(unit.frame.find, unit.step.reads)))
    if failure.code == "value_missing":
        sources = [each for each in sources if each.unmocked and _is_marked(each.step.id, failure)]
    elif failure.code == "not_a_list":
        written = (unit and unit.step.for_each) or ""
        sources = [each for each in sources if isinstance(each.output, str) and each.step.id in written]
    elif failure.code != "step_failed":
        return None
    return sources[0].step.id if sources else None


def _is_marked(step: str, failure: FailureRecord) -> bool:
    """Whether the characters at fault touch a path into that step's output."""
    from whyflow.expressions import parse

    return any(
        each.keys[:3] == ("steps", step, "output")
        and any(start < mark.end and mark.start < end for start, end in each.spans)
        for mark in failure.marks
        for each in parse(mark.expression).references
    )
