"""The stretches of work and of waiting that a waterfall draws."""

from __future__ import annotations

from collections.abc import Iterable

from whyflow import reports
from whyflow.explain.wording import when
from whyflow.items import of_path, path_of
from whyflow.journal import events as ev
from whyflow.journal.addresses import Address
from whyflow.journal.units import Unit

_TURNS = frozenset({
    ev.AttemptStarted, ev.AttemptResumed, ev.AttemptWaiting, ev.StepParked, ev.RoundEnded,
    ev.AttemptEnded, ev.StepWoke, ev.StepEnded, ev.StepSkipped,
})  # fmt: skip


def turns_by_unit(events: Iterable[ev.Event], path: list[int]) -> dict[Address, list[ev.Event]]:
    """The events that begin or end a span, for the units with this item path, in every round of a group."""
    turns: dict[Address, list[ev.Event]] = {}
    plain = of_path(path)
    for event in events:
        if type(event) in _TURNS and isinstance(event, ev.UnitEvent):
            item = event.item
            if item == plain or (isinstance(item, str) and "#" in item and path_of(item) == path):
                turns.setdefault((event.step, item), []).append(event)
    return turns


def spans(
    unit: Unit, turns: list[ev.Event], attempts: list[reports.AttemptReport]
) -> list[reports.SpanReport]:
    found: list[reports.SpanReport] = []
    attempt = 0
    for event, following in zip(turns, [*turns[1:], None], strict=False):
        attempt += isinstance(event, ev.AttemptStarted)
        if (begun := _begun(event)) is not None:
            found.append(
                {
                    "kind": begun[0],
                    "reason": begun[1] or None,
                    "attempt": attempt,
                    "status": _work_status(unit, attempts[attempt - 1]) if begun[0] == "work" else "waiting",
                    "started_at": when(event.at),
                    "ended_at": when(following.at if following else unit.ended_at),
                }
            )
    return found


def _work_status(unit: Unit, attempt: reports.AttemptReport) -> str:
    if attempt["status"] in ("failed", "interrupted"):
        return "failed"
    return "succeeded" if unit.status == "waiting" else unit.status


def _begun(event: ev.Event) -> tuple[str, str] | None:
    if isinstance(event, ev.AttemptStarted | ev.AttemptResumed):
        return "work", ""
    if isinstance(event, ev.AttemptWaiting | ev.StepParked):
        return event.wait.kind, event.wait.reason
    if isinstance(event, ev.RoundEnded) and event.next_at is not None and event.next_at > event.at:
        return "timer", "poll"
    return None
