"""What steps wrote to their logs, and what agents said."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from whyflow import reports
from whyflow.explain.lookup import chosen_item, find_unit
from whyflow.explain.steps import tokens_of
from whyflow.explain.wording import when
from whyflow.items import ItemChoice, fits, item_fields
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.journal.streams import LOG_PAUSED
from whyflow.journal.units import Unit, add_costs
from whyflow.values import Json
from whyflow.words import size_text

_PAUSED = "\n[… the log is long, so its end is shown once the step is over …]\n"


def logs(
    state: RunState, step: str | None = None, item: ItemChoice = None, start: int = 0
) -> list[reports.LogReport]:
    """The chunks among the events from the index `start` on. With all within a step. Raises NotFound."""
    steps, item = None, chosen_item(item)
    if step is not None:
        find_unit(state, step, item)
        steps = {each.id for each in state.workflow.family(step)} if step in state.workflow.by_id else {step}
    chunks: list[reports.LogReport] = []
    # Read backwards, an attempt's number follows from how many have begun since.
    later: dict[Unit, int] = {}
    for index in reversed(range(max(0, start), len(state.events))):
        event = state.events[index]
        if (
            isinstance(event, ev.Logged | ev.AttemptStarted)
            and (steps is None or event.step in steps)
            and fits(item, event.item)
        ):
            unit = state.unit(event.step, event.item)
            if isinstance(event, ev.Logged) and event.stream == LOG_PAUSED:
                if unit.status == "running" and not later.get(unit):
                    chunks.append(
                        _chunks(index, event, len(unit.attempts))[0] | {"stream": "cut", "text": _PAUSED}
                    )
            elif isinstance(event, ev.Logged):
                chunks += reversed(_chunks(index, event, len(unit.attempts) - later.get(unit, 0)))
            else:
                later[unit] = later.get(unit, 0) + 1
    return chunks[::-1]


def _chunks(index: int, event: ev.Logged, attempt: int) -> list[reports.LogReport]:
    chunk: reports.LogReport = {
        "index": index,
        "at": when(event.at),
        "step": event.step,
        **item_fields(event.item),
        "attempt": attempt,
        "stream": event.stream,
        "text": event.text,
        "cut": 0,
    }
    if not event.cut:
        return [chunk]
    mark = f"\n[… {size_text(event.cut)} left out …]\n"
    return [chunk | {"stream": "cut", "text": mark, "cut": event.cut}, chunk]


def conversation(state: RunState, step: str, item: ItemChoice = None) -> reports.ConversationReport:
    """A step's messages, item by item. Raises NotFound."""
    unit, item = find_unit(state, step, item), chosen_item(item)
    wholes = state.units_of(step) if unit.step.group else [unit]
    units = [each for whole in wholes for each in whole.walk() if fits(item, each.item)]
    nothing: float | None = 0.0
    return {
        "run": state.id,
        "step": step,
        **item_fields(item),
        "cost_usd": reduce(add_costs, (attempt.cost for each in units for attempt in each.attempts), nothing),
        "tokens": tokens_of(extra for each in units for attempt in each.attempts for extra in attempt.extras),
        "messages": [message for each in units for message in _messages(each)],
    }


def _messages(unit: Unit) -> Iterator[dict[str, Json]]:
    """A turn's cost is reported before its message, so each answer gets what was reported since the last."""
    costs: list[ev.CostReported] = []
    for attempt in unit.attempts:
        for extra in attempt.extras:
            if isinstance(extra, ev.CostReported):
                costs.append(extra)
            elif isinstance(extra, ev.Noted) and extra.kind == "message":
                message = extra.data if isinstance(extra.data, dict) else {"text": extra.data}
                own, costs = (costs, []) if message.get("role") == "assistant" else ([], costs)
                place = {"at": when(extra.at), **item_fields(unit.item), "attempt": attempt.number}
                yield {"role": None, "text": ""} | _turn(own) | message | place


def _turn(costs: list[ev.CostReported]) -> dict[str, Json]:
    total: float | None = 0.0
    for cost in costs:
        total = add_costs(total, cost.usd)
    return {"model": costs[-1].model if costs else None, "cost_usd": total, "tokens": tokens_of(costs)}
