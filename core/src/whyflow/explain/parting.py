"""Where two runs parted: the difference that explains their outcomes, which need not be the first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from whyflow import reports
from whyflow.explain import concerns
from whyflow.explain.reasons import Reasons
from whyflow.explain.wording import condition_clause, condition_document, gist, name, stop
from whyflow.failures import FailureRecord
from whyflow.journal.state import RunState
from whyflow.journal.units import Loop, Unit
from whyflow.values import same
from whyflow.words import count

# Such a status follows from something that happened elsewhere.
_HALTED = ("not_run", "stopped")


def parted_at(step: str, kind: str, why: str) -> reports.Parting:
    return {"step": step, "kind": kind, "why": why, "concerns": [], "conditions": None, "sentence": 0}


def find_parting(a: RunState, b: RunState, order: Sequence[str]) -> reports.Parting | None:
    """What made one fail, or else the first other path, then a halt, and last a step that one lacks."""
    found = {step: each for step in order if (each := _at(a, b, a.steps.get(step), b.steps.get(step)))}

    def halted(step: str) -> bool:
        return any(run.steps[step].status in _HALTED for run in (a, b) if step in run.steps)

    fatal = {_failed_at(run): other for run, other in ((a, b), (b, a)) if run.failure}
    for step in sorted((step for step in found if step in fatal), key=halted):
        # If the other run never came to that step, the cause is what turned it away.
        unit = fatal[step].steps.get(step)
        return found.get(Reasons(fatal[step]).first_cause(unit).step.id if unit else step, found[step])
    ranked = sorted(found, key=lambda step: (found[step]["kind"] == "version", halted(step)))
    return _outside_steps(a, b) or (found[ranked[0]] if ranked else None)


def _failed_at(run: RunState) -> str | None:
    """The step at the top of the file within which it failed."""
    step = run.failure.step if run.failure else None
    return run.workflow.lineage(step)[0].id if step in run.workflow.by_id and step else None


def _outside_steps(a: RunState, b: RunState) -> reports.Parting | None:
    """For a failure of `output`."""
    own = [run.failure if run.failure and run.failure.step is None else None for run in (a, b)]
    if a.ended is None or b.ended is None or _alike(*own):
        return None
    fates = [f"the output failed: {gist(each)}" if each else "the output did not fail." for each in own]
    return parted_at("output", "failure", f"In {a.id}, {fates[0]} In {b.id}, {fates[1]}")


def _alike(first: FailureRecord | None, second: FailureRecord | None) -> bool:
    if first is None or second is None:
        return first is second
    return (first.code, first.item, gist(first)) == (second.code, second.item, gist(second))


def _failure(unit: Unit) -> FailureRecord | None:
    return unit.failure if unit.ending == "failed" else None


def _at(a: RunState, b: RunState, first: Unit | None, second: Unit | None) -> reports.Parting | None:
    if first is None or second is None:
        return _in_one_version(a, first) if first else _in_one_version(b, second)
    step, yes, no = first.step.id, first.condition, second.condition
    if yes and no and yes.result != no.result:
        why = f"In {a.id}, {stop(condition_clause(yes, f'the condition of {name(first)}'))}"
        why += f" In {b.id}, {stop(condition_clause(no, 'it'))}"
        return parted_at(step, "condition", why) | {
            "conditions": [condition_document(yes), condition_document(no)]
        }
    if any(run.ended is None and unit.phase != "ended" for run, unit in ((a, first), (b, second))):
        return None
    differs = first.status != second.status or not _alike(_failure(first), _failure(second))
    within = None if differs and not first.step.is_group else next(_within(a, b, first, second), None)
    return within or (_by_fate(a, b, first, second) if differs else None)


def _within(a: RunState, b: RunState, first: Unit, second: Unit) -> Iterator[reports.Parting]:
    yield from _in_items(a, b, first, second)
    for ours, theirs in zip(first.frames, second.frames, strict=False):
        found = (
            _at(a, b, ours.steps.get(step), theirs.steps.get(step)) for step in theirs.steps | ours.steps
        )
        yield from sorted(filter(None, found), key=lambda each: each["kind"] != "failure")
    if first.inner and second.inner and first.inner.round != second.inner.round:
        rounds = [count(each.round, "round") for each in (first.inner, second.inner)]
        yield parted_at(
            first.step.id, "status", f"{name(first)} took {rounds[0]} in {a.id}, and {rounds[1]} in {b.id}."
        )


def _in_one_version(run: RunState, unit: Unit | None) -> reports.Parting | None:
    if unit is None or unit.status in ("skipped", "not_run", "pending"):
        return None
    why = f"{unit.step.id} exists only in {run.created.workflow} v{run.created.version}, which {run.id} ran."
    return parted_at(unit.step.id, "version", why)


def _in_items(a: RunState, b: RunState, first: Unit, second: Unit) -> Iterator[reports.Parting]:
    if first.loop is None or second.loop is None:
        return
    if same(first.loop.items, second.loop.items):
        pairs = zip(first.loop.units, second.loop.units, strict=False)
        found = filter(None, (_at(a, b, *pair) for pair in pairs))
        yield from sorted(found, key=lambda each: each["kind"] != "failure")
        return
    # Items of two different lists can't be paired, but a failure that only one run had still counts.
    own = _failed_alone(first.loop, second.loop), _failed_alone(second.loop, first.loop)
    if any(own):
        yield _by_fate(a, b, own[0] or first, own[1] or second)


def _failed_alone(loop: Loop, other: Loop) -> Unit | None:
    """An item that failed in a way in which none of the other loop did."""
    ways = {gist(each.failure) for each in other.failed if each.failure}
    return next((each for each in loop.failed if each.failure and gist(each.failure) not in ways), None)


def _by_fate(a: RunState, b: RunState, first: Unit, second: Unit) -> reports.Parting:
    why = f"In {a.id}, {_fate(a, first)} In {b.id}, {_fate(b, second)}"
    told = concerns.joined(Reasons(a).concerns(first), Reasons(b).concerns(second))
    kind = "failure" if _failure(first) or _failure(second) else "status"
    return parted_at(first.step.id, kind, why) | {"concerns": told}


def _fate(state: RunState, unit: Unit) -> str:
    return f"{name(unit)} succeeded." if unit.ending == "succeeded" else Reasons(state).why(unit)
