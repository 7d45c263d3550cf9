"""The answer to "why?", for a run or a step in any status."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from whyflow import reports
from whyflow.actions import next_steps, on
from whyflow.explain import concerns
from whyflow.explain.amending import amend
from whyflow.explain.cards import failure_card
from whyflow.explain.facts import Facts
from whyflow.explain.lookup import every_step, failed_unit, find_unit, waiters
from whyflow.explain.reasons import Reasons
from whyflow.explain.recorded import Repeats, near_misses
from whyflow.explain.summaries import summary
from whyflow.explain.waits import wait_document
from whyflow.explain.wording import (
    by,
    clock,
    condition_document,
    gist,
    name,
    note,
    one_line,
    stop,
    whole_line,
)
from whyflow.failures import NotFound
from whyflow.items import ItemChoice, item_fields, of_path, path_of
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.words import count, listing

_MOST = 10
_HELD_UP = ("pending", "running", "not_run", "stopped")
_VERDICTS: dict[bool | None, reports.LineReport] = {
    True: {"kind": "met", "label": "yes  ", "text": ""},
    False: {"kind": "unmet", "label": "no   ", "text": ""},
    None: {"kind": "untried", "label": "-    ", "text": ""},
}


def why(state: RunState, facts: Facts, step: str | None = None, item: ItemChoice = None) -> reports.WhyReport:
    """A headline, the lines to print under it, and the same in parts. Raises NotFound."""
    reasons = Reasons(state, facts.status)
    if step is not None:
        return _of_unit(reasons, facts, find_unit(state, step, item))
    if item is not None:
        raise NotFound("An item belongs to a step.", "Name the step too.")
    return _of_run(reasons, facts)


def _of_run(reasons: Reasons, facts: Facts) -> reports.WhyReport:
    state = reasons.state
    run = amend(summary(state, whole=True), facts)
    at = failed_unit(state, state.failure) if state.failure else None
    failed = at and at.whole
    lines = [note(text) for text in dict.fromkeys(_run_lines(reasons, run, failed))]
    if run["failure"] and lines:
        lines[0]["kind"] = "failure"
    went_on = run["status"] == "succeeded" and run["handled_failures"]
    return {
        "run": state.id,
        "step": None,
        **item_fields(None),
        "status": run["status"],
        "headline": f"{run['headline']}{', with handled failures' if went_on else ''}.",
        "lines": list(map(whole_line, lines)),
        "line_parts": lines,
        "condition": None,
        "chain": reasons.chain(failed) if failed else [],
        "failure": run["failure"],
        "waiting": run["waiting"],
        "concerns": concerns.joined(
            run["concerns"],
            run["retries"],
            *map(concerns.of_wait, run["waiting"][:_MOST]),
            *map(reasons.concerns, _notable(reasons)[:_MOST]),
        ),
        **next_steps(run["actions"]),
    }


def _run_lines(reasons: Reasons, run: reports.Summary, failed: Unit | None) -> Iterator[str]:
    state = reasons.state
    # In a line of its own, since a failure's card takes the place of the first.
    undo = run["undo"]["text"] if run["undo"] else ""
    if run["status"] != "succeeded" and (why := (run["why"] or "").replace(undo, "").strip()):
        yield why
    if undo:
        yield undo
    if run["held"] and run["held"]["hint"]:
        yield run["held"]["hint"]
    if failed is not None and (failed.condition or failed.step.else_of):
        yield from filter(None, [reasons.ran_because(failed)])
    for wait in run["waiting"][:_MOST]:
        if wait["text"] not in (run["why"] or ""):
            lead = "" if wait["run"] == state.id else f"In its child run {wait['run']}, "
            yield lead + wait["text"]
    yield from (entry["text"] for entry in run["in_doubt"][:_MOST])
    if working := [name(unit) for unit in state.working]:
        yield f"{'Under way' if run['status'] == 'running' else 'Under way at the time'}: {listing(working)}."
    yield from _notable_steps(reasons)
    misses = (f"In {unit.step.id}: {text}" for unit in every_step(state) for text in near_misses(unit))
    yield from itertools.islice(misses, _MOST)
    yield from (f"In its output: {text}" for text in (state.ended and state.ended.near_misses) or ())
    if state.restarts:
        yield f"It was taken up again after {count(len(state.restarts), 'interruption')}."
    if run["retries"]:
        yield f"It was retried as {listing(run['retries'])}."
    if run["status"] == "succeeded":
        yield _tally(state)


def _others(state: RunState) -> list[Unit]:
    """The steps other than the one that the run failed at."""
    failed = failed_unit(state, state.failure) if state.failure else None
    own = [each.whole for each in (failed, *failed.enclosing())] if failed else []
    near = [unit for each in reversed(own[:-1]) for unit in each.frame.steps.values()]
    return [unit for unit in (*state.steps.values(), *near) if unit not in own]


def _notable(reasons: Reasons) -> list[Unit]:
    units = _others(reasons.state)
    failed = [unit for unit in units if unit.ending == "failed" or reasons.handled(unit)]
    failed += [unit for unit in reasons.state.handled.values() if unit.frame.owner and unit not in failed]
    return failed + [unit for unit in units if unit.skip is not None]


def _notable_steps(reasons: Reasons) -> Iterator[str]:
    units, notable = _others(reasons.state), _notable(reasons)
    yield from map(reasons.why, notable[:_MOST])
    if len(notable) > _MOST:
        yield f"{len(notable) - _MOST:,} more failed or were skipped."
    for ending, lead in (("stopped", "Stopped"), ("not_run", "Not run")):
        if steps := [unit.step.id for unit in units if unit.ending == ending]:
            yield f"{lead}: {listing(steps)}."


def _tally(state: RunState) -> str:
    units = state.steps.values()
    reused = sum(unit.reused and unit.skip is None for unit in units)
    ran = sum(unit.skip is None for unit in units) - reused
    kept = f", and {reused:,} {'was' if reused == 1 else 'were'} reused" if reused else ""
    return f"{ran:,} of {count(len(units), 'step')} ran{kept}."


def _of_unit(reasons: Reasons, facts: Facts, unit: Unit) -> reports.WhyReport:
    state = reasons.state
    chain = reasons.chain(unit)
    first = reasons.first_cause(unit)
    failure = failure_card(state, unit.failure if unit.ending == "failed" else None)
    waiting = [wait_document(state, each, Repeats()) for each in itertools.islice(waiters(unit), _MOST)]
    children = {wait["child"] for wait in waiting}
    waiting = [wait for wait in facts.child_waits if wait["run"] in children] + waiting
    headline = _headline(unit, chain)
    lines = [*_chain_lines(unit, first, chain), *map(note, _unit_lines(reasons, unit, waiting))]
    lines = [line for line in lines if whole_line(line) not in headline]
    return {
        "run": state.id,
        "step": unit.step.id,
        **item_fields(unit.item),
        "status": unit.status,
        "headline": headline,
        "lines": list(map(whole_line, lines)),
        "line_parts": lines,
        "condition": condition_document(first.condition),
        "chain": chain,
        "failure": failure,
        "waiting": waiting,
        "concerns": _unit_concerns(reasons, unit, waiting),
        **next_steps(_actions(state, unit, first, failure, waiting)),
    }


def _unit_concerns(reasons: Reasons, unit: Unit, waiting: list[reports.WaitReport]) -> list[str] | None:
    state = reasons.state
    failures = [each.ended.failure for each in unit.attempts if each.ended]
    failures += [state.failure] if unit.ending in ("not_run", "stopped") else []
    return concerns.joined(
        *map(reasons.concerns, [unit, *_notable_parts(unit)]),
        *(concerns.of_failure(state, each) for each in failures),
        *map(concerns.of_wait, waiting),
    )


def _notable_parts(unit: Unit) -> list[Unit]:
    if unit.inner is None:
        return unit.loop.failed[:_MOST] if unit.loop else []
    return [each for each in unit.inner.steps.values() if each.ending not in ("", "succeeded")][:_MOST]


def _headline(unit: Unit, chain: list[reports.CauseReport]) -> str:
    """A condition's parts get lines of their own, so the headline leaves them out."""
    if unit.skip is not None and unit.skip.reason == "condition_false":
        return f"{name(unit)} was skipped because its condition was false."
    return chain[0]["text"]


def _chain_lines(unit: Unit, first: Unit, chain: list[reports.CauseReport]) -> Iterator[reports.LineReport]:
    between = [link["text"] for link in chain[1:-1]]
    if len(between) > _MOST:
        between[_MOST - 1 :] = [f"The chain goes on through {count(len(between) - _MOST + 1, 'more step')}."]
    yield from map(note, between)
    if first is not unit:
        yield note(_headline(first, chain[-1:]))
    if first.skip is not None and first.condition is not None:
        yield from (_VERDICTS[part.result] | {"text": part.text} for part in first.condition.parts)


def _unit_lines(reasons: Reasons, unit: Unit, waiting: list[reports.WaitReport]) -> Iterator[str]:
    state = reasons.state
    yield from filter(None, [reasons.ran_because(unit)])
    yield from near_misses(unit)
    if unit.ending in ("not_run", "stopped") and state.failure is not None:
        yield gist(state.failure)
    yield from (wait["text"] for wait in waiting)
    yield from (stop(wait["cause"]) for wait in waiting if wait["cause"])
    earlier = [
        each for each in unit.attempts if each.ended and each.ended.status in ("failed", "interrupted")
    ]
    for attempt in earlier[-_MOST:] if len(unit.attempts) > 1 else ():
        failure = attempt.ended.failure if attempt.ended else None
        yield f"Attempt {attempt.number} {f'failed: {gist(failure)}' if failure else 'was interrupted.'}"
    yield from map(reasons.why, _notable_parts(unit))
    for request in state.requests.values():
        if request.unit is unit and (decided := request.decided) is not None:
            comment = f" Comment: {one_line(decided.comment)}" if decided.comment else ""
            verdict = "expired" if decided.verdict == "expired" else f"was {decided.verdict}{by(decided.by)}"
            yield f"Its request {verdict} at {clock(decided.at)}.{comment}"


def _actions(
    state: RunState,
    unit: Unit,
    first: Unit,
    failure: reports.FailureReport | None,
    waiting: list[reports.WaitReport],
) -> list[reports.Action]:
    if failure is not None:
        return failure["actions"]
    if waiting:
        return max(waiting, key=lambda wait: wait["needs_person"])["actions"]
    if first is not unit and first.skip is None:
        cause: reports.Action = {"kind": "why", "run": state.id, "step": first.step.id}
        return [cause | {"item": of_path(path)} if (path := path_of(first.item)) else cause]
    return [on("why", state.id)] if unit.status in _HELD_UP else []
