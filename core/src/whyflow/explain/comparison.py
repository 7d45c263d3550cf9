"""Two runs side by side: where they parted, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias

from whyflow import reports
from whyflow.explain import concerns, recorded
from whyflow.explain.cards import brief_failure
from whyflow.explain.definitions import edges, version_changes
from whyflow.explain.differences import differences
from whyflow.explain.lookup import every_step
from whyflow.explain.parting import find_parting, parted_at
from whyflow.explain.summaries import summary
from whyflow.explain.wording import gist, status_verb
from whyflow.expressions import value_text
from whyflow.items import item_fields
from whyflow.journal.state import RunState
from whyflow.journal.units import Entry, Unit
from whyflow.values import HIDDEN, Json
from whyflow.words import count, listing

_TOLD = 5
_PER_STEP = 20

# By the id of a value: the value, and whether it hides anything. Many items may send one large value.
_Known: TypeAlias = dict[int, tuple[Json, bool]]


def compare(a: RunState, b: RunState) -> reports.ComparisonReport:
    """Only what people see is looked at, so of hidden values it says that they were not compared."""
    inputs, more_inputs = _differences(a.created.inputs, b.created.inputs)
    outputs, more_outputs = _differences(a.ended and a.ended.output, b.ended and b.ended.output)
    ours, theirs = ({unit.step.id: unit for unit in every_step(run)} for run in (a, b))
    steps = [_row(step, ours.get(step), theirs.get(step)) for step in _merged_order(a, b)]
    one_version = (a.created.workflow, a.created.version) == (b.created.workflow, b.created.version)
    both_edges = {(edge["from"], edge["to"]): edge for run in (a, b) for edge in edges(run.workflow)}
    parted, outcomes = _divergence(a, b, steps), [_outcome(a), _outcome(b)]
    known: _Known = {}
    document: reports.ComparisonReport = {
        "runs": [a.id, b.id],
        "workflows": [a.created.workflow, b.created.workflow],
        "versions": [a.created.version, b.created.version],
        "modes": [a.created.mode, b.created.mode],
        "version_changes": None if one_version else version_changes(a.workflow, b.workflow),
        "inputs": inputs,
        "diverged_at": parted,
        "outcomes": outcomes,
        "outputs": outputs,
        "effects": [_effect(a, b, slot, known) for slot in _writes_of(a) | _writes_of(b)],
        "steps": steps,
        "edges": list(both_edges.values()),
        "more": more_inputs or more_outputs,
        "unfinished": a.ended is None or b.ended is None,
        "hidden": list(_hidden(a, b, steps)),
        "headline": "",
        "sentences": [],
        "concerns": concerns.joined(
            parted["concerns"] if parted else [], *(each["concerns"] for each in outcomes if each["failure"])
        ),
    }
    lead = list(_sentences(a, b, document))
    if parted:
        parted["sentence"] = len(lead) - 1
    sentences = [*lead, *_endings(a, b, document)]
    return document | {"headline": _headline(a, b, document), "sentences": sentences}


def _hides(value: Json, known: _Known | None = None) -> bool:
    if not isinstance(value, list | dict):
        return isinstance(value, str) and HIDDEN in value
    known = {} if known is None else known
    if id(value) not in known:
        parts = value.values() if isinstance(value, dict) else value
        known[id(value)] = value, any(_hides(each, known) for each in parts)
    return known[id(value)][1]


def _hidden(a: RunState, b: RunState, steps: list[reports.ComparedStep]) -> Iterator[str]:
    inputs = a.created.inputs, b.created.inputs
    yield from (
        f"inputs.{name}"
        for name in inputs[0]
        if name in inputs[1] and all(_hides(each[name]) for each in inputs)
    )
    yield from (f"steps.{row['id']}" for row in steps if row["hidden"])
    if all(run.ended and _hides(run.ended.output) for run in (a, b)):
        yield "output"


def _differences(a: Json, b: Json, most: int = 200) -> tuple[list[reports.DifferenceReport], bool]:
    found, more = differences(a, b, most)
    return [{"path": each.path, "a": each.a, "b": each.b, "change": each.change} for each in found], more


def _merged_order(a: RunState, b: RunState) -> list[str]:
    """The steps of `b`, with each that only `a` has after the one that it followed there."""
    after: dict[str | None, list[str]] = {}
    anchor = None
    for step in a.workflow.by_id:
        if step in b.workflow.by_id:
            anchor = step
        else:
            after.setdefault(anchor, []).append(step)
    return [
        *after.get(None, ()),
        *(each for step in b.workflow.by_id for each in (step, *after.get(step, ()))),
    ]


def _result(unit: Unit) -> Json:
    return unit.output if unit.ending == "succeeded" else None


def _row(step: str, a: Unit | None, b: Unit | None) -> reports.ComparedStep:
    results = [_result(unit) for unit in (a, b) if unit and unit.phase == "ended"]
    found = _differences(results[0], results[1], _PER_STEP)[0] if len(results) == 2 else []
    hidden = len(results) == 2 and all(map(_hides, results))
    return {
        "id": step,
        "a": a.status if a else None,
        "b": b.status if b else None,
        "same_data": len(results) == 2 and not found and not hidden,
        "hidden": hidden,
        "differences": found,
    }


def _outcome(state: RunState) -> reports.ComparedOutcome:
    run = summary(state)
    return {
        "status": run["status"],
        "why": run["why"],
        "concerns": run["concerns"],
        "active_seconds": run["active_seconds"],
        "cost_usd": run["cost_usd"],
        "failure": brief_failure(state, state.failure),
    }


def _effect(a: RunState, b: RunState, slot: str, known: _Known) -> reports.ComparedEffect:
    first, second = a.entries.get(slot), b.entries.get(slot)
    entry: Entry = first or b.entries[slot]
    sent = [recorded.sent(run, each, recorded.Repeats()) for run, each in ((a, first), (b, second)) if each]
    # Python's own comparison is enough here, and fast where many items send one large value.
    alike = len(sent) == 2 and bool(sent[0] == sent[1])
    hidden = alike and _hides(sent[0], known)
    return {
        "entry": slot,
        "step": entry.unit.step.id,
        **item_fields(entry.unit.item),
        "connector": entry.started.connector,
        "a": first.state if first else None,
        "b": second.state if second else None,
        "same_input": alike and not hidden,
        "hidden": hidden,
    }


# Where they parted


def _divergence(a: RunState, b: RunState, steps: list[reports.ComparedStep]) -> reports.Parting | None:
    """Another path tells more than other data, which often differs only in a time or an id."""
    if parting := find_parting(a, b, [row["id"] for row in steps]):
        return parting
    # A group's data is that of its steps, which say more.
    rows = sorted(steps, key=lambda row: row["id"] in b.workflow.inside)
    row = next((row for row in rows if row["differences"]), None)
    if row is None:
        return None
    told = "; ".join(_difference_text(a, b, each, "the output") for each in row["differences"][:3])
    return parted_at(row["id"], "data", f"{row['id']} returned other data: {told}.")


# In words


def _headline(a: RunState, b: RunState, document: reports.ComparisonReport) -> str:
    """What follows the two runs' names."""
    parted = document["diverged_at"]
    if parted and parted["kind"] != "data":
        return f"parted at {parted['step']}"
    if document["unfinished"]:
        return "have not parted so far, and the rest is not yet known"
    if a.status != b.status:
        return "ended differently"
    if a.failure:
        return "failed alike"
    if parted:
        return f"took the same path, with other data from {parted['step']}"
    return (
        "took the same path, and hidden values were not compared"
        if document["hidden"]
        else "went the same way"
    )


def _difference_text(a: RunState, b: RunState, difference: reports.DifferenceReport, whole: str) -> str:
    left = "absent" if difference["change"] == "added" else value_text(difference["a"])
    right = "absent" if difference["change"] == "removed" else value_text(difference["b"])
    return f"{difference['path'] or whole} is {left} in {a.id} and {right} in {b.id}"


def _sentences(a: RunState, b: RunState, document: reports.ComparisonReport) -> Iterator[str]:
    """Up to the one on where they parted."""
    versions = [f"{run.created.workflow} v{run.created.version}" for run in (a, b)]
    if changes := document["version_changes"]:
        yield f"{a.id} ran {versions[0]}, and {b.id} ran {versions[1]}."
        yield from _first(changes["sentences"], "change")
    else:
        yield f"Both ran {versions[0]}."
    if a.created.mode != b.created.mode:
        yield f"{a.id} is a {a.created.mode} run, and {b.id} a {b.created.mode} run."
    inputs = [f"The input {_difference_text(a, b, each, 'as a whole')}." for each in document["inputs"]]
    hidden = [each.removeprefix("inputs.") for each in document["hidden"] if each.startswith("inputs.")]
    yield from _first(inputs, "difference") or [f"Their {'other ' * bool(hidden)}inputs are the same."]
    if hidden:
        yield f"What is hidden in {listing(hidden, most=_TOLD)} was not compared."
    if parted := document["diverged_at"]:
        lead = "They took the same path." if parted["kind"] == "data" else f"They parted at {parted['step']}."
        yield f"{lead} {parted['why']}"
    elif document["unfinished"]:
        yield "The steps that have ended in both ended alike."
    elif unseen := [row["id"] for row in document["steps"] if row["hidden"]]:
        yield f"Their steps ended alike. What is hidden in {listing(unseen, most=_TOLD)} was not compared."
    else:
        yield "Their steps ended alike, with the same data."


def _first(sentences: list[str], noun: str) -> list[str]:
    rest = len(sentences) - _TOLD
    return sentences if rest <= 0 else [*sentences[:_TOLD], f"And at least {count(rest, f'more {noun}')}."]


def _endings(a: RunState, b: RunState, document: reports.ComparisonReport) -> Iterator[str]:
    if a.status == b.status:
        yield f"Both {status_verb(a.status, plural=True)}."
    else:
        yield f"{a.id} {status_verb(a.status)}, and {b.id} {status_verb(b.status)}."
    yield from _failures(a, b, document)
    if a.status == b.status == "succeeded":
        outputs = [
            f"In the output, {_difference_text(a, b, each, 'the value')}." for each in document["outputs"]
        ]
        yield from _first(outputs, "difference") or [
            "What is hidden in their outputs was not compared."
            if "output" in document["hidden"]
            else "Their outputs are the same."
        ]
    effects = document["effects"]
    if any(each["a"] != each["b"] for each in effects):
        yield f"{a.id} has {_writes(a)}, and {b.id} has {_writes(b)}."
    if other := [
        each["entry"]
        for each in effects
        if each["a"] and each["b"] and not (each["same_input"] or each["hidden"])
    ]:
        yield f"They sent other data in {listing(other, most=_TOLD)}."


def _failures(a: RunState, b: RunState, document: reports.ComparisonReport) -> Iterator[str]:
    """Each run's own, unless the sentence on where they parted has told it."""
    told = document["diverged_at"]["why"] if document["diverged_at"] else ""
    for run, outcome in zip((a, b), document["outcomes"], strict=True):
        if run.failure and gist(run.failure) not in told:
            yield f"In {run.id}: {outcome['why']}"


def _writes_of(state: RunState) -> dict[str, Entry]:
    """Without undos, which show in the state of the writes that they reversed."""
    return {slot: entry for slot, entry in state.entries.items() if entry.unit.undo is None}


def _writes(state: RunState) -> str:
    states = Counter(entry.state.replace("_", " ") for entry in _writes_of(state).values())
    if not states:
        return "no writes"
    parts = ", ".join(f"{amount:,} {standing}" for standing, amount in states.items())
    return f"{count(states.total(), 'write')} ({parts})"
