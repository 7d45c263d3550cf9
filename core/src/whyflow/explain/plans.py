"""The plan of a retry or rerun, as people read it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import attrs

from whyflow.explain.wording import Document
from whyflow.journal.carry import Carry
from whyflow.journal.events import Origin, Veiled
from whyflow.words import count, listing
from whyflow.workflow.definition import Workflow

_MOST_WRITES = 100
_MOST_REASONS = 10
_STANDING = {"in_doubt": "is in doubt", "in_flight": "is under way"}


@attrs.frozen
class Resend:
    """An earlier write that `step` of the new run may make again, itself or through a child.

    run, entry: the ledger entry. For the state `unknown` there is none, since `run` has been deleted.
    note: why neither reuse nor a business key prevents it.
    """

    step: str
    item: int | None
    run: str
    state: str
    entry: str | None = None
    connector: str | None = None
    note: str = ""


@attrs.define
class Risks:
    """undoing: runs whose `finally` wrote, where work is reused. unfinished: runs still at the same job."""

    resends: list[Resend] = attrs.Factory(list)
    undoing: list[str] = attrs.Factory(list)
    unfinished: list[str] = attrs.Factory(list)


def plan(
    origin: Origin, target: Workflow, version: int | None, mode: str, carried: Carry, risks: Risks
) -> Document:
    resending = {each.step for each in risks.resends}
    reasons = list(_reasons(risks))
    document = {
        "kind": origin.kind,
        "run": origin.run,
        "workflow": target.name,
        "version": version,
        "mode": mode,
        "from_step": origin.from_step,
        "reused": [step.id for step in target.steps if carried.reuses(step.id)],
        "runs": [step.id for step in target.steps if not carried.reuses(step.id)],
        "resends": [step.id for step in target.steps if step.id in resending],
        "items": _items(carried),
        "checkpoints": dict(Counter(each.step for each in carried.checkpoints)),
        "writes": [attrs.asdict(each) | {"text": _text([each])} for each in risks.resends[:_MOST_WRITES]],
        "write_count": len(risks.resends),
        "needs_consent": bool(reasons),
        "reasons": reasons,
    }
    return document | {"lines": [*_overview(document), *(reasons or [_reassurance(mode)])]}


def _items(carried: Carry) -> Document:
    kept = Counter(step for step, item in carried.results if item is not None)
    return {
        step: {
            "reused": kept[step],
            "total": len(each.items.true if type(each.items) is Veiled else each.items),
        }
        for (step, _), each in carried.results.items()
        if each.status is None
    }


def _overview(plan: Document) -> Iterator[str]:
    version = "its changed file" if plan["version"] is None else f"v{plan['version']}"
    start = f" from {plan['from_step']}" if plan["from_step"] else ""
    test = ", as a test" if plan["mode"] == "test" else ""
    yield f"{plan['kind'].capitalize()} run {plan['run']} of {plan['workflow']}{start}, with {version}{test}."
    if plan["reused"]:
        yield f"Reused: {listing(plan['reused'])}."
    yield f"To run: {listing(plan['runs'])}." if plan["runs"] else "No step is left to run."
    for step, items in plan["items"].items():
        yield f"{step} keeps {items['reused']:,} of its {count(items['total'], 'item')}."
    for step, number in plan["checkpoints"].items():
        kept = count(number, "checkpoint")
        yield f"{step} goes on where it stopped, keeping {kept}. To start it over, add --from {step}."


def _reassurance(mode: str) -> str:
    return "Nothing outside is touched." if mode == "test" else "No write is sent again."


def _reasons(risks: Risks) -> Iterator[str]:
    groups: dict[tuple[str, str, str], list[Resend]] = {}
    for each in risks.resends:
        groups.setdefault((each.step, each.state, each.note), []).append(each)
    yield from map(_text, list(groups.values())[:_MOST_REASONS])
    if rest := sum(map(len, list(groups.values())[_MOST_REASONS:])):
        yield f"{count(rest, 'more write')} may be sent again."
    if risks.undoing:
        runs = listing(list(dict.fromkeys(risks.undoing)), most=3)
        yield f"In run {runs}, `finally` made a write that may have undone work which is now reused."
    for run in risks.unfinished:
        yield f"Run {run} has not ended, and may yet make the same writes."


def _text(group: Sequence[Resend]) -> str:
    first, runs = group[0], listing(list(dict.fromkeys(each.run for each in group)), most=3)
    if first.state == "unknown":
        return f"{first.step} may write again: run {runs} has been deleted, so what it wrote is not known."
    note = f" {first.note}" if first.note else ""
    if len(group) > 1:
        standing = _STANDING.get(first.state, "is done").replace("is", "are")
        return f"{first.step} would repeat {len(group):,} writes that {standing} in run {runs}.{note}"
    step = first.step if first.item is None else f"{first.step} item {first.item}"
    standing = _STANDING.get(first.state, "is done")
    return f"{step} would repeat a write ({first.connector}) that {standing} in run {runs}.{note}"
