"""Why a step ran, was skipped, failed or hasn't started."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from whyflow import lazy, reports
from whyflow.explain import concerns
from whyflow.explain.lookup import size, waiters
from whyflow.explain.overviews import Overview
from whyflow.explain.wording import (
    by,
    condition_clause,
    condition_document,
    failure_verb,
    gist,
    label,
    name,
    stop,
)
from whyflow.items import item_words
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry, Loop, Unit
from whyflow.words import count, listing

if TYPE_CHECKING:
    from whyflow.explain import waits
else:
    waits = lazy.module("whyflow.explain.waits")

_HALTS = {
    "cancel": "the run was cancelled",
    "expire": "the run passed its deadline",
    "kill": "the run was killed",
}


class Reasons:
    """Sentences about the steps of one run. It remembers first causes, so a long chain is walked once."""

    def __init__(self, state: RunState, run_status: str | None = None) -> None:
        self.state = state
        self.run_status = run_status or state.status
        self._first: dict[Unit, Unit] = {}

    def why(self, unit: Unit) -> str:
        """One line on the status of a step or item."""
        status = unit.status
        if status == "skipped":
            return self._skipped(unit)
        if status == "failed":
            return self._failed(unit)
        if status == "succeeded":
            return self._succeeded(unit)
        if status in ("not_run", "stopped"):
            verb = "did not run" if status == "not_run" else "was stopped"
            return f"{name(unit)} {verb} because {self._halt(unit)}."
        return self._pending(unit) if status == "pending" else self._under_way(unit)

    def concerns(self, unit: Unit) -> list[str] | None:
        """The other runs of which `why` tells."""
        return concerns.of_unit(self.state, self.first_cause(unit))

    def ran_because(self, unit: Unit) -> str | None:
        if unit.started_at is None or unit.skip is not None or unit.reused or unit.supplied_by:
            return None
        if unit.failure is not None and unit.failure.field[:1] == ("if",):
            return None
        return stop(f"{name(unit)} {'ran' if unit.phase == 'ended' else 'started'} {self._start(unit)}")

    def _start(self, unit: Unit) -> str:
        step = unit.step
        causes = [condition_clause(unit.condition)] if unit.condition else []
        if unit.unavailable is not None:
            causes = [f"its condition reads the output of {unit.unavailable}, which is not available"]
        if isinstance(unit, Overview):
            return f"for {self._items(unit)} of {next(unit.enclosing()).step.id}"
        if unit.index is not None:
            return f"because {causes[0]}" if causes else f"as one of {self._items(unit)}"
        if step.else_of:
            causes.insert(0, f"its alternative {step.else_of} was skipped")
        if causes:
            return f"because {' and '.join(causes)}"
        if unit.undo is not None:
            return f"to undo {name(unit.undo.owner)}"
        if step.final and step.group is None:
            return "because it stands under finally"
        if step.needs:
            return f"because {listing(step.needs)}, which it needs, had succeeded"
        above = self.state.graph.waits_for.get(step.id, ())
        return f"after {listing(above)} had ended" if above else f"at the start of {step.group or 'the run'}"

    def _items(self, item: Unit) -> str:
        loop = item.whole.loop
        return count(size(loop) if loop else 0, "item")

    def _succeeded(self, unit: Unit) -> str:
        if unit.supplied_by is not None:
            return f"{name(unit)} did not run: {unit.supplied_by} supplied its output."
        if unit.carried is not None and unit.reused:
            return f"{name(unit)} did not run again: its result from run {unit.carried.run} was reused."
        return " ".join(filter(None, [self.ran_because(unit), *self._remarks(unit)]))

    def deduplicated(self, step: Unit) -> int:
        """How many items of a loop gave the output of an earlier write with their key."""
        items = step.loop.units if step.loop and step.step.idempotency_key else ()
        entries = (self.state.entries.get(item.slot()) for item in items)
        return sum(entry is not None and entry.state == "deduplicated" for entry in entries)

    def _remarks(self, unit: Unit) -> Iterator[str]:
        if unit.loop is not None:
            yield _loop_outcome(unit.loop)
            if spared := self.deduplicated(unit):
                yield f"{count(spared, 'item')} did not write again, having the key of an earlier write."
        elif unit.rounds:
            yield f"It took {count(len(unit.rounds), 'round')}."
            if (until := unit.rounds[-1].ended.condition) and not until.result:
                yield "Its until was never met, and it went on under on_max: continue."
        elif len(unit.attempts) > 1:
            yield f"It took {len(unit.attempts)} attempts."
        entry = self.state.entries.get(unit.slot())
        if entry is not None and entry.state == "deduplicated":
            yield f"Its write was not made again, since run {entry.started.run} had made it."
        elif entry is not None:
            yield from _fate_of_write(entry)
        if unit.simulated:
            yield (
                "It has no mock, so this test run gave it null."
                if unit.unmocked and not unit.step.is_group
                else "It was simulated."
            )

    def _failed(self, unit: Unit) -> str:
        failure = unit.failure
        assert failure is not None
        how = failure_verb(failure)
        if failure.step not in (None, unit.step.id):
            how += f" at {label(failure.step, failure.item)}"
        elif unit.loop is not None and failure.item != unit.item:
            how += f" at {item_words(failure.item)}"
        elif unit.carried is not None and unit.reused:
            how += f" in run {unit.carried.run}"
        elif len(unit.attempts) > 1 and not unit.rounds:
            how += f" after {len(unit.attempts)} attempts"
        own = unit.frame.handled.get(unit.step.id) is unit
        went_on = f" {unit.step.group or 'The run'} went on, under on_error: continue." if own else ""
        return f"{name(unit)} {how}: {gist(failure)}{went_on}"

    def handled(self, unit: Unit) -> bool:
        if unit.step.id in unit.frame.handled:
            return unit.index is None or unit.ending == "failed"
        failed = unit.loop.failed[:1] if unit.loop else [unit] * (unit.ending == "failed")
        around = (group for each in failed for group in (each, *each.enclosing()))
        return any(group.step.id in group.frame.handled for group in around)

    def _halt(self, unit: Unit) -> str:
        state = self.state
        halt = unit.halt or state.halt
        for each in (unit, *unit.enclosing()):
            halt, loop, failure = each.halt or halt, each.whole.loop, each.frame.failure
            if each.index is not None and halt == "failure" and loop and loop.failed:
                return f"{name(loop.failed[0])} failed"
            failure = failure or (each.failure if each is not unit else None)
            if failure is not None and failure.step is not None and halt not in _HALTS:
                return f"{label(failure.step, failure.item)} {failure_verb(failure)}"
        if halt in _HALTS:
            person = next((each.by for each in state.stops if each.kind == halt), None)
            early = " before it started" if state.started_at is None else ""
            return f"{_HALTS[halt]}{by(person)}{early}"
        if (failure := state.failure) is not None and failure.step is not None:
            return f"{label(failure.step, failure.item)} {failure_verb(failure)}"
        return "the run ended first"

    def _pending(self, unit: Unit) -> str:
        state, step = self.state, unit.step
        if state.started_at is None:
            return f"{step.id} has not started, and nor has the run."
        if step.final and state.body is None:
            return f"{step.id} stands under finally, and starts when the other steps are over."
        if state.halt is not None and not step.final:
            return f"{step.id} will not run because {self._halt(unit)}."
        if not unit.frame.steps:
            return f"{step.id} starts when {step.group} comes to it."
        above = [other for other in state.graph.waits_for[step.id] if unit.beside(other).phase != "ended"]
        return f"{step.id} starts after {listing(above)}." if above else f"{step.id} is next."

    def _under_way(self, unit: Unit) -> str:
        if unit.wait is not None:
            return waits.wait_text(self.state, unit)
        if (loop := unit.loop) is not None:
            done = f"{name(unit)} has finished {len(loop.units) - len(loop.open):,} of {self._items(unit)}."
            waiter = next(waiters(unit), None) if unit.status == "waiting" else None
            return f"{done} {waits.wait_text(self.state, waiter)}" if waiter else done
        if unit.status == "waiting":
            return " ".join(waits.wait_text(self.state, each) for each in islice(waiters(unit), 1))
        if self.run_status in ("interrupted", "held"):
            return f"{name(unit)} was under way when the run was {self.run_status}."
        return self.ran_because(unit) or f"{name(unit)} is running."

    # Skips

    def _cause_of(self, unit: Unit) -> Unit | None:
        skip = unit.skip
        if skip is None or skip.reason in ("condition_false", "alternative_ran"):
            return None
        if isinstance(unit, Overview) and unit.loop is not None:
            return self._cause_of(unit.loop.units[0])
        if not unit.frame.steps:
            return unit.frame.owner
        return unit.frame.find(skip.step or "")

    def first_cause(self, unit: Unit) -> Unit:
        """The step at the far end of a chain of skips, which may be the unit itself."""
        passed = []
        while unit not in self._first and (cause := self._cause_of(unit)) is not None:
            passed.append(unit)
            unit = cause
        first = self._first.get(unit, unit)
        self._first.update(dict.fromkeys(passed, first))
        return first

    def chain(self, unit: Unit) -> list[reports.CauseReport]:
        """The unit, and each step that caused the one before it to be skipped."""
        units = [unit]
        while (cause := self._cause_of(units[-1])) is not None:
            units.append(cause)
        return [self.link(each) for each in units]

    def link(self, unit: Unit) -> reports.CauseReport:
        """One step of a chain, with its direct cause alone."""
        cause = self._cause_of(unit)
        if cause is not None:
            text = f"{name(unit)} was skipped because {_tie(unit)} {cause.step.id}, which {_fate(cause)}."
        else:
            text = self.why(unit)
        return {
            "step": unit.step.id,
            "status": unit.status,
            "reason": unit.skip.reason if unit.skip else unit.failure.code if unit.failure else None,
            "text": text,
            "concerns": [] if cause else self.concerns(unit),
            "condition": condition_document(unit.condition),
        }

    def skip(self, unit: Unit) -> reports.SkipReport | None:
        if unit.skip is None:
            return None
        return {
            "reason": unit.skip.reason,
            "step": unit.skip.step,
            "cause": self.link(self.first_cause(unit)),
        }

    def _skipped(self, unit: Unit) -> str:
        cause = self._cause_of(unit)
        if cause is None:
            return stop(f"{name(unit)} {self._origin(unit)}")
        first = self.first_cause(unit)
        way = cause.step.id if first is cause else f"{cause.step.id}, and through it on {first.step.id}"
        tie = _tie(unit) if first is cause else "it depends on"
        return stop(f"{name(unit)} was skipped because {tie} {way}, which {self._origin(first)}")

    def _origin(self, unit: Unit) -> str:
        """What became of a step whose fate no other skip explains."""
        skip = unit.skip
        if skip is None:
            failure = unit.failure or (
                unit.loop.failed[0].failure if unit.loop and unit.loop.failed else None
            )
            return f"{_fate(unit)}: {gist(failure)}" if failure else _fate(unit)
        if skip.reason == "condition_false":
            clause = condition_clause(unit.condition) if unit.condition else "its condition was false"
            return f"was skipped because {clause}"
        if skip.reason != "alternative_ran":
            return f"was skipped because of {skip.step}"
        other = unit.frame.find(skip.step or "")
        since = (
            f", whose {condition_clause(other.condition, 'condition')}" if other and other.condition else ""
        )
        return f"was skipped in favour of its alternative {skip.step}{since}"


def _tie(unit: Unit) -> str:
    skip, step = unit.skip, unit.step
    assert skip is not None
    if not unit.frame.steps and skip.step == step.group:
        return "it stands in"
    if skip.reason == "not_approved":
        return "it needs the approval of"
    if skip.step in (step.needs or ()):
        return "it needs"
    return "it is the alternative to" if skip.step == step.else_of else "it reads the output of"


def _fate(unit: Unit) -> str:
    if unit.ending == "failed":
        return failure_verb(unit.failure)
    if unit.step.is_group and unit.ending == "succeeded" and not (unit.loop and unit.loop.failed):
        return "ended without the approval within it"
    if unit.loop is not None and unit.loop.failed:
        return f"failed for {count(len(unit.loop.failed), 'item')}"
    return "did not run" if unit.ending == "not_run" else f"was {unit.status}"


def _fate_of_write(entry: Entry) -> Iterator[str]:
    if entry.resolution is not None:
        yield f"Its write was in doubt, and was marked as done{by(entry.resolution.by)}."
    elif any(
        isinstance(each, ev.EffectEnded) and each.reconciled and each.state == "done"
        for each in entry.history
    ):
        yield "Its write was in doubt, and was looked up: it had arrived."
    if entry.state == "undone":
        yield "Its write has been undone since."


def _loop_outcome(loop: Loop) -> str:
    if not loop.items:
        return "Its list was empty."
    skipped = sum(item.skip is not None for item in loop.units)
    amounts = {"succeeded": len(loop.units) - skipped - len(loop.failed), "failed": len(loop.failed)}
    amounts["was skipped" if skipped == 1 else "were skipped"] = skipped
    parts = [f"{amount:,} {what}" for what, amount in amounts.items() if amount]
    return f"Of {count(size(loop), 'item')}, {listing(parts)}."
