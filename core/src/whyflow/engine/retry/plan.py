"""The plan of a retry or rerun, as people read it."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, cast

import attrs

from whyflow import reports, structs
from whyflow.explain.wording import note, whole_line
from whyflow.items import Item, item_fields, item_words, within
from whyflow.journal.carry import Carry
from whyflow.journal.events import Origin, true_of
from whyflow.words import count, listing
from whyflow.workflow.definition import Workflow

_MOST_WRITES = 100
_MOST_REASONS = 10
_STANDING = {"in_doubt": "is in doubt", "in_flight": "is under way"}

_Words: TypeAlias = Callable[[Sequence["PlannedWrite"]], str]


@structs.frozen
class PlannedWrite:
    """An earlier write that bears on `step` of the new run, which may make it itself or through a child.

    run, entry: the ledger entry. For the state `unknown` there is none, since `run` was deleted or restored.
    note: why neither reuse nor a business key prevents it. name: what stands for it in a consent.
    within: for a child's write, the way from `step` to the step that makes it, such as ` › pay`.
    """

    step: str
    item: Item
    run: str
    state: str
    entry: str | None = None
    connector: str | None = None
    note: str = ""
    within: str = ""
    name: str = attrs.field(default="", eq=False)


@structs.define
class Risks:
    """What a plan has to tell.

    resends: writes that would be repeated. failed: failed writes that run again. kept: writes that were
    settled as done. undoing: writes of a `finally`, where work is reused. unfinished: runs of the same job.
    reused: the steps of children whose results are kept. children: those children.
    """

    resends: list[PlannedWrite] = attrs.Factory(list)
    failed: list[PlannedWrite] = attrs.Factory(list)
    kept: list[PlannedWrite] = attrs.Factory(list)
    undoing: list[PlannedWrite] = attrs.Factory(list)
    unfinished: list[str] = attrs.Factory(list)
    reused: list[str] = attrs.Factory(list)
    children: list[str] = attrs.Factory(list)

    @property
    def concerns(self) -> list[str]:
        """The runs that a plan tells of. All that it says of a deleted one is that it is gone."""
        writes = (*self.resends, *self.failed, *self.kept, *self.undoing)
        runs = (each.run for each in writes if each.state != "unknown")
        return list(dict.fromkeys([*runs, *self.unfinished, *self.children]))

    @property
    def consent(self) -> tuple[str, ...]:
        """What agreeing to the plan agrees to."""
        return tuple(sorted({each.name for each in (*self.resends, *self.undoing)}))

    def add_child(self, below: Risks, step: str, item: Item) -> None:
        for mine, theirs in (
            (self.resends, below.resends),
            (self.failed, below.failed),
            (self.kept, below.kept),
        ):
            mine += (
                attrs.evolve(each, step=step, item=item, within=f" › {each.step}{each.within}")
                for each in theirs
            )
        self.reused += (f"{step} › {each}" for each in below.reused)
        self.children += below.children
        self.undoing += below.undoing
        self.unfinished += below.unfinished


def describe(
    origin: Origin, target: Workflow, version: int | None, mode: str, carried: Carry, risks: Risks
) -> reports.PlanReport:
    # A write that was deduplicated is listed as that of the run which made it, and so may stand twice.
    resends, failed, undoing = (
        list(dict.fromkeys(each)) for each in (risks.resends, risks.failed, risks.undoing)
    )
    resending = {each.step for each in resends}
    reasons = list(_reasons(resends, undoing, risks.unfinished))
    document: reports.PlanReport = {
        "kind": origin.kind,
        "run": origin.run,
        "workflow": target.name,
        "version": version,
        "file_changed": False,
        "mode": mode,
        "from_step": origin.from_step,
        "reused": [step.id for step in target.steps if carried.reuses_all_of(step.id)],
        "runs": [
            step.id
            for step in target.steps
            if not (carried.reuses_all_of(step.id) or (step.id, None) in carried.supplied)
        ],
        "supplied": [step if item is None else f"{step}[{item}]" for step, item in carried.supplied],
        "resends": [step.id for step in target.steps if step.id in resending],
        "items": _items(carried),
        "checkpoints": dict(Counter(each.step for each in carried.checkpoints)),
        "writes": _listed(resends, _repeat_text),
        "write_count": len(resends),
        "failed_writes": _listed(failed, _failed_text),
        "undoing": _listed(undoing, _undoing_text),
        "needs_consent": bool(reasons),
        "consent": _token(risks) if reasons else None,
        "reasons": reasons,
        "notes": [],
        "lines": [],
        "line_parts": [],
        "concerns": risks.concerns,
    }
    notes = [
        *map(note, _grouped(risks.kept, _kept_text, "counts as done")),
        *map(note, _grouped(failed, _failed_text, "may run again")),
        *([] if reasons or failed else [note(_reassurance(mode))]),
    ]
    if inner := list(dict.fromkeys(risks.reused)):
        notes.insert(0, note(f"{listing(inner)}.", "Reused in child runs: "))
    if undone := [step if item is None else f"{step}[{item}]" for step, item in carried.undone]:
        notes.insert(0, note(f"{listing(undone)}.", "Undone, and so made anew: "))
    lines = [*_overview(document), *notes, *(note(each) | {"kind": "reason"} for each in reasons)]
    document["notes"], document["lines"] = list(map(whole_line, notes)), list(map(whole_line, lines))
    return document | {"line_parts": lines}


def _token(risks: Risks) -> str:
    shown = "\n".join([*risks.consent, *sorted(set(risks.unfinished))])
    return hashlib.blake2s(shown.encode(errors="replace"), digest_size=10).hexdigest()


def _listed(writes: list[PlannedWrite], words: _Words) -> list[reports.PlannedWriteReport]:
    shown = attrs.filters.exclude("name", "within")
    return [
        cast(
            "reports.PlannedWriteReport",
            attrs.asdict(each, filter=shown) | {**item_fields(each.item), "text": words([each])},
        )
        for each in writes[:_MOST_WRITES]
    ]


def _items(carried: Carry) -> dict[str, reports.KeptItems]:
    """For each loop that goes on. One within a group is counted over all the items of that."""
    found: dict[str, reports.KeptItems] = {}
    for (step, item), loop in carried.results.items():
        if loop.status is None and loop.items is not None:
            total = len(true_of(loop.items))
            items = (carried.results.get((step, within(item, index))) for index in range(total))
            counts = found.setdefault(step, {"reused": 0, "total": 0})
            counts["reused"] += sum(each is not None and each.status is not None for each in items)
            counts["total"] += total
    return found


def _overview(plan: reports.PlanReport) -> Iterator[reports.LineReport]:
    version = "its changed file" if plan["version"] is None else f"v{plan['version']}"
    start = f" from {plan['from_step']}" if plan["from_step"] else ""
    test = ", as a test" if plan["mode"] == "test" else ""
    title = f"{plan['kind'].capitalize()} run {plan['run']} of {plan['workflow']}{start}"
    yield {"kind": "title", "label": "", "text": f"{title}, with {version}{test}."}
    if plan["reused"]:
        yield note(f"{listing(plan['reused'])}.", "Reused: ")
    if plan["supplied"]:
        yield note(f"{listing(plan['supplied'])}.", "Counted as done by hand: ")
    yield note(f"{listing(plan['runs'])}.", "To run: ") if plan["runs"] else note("No step is left to run.")
    for step, items in plan["items"].items():
        yield note(f"{step} keeps {items['reused']:,} of its {count(items['total'], 'item')}.")
    for step, number in plan["checkpoints"].items():
        kept = count(number, "checkpoint")
        yield note(f"{step} goes on where it stopped, keeping {kept}. To start it over, add --from {step}.")


def _reassurance(mode: str) -> str:
    return "Nothing outside is touched." if mode == "test" else "No write is sent again."


def _reasons(
    resends: list[PlannedWrite], undoing: list[PlannedWrite], unfinished: list[str]
) -> Iterator[str]:
    yield from _grouped(resends, _repeat_text, "may be sent again")
    if undoing:
        yield _undoing_text(undoing)
    for run in dict.fromkeys(unfinished):
        yield f"Run {run} has not ended. A write that both come to is made by the first, and the other asks."


def _grouped(writes: list[PlannedWrite], words: _Words, of_the_rest: str) -> Iterator[str]:
    groups: dict[tuple[str, str, str], list[PlannedWrite]] = {}
    for each in writes:
        groups.setdefault((each.step + each.within, each.state, each.note), []).append(each)
    yield from map(words, list(groups.values())[:_MOST_REASONS])
    if rest := sum(map(len, list(groups.values())[_MOST_REASONS:])):
        yield f"{count(rest, 'more write')} {of_the_rest}."


def _runs(group: Sequence[PlannedWrite]) -> str:
    return listing(list(dict.fromkeys(each.run for each in group)), most=3)


def _who(group: Sequence[PlannedWrite]) -> str:
    first = group[0]
    item = "" if first.item is None or len(group) > 1 else f" {item_words(first.item)}"
    return f"{first.step}{item}{first.within}"


def _repeat_text(group: Sequence[PlannedWrite]) -> str:
    first, runs = group[0], _runs(group)
    if first.state == "unknown":
        fate = first.note or "has been deleted, so what it wrote"
        return f"{first.step} may write again: run {runs} {fate} is not known."
    remark, standing = f" {first.note}" if first.note else "", _STANDING.get(first.state, "is done")
    if len(group) > 1:
        standing = standing.replace("is", "are")
        return f"{_who(group)} would repeat {len(group):,} writes that {standing} in run {runs}.{remark}"
    return f"{_who(group)} would repeat a write ({first.connector}) that {standing} in run {runs}.{remark}"


def _failed_text(group: Sequence[PlannedWrite]) -> str:
    what = f"its write ({group[0].connector})" if len(group) == 1 else f"{len(group):,} of its writes"
    return f"{_who(group)} runs again from the top, after {what} failed in run {_runs(group)}."


def _kept_text(group: Sequence[PlannedWrite]) -> str:
    return f"{_who(group)} keeps what was settled as done in run {_runs(group)}."


def _undoing_text(group: Sequence[PlannedWrite]) -> str:
    return f"In run {_runs(group)}, `finally` made a write that may have undone work which is now reused."
