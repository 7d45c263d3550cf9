"""All that the record has about a step or an item."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from whyflow import items, reports
from whyflow.explain import artifacts, ledger, recorded, spans
from whyflow.explain.call_log import call_summary
from whyflow.explain.cards import brief_failure, failure_card
from whyflow.explain.differences import differences
from whyflow.explain.excerpts import step_line
from whyflow.explain.facts import Facts
from whyflow.explain.lookup import chosen_item, find_unit, size, waiters
from whyflow.explain.overviews import Overview, element_of
from whyflow.explain.reasons import Reasons
from whyflow.explain.recorded import Repeats
from whyflow.explain.summaries import child_document
from whyflow.explain.waits import wait_document
from whyflow.explain.wording import condition_document, one_line, seconds, when
from whyflow.expressions import value_text
from whyflow.items import Item, ItemChoice, index_of, item_fields, path_of
from whyflow.journal import events as ev
from whyflow.journal.addresses import Address
from whyflow.journal.state import RunState
from whyflow.journal.units import AttemptState, Child, Entry, Loop, Request, Round, Unit
from whyflow.values import Json, fits

_LABEL = 60
_NAMING = ("id", "key", "name", "title")


def step_report(
    state: RunState, step: str, item: ItemChoice = None, facts: Facts | None = None, *, brief: bool = False
) -> reports.StepReport:
    """An element of the run document's `steps`, or the same shape for one item. Raises NotFound."""
    unit = find_unit(state, step, item)
    reports = StepReports(
        state, facts or Facts(state.events[-1].at), Repeats(), chosen_item(item), brief=brief
    )
    return reports.of(unit, alone=not brief)


def tokens_of(extras: Iterable[ev.Event]) -> dict[str, int]:
    tokens: dict[str, int] = {}
    for extra in extras:
        if isinstance(extra, ev.CostReported):
            for kind, amount in extra.tokens.items():
                tokens[kind] = tokens.get(kind, 0) + amount
    return tokens


class StepReports:
    """Sorts a run's records by step once, so that reporting every step is linear.

    With `brief`, a loop's items are counted and not listed.
    """

    def __init__(
        self, state: RunState, facts: Facts, repeats: Repeats, item: Item = None, *, brief: bool = False
    ) -> None:
        self._state = state
        self._brief = brief
        self._now = facts.now
        self._repeats = repeats
        self._reasons = Reasons(state, facts.status)
        # Work that nobody drives doesn't go on.
        lost = self._reasons.run_status in ("interrupted", "held")
        self._worked_until = state.events[-1].at if lost else facts.now
        self._turns = spans.turns_by_unit(state.events, path_of(item))
        self._turns_of: dict[str, list[Address]] = defaultdict(list)
        for place in self._turns:
            if items.fits(item, place[1]):
                self._turns_of[place[0]].append(place)
        self._records: dict[str, list[Entry | Request | Child]] = defaultdict(list)
        for records in (state.entries.values(), state.requests.values(), state.children.values()):
            for record in records:
                if items.fits(item, record.unit.item):
                    self._records[record.unit.step.id].append(record)

    def of(self, unit: Unit, *, alone: bool = False) -> reports.StepReport:
        state, reasons, repeats = self._state, self._reasons, self._repeats
        step, loop, left_out = unit.step, unit.loop, repeats.left_out
        first = loop.units[0] if loop and loop.units else unit
        reads = recorded.unit_reads(state, unit, repeats)
        received, changes = self._received(unit)
        # In a run's report, what the steps of a group did stands with each of them.
        family = state.workflow.family(step.id) if alone and step.is_group else [step]
        records = [record for each in family for record in self._records.get(each.id, ())]
        attempts = [attempt for each in unit.walk() for attempt in each.attempts if attempt.extras]
        extras = [extra for attempt in attempts for extra in attempt.extras]
        notes = [
            (each, attempt) for attempt in attempts for each in attempt.extras if isinstance(each, ev.Noted)
        ]
        writes = [*records, *extras] if alone or not (loop or step.is_group) else []
        end = self._now if unit.ended_at is None else unit.ended_at
        return {
            "id": step.id,
            "item": index_of(unit.item),
            "item_path": path_of(unit.item),
            "name": step.name,
            "type": step.type,
            "group": step.group,
            "line": step_line(step),
            "final": step.final,
            "gate": step.gate,
            "effect": (first.attempts[-1].started.effect if first.attempts else None) or step.effect,
            "waits_for": list(state.graph.waits_for.get(step.id, ())),
            "status": unit.status,
            "reused": unit.reused,
            "reused_from": unit.carried.run if unit.carried and unit.reused else None,
            "supplied_by": unit.supplied_by,
            "simulated": unit.simulated,
            "handled": reasons.handled(unit),
            "why": reasons.why(unit),
            "concerns": reasons.concerns(unit),
            "ran_because": reasons.ran_because(unit),
            "skip": reasons.skip(unit),
            "condition": condition_document(unit.condition),
            "near_misses": recorded.near_misses(unit),
            "failure": failure_card(state, unit.failure if unit.ending == "failed" else None),
            "value": None if isinstance(unit, Overview) else element_of(unit),
            "reads": reads,
            "received": received,
            "output": _output(unit),
            "artifacts": artifacts.of_unit(unit),
            "changes": changes,
            "attempts": [self._attempt(unit, attempt) for attempt in unit.attempts],
            "polls": [self._poll(number, round) for number, round in enumerate(unit.rounds, 1)],
            "loop_depth": sum(each.for_each is not None for each in state.workflow.lineage(step.id)),
            "loop": _counts(loop) if loop else None,
            "items": [self._item(item) for item in loop.units] if loop and not self._brief else [],
            "steps": list(self._inner_steps(unit)),
            "started_at": when(unit.started_at),
            "ended_at": when(unit.ended_at),
            "active_seconds": self._active(unit),
            "wall_seconds": None if unit.started_at is None else seconds(end - unit.started_at),
            "cost_usd": unit.cost,
            "spans": [] if loop or step.is_group else self._spans(step.id),
            "waiting": [wait_document(state, each, repeats) for each in waiters(unit)],
            "decisions": _decisions(records),
            "children": [child_document(each) for each in records if isinstance(each, Child)],
            "effects": [ledger.effect(state, each, repeats) for each in writes if isinstance(each, Entry)],
            "calls": [call_summary(state, each) for each in writes if isinstance(each, ev.CallLogged)],
            "notes": [
                _note(note, attempt)
                for note, attempt in notes
                if note.kind != "message" and (alone or not step.is_group)
            ],
            "has_logs": any(isinstance(extra, ev.Logged) for extra in extras),
            "has_conversation": any(note.kind == "message" for note, _ in notes),
            "tokens": tokens_of(extras),
            # Last, since any field above may leave a value out.
            "partial": repeats.left_out > left_out,
        }

    def _received(self, unit: Unit) -> tuple[Json, reports.DataChanges | None]:
        """What its last attempt received, and how its output differs from that."""
        left_out, keep, output = self._repeats.left_out, self._repeats.keep, _output(unit)
        received = (
            recorded.received(self._state, unit, unit.attempts[-1], self._repeats) if unit.attempts else None
        )
        alike = any(isinstance(received, kind) and isinstance(output, kind) for kind in (dict, list))
        if self._repeats.left_out > left_out or not alike:
            return received, None
        found, more = differences(received, output)
        changes: reports.DataChanges = {"added": [], "removed": [], "changed": [], "more": more}
        for path, change, a, b in found:
            if change == "changed":
                changes[change].append({"path": path, "before": keep(a), "after": keep(b)})
            else:
                changes[change].append({"path": path, "value": keep(b if change == "added" else a)})
        return received, changes

    def _worked(self, attempts: Sequence[AttemptState]) -> float:
        total = sum(attempt.worked for attempt in attempts)
        since = attempts[-1].working_since if attempts else None
        return seconds(total if since is None else total + max(0.0, self._worked_until - since))

    def _spans(self, step: str) -> list[reports.SpanReport]:
        found = []
        for place in self._turns_of.get(step, ()):
            unit = self._state.unit(*place)
            found += spans.spans(
                unit, self._turns[place], [self._attempt(unit, each) for each in unit.attempts]
            )
        return found

    def _active(self, unit: Unit) -> float:
        """The time during which any part of it worked, so that parts side by side count once."""
        if unit.loop is None and unit.inner is None:
            return self._worked(unit.attempts)
        attempts = (attempt for each in unit.walk() for attempt in each.attempts)
        total = reached = 0.0
        for attempt in sorted(attempts, key=lambda attempt: attempt.started.at):
            worked = attempt.worked if attempt.working_since is None else self._worked([attempt])
            end = attempt.started.at + worked
            total += max(0.0, min(worked, end - reached))
            reached = max(reached, end)
        return seconds(total)

    def _attempt(self, unit: Unit, attempt: AttemptState) -> reports.AttemptReport:
        ended = attempt.ended
        end = ended.at if ended else unit.ended_at
        lost = self._reasons.run_status == "interrupted" and unit.status == "running"
        return {
            "number": attempt.number,
            "round": attempt.round,
            "status": ended.status if ended else "interrupted" if lost else unit.status,
            "started_at": when(attempt.started.at),
            "ended_at": when(end),
            "active_seconds": self._worked([attempt]),
            "wall_seconds": seconds((self._now if end is None else end) - attempt.started.at),
            "cost_usd": attempt.cost,
            "tokens": tokens_of(attempt.extras),
            "failure": brief_failure(self._state, ended.failure if ended else None),
        }

    def _poll(self, number: int, round: Round) -> reports.PollReport:
        ended = round.ended
        return {
            "number": number,
            "started_at": when(round.started_at),
            "ended_at": when(ended.at),
            "seconds": seconds(ended.at - round.started_at),
            "output": round.output,
            "failure": brief_failure(self._state, round.failure),
            "condition": condition_document(ended.condition),
            "collected": len(ended.collected) if isinstance(ended.collected, list) else None,
            "next_at": when(ended.next_at),
        }

    def _inner_steps(self, group: Unit) -> Iterator[reports.InnerStepReport]:
        for frame in group.frames:
            round = frame.round if group.step.repeat else None
            for index, (id, unit) in enumerate(frame.steps.items()):
                own = self._item(unit) | {"index": index, "label": unit.step.name or id}
                yield {**own, "id": id, "type": unit.step.type, "round": round}

    def _item(self, item: Unit) -> reports.ItemReport:
        return {
            "index": index_of(item.item) or 0,
            "item_path": path_of(item.item),
            **items.round_field(item.item),
            "label": _label(element_of(item)),
            "status": item.status,
            "reused": item.reused,
            "simulated": item.simulated,
            "output": _output(item),
            "failure": brief_failure(self._state, item.failure) if item.ending == "failed" else None,
            "attempts": len(item.attempts),
            "started_at": when(item.started_at),
            "ended_at": when(item.ended_at),
            "active_seconds": self._active(item),
            "cost_usd": item.cost,
        }


def _output(unit: Unit) -> Json:
    return unit.output if unit.ending == "succeeded" else None


def _label(value: Json) -> str:
    """A large object goes by its plain fields, those that are likely to name it first."""
    if isinstance(value, dict) and not fits(value, _LABEL):
        plain = [key for key in islice(value, 20) if isinstance(value[key], str | int | float)]
        keys = sorted(plain, key=lambda key: key not in _NAMING)[:3]
        value = ", ".join(f"{key}: {one_line(value[key], _LABEL)}" for key in keys) or value
    return one_line(value, _LABEL) if isinstance(value, str) else value_text(value)


def _counts(loop: Loop) -> reports.LoopReport:
    statuses = Counter(item.status for item in loop.units)
    return {
        "total": size(loop),
        "done": len(loop.units) - statuses["running"] - statuses["waiting"],
        "succeeded": statuses["succeeded"],
        "failed": statuses["failed"],
        "skipped": statuses["skipped"],
        "stopped": statuses["stopped"],
        "running": statuses["running"],
        "waiting": statuses["waiting"],
        "reused": sum(item.reused for item in loop.units),
    }


def _note(note: ev.Noted, attempt: AttemptState) -> reports.NoteReport:
    return {
        "at": when(note.at),
        **item_fields(note.item),
        "attempt": attempt.number,
        "kind": note.kind,
        "data": note.data,
    }


def _decisions(records: list[Entry | Request | Child]) -> list[reports.DecisionReport]:
    found = []
    for record in records:
        if isinstance(record, Request):
            votes = (
                ev.RequestDecided(each.at, each.request, "approved", each.by, each.comment)
                for each in record.votes
            )
            found += [_verdict(record.opened, each) for each in (*votes, record.decided) if each]
        elif isinstance(record, Entry):
            found += [_choice(record, each) for each in record.history if isinstance(each, ev.EffectResolved)]
    return sorted(found, key=lambda decision: decision["at"])


def _verdict(opened: ev.RequestOpened, decided: ev.RequestDecided) -> reports.DecisionReport:
    return {
        "kind": opened.kind,
        "request": opened.id,
        **item_fields(opened.item),
        "title": opened.title,
        "details": opened.details,
        "verdict": decided.verdict,
        "by": decided.by,
        "at": when(decided.at),
        "comment": decided.comment,
        "value": decided.value,
    }


def _choice(entry: Entry, choice: ev.EffectResolved) -> reports.DecisionReport:
    return {
        "kind": "in_doubt",
        "request": None,
        **item_fields(entry.unit.item),
        "title": f"Did its write to {entry.started.connector} arrive?",
        "details": None,
        "verdict": choice.choice,
        "by": choice.by,
        "at": when(choice.at),
        "comment": None,
        "value": choice.output,
    }
