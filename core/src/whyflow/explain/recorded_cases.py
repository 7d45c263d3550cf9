"""A test case that plays a recorded run again."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator

from whyflow.explain.lookup import every_step
from whyflow.explain.overviews import in_every_round
from whyflow.journal.artifact_values import shaped_in
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.values import HIDDEN, Json, Keys, canonical, dig, in_backticks, path_text, same
from whyflow.workflow.definition import Workflow

# These come about by themselves when the same values are read again.
_REPEATED = ("value_missing", "type_mismatch", "expression_failed", "not_a_list", "repeat_exhausted")
_COMPUTED = ("set", "wait", "fail")


def recorded_case(
    state: RunState, target: Workflow, maker: Callable[[Unit], Unit | None]
) -> tuple[dict[str, Json], list[str]]:
    """The case for a run that people may see, and remarks on it.

    `maker` gives the unit that did a unit's work: itself, or for a reused one that of an earlier run.
    """
    assert state.ended is not None
    units = [in_every_round(state, unit) for unit in every_step(state) if unit.step.id in target.by_id]
    certain = _certain(state)
    failures = {
        key: code
        for unit in units
        if unit.step.id in certain or unit.ending == "succeeded"
        for key, code in _failures(unit)
    }
    mocked = [unit for unit in units if unit.step.id not in failures and not _computes(unit)]
    case = {
        "name": f"like run {state.id}",
        "inputs": {name: value for name, value in state.created.inputs.items() if name in target.inputs},
        "mocks": {unit.step.id: _mock(rows) for unit in mocked if (rows := list(_rows(unit, maker)))},
        "failures": failures,
        "expect": _expect(state, [unit for unit in units if unit.step.id in certain], maker),
    }
    return {key: value for key, value in case.items() if value}, list(_remarks(case, mocked))


def _certain(state: RunState) -> set[str]:
    """The steps whose ending doesn't depend on how far their neighbours had come when the run failed."""
    failed = state.failure and state.failure.step
    if not failed or state.workflow.by_id[failed].final:
        return set(state.workflow.by_id)
    around = [step.id for step in state.workflow.lineage(failed)]
    if len(around) > 1:
        # Other items may have come further or less far, and so the steps beside it may end otherwise.
        return _certain_around(state, around[0]) | set(around)
    return _certain_around(state, failed)


def _certain_around(state: RunState, failed: str) -> set[str]:
    above = {failed}
    for step in reversed(state.workflow.steps):
        if step.id in above:
            above.update(state.graph.waits_for[step.id])
    return above | state.graph.downstream(failed) | {step.id for step in state.workflow.steps if step.final}


def _failures(unit: Unit) -> Iterator[tuple[str, str]]:
    """Keys and codes for `failures`: those of its items that failed, or else its own."""
    for each in [item for item in _items(unit) if item.ending == "failed"] or [unit]:
        if each.ending == "failed" and each.failure and not _repeats(each):
            whole = each is unit or each.item is None
            yield unit.step.id if whole else f"{unit.step.id}[{each.item}]", each.failure.code


def _repeats(unit: Unit) -> bool:
    """Whether its failure needs no pretending."""
    assert unit.failure is not None
    return unit.step.type == "fail" or unit.step.is_group or unit.failure.code in _REPEATED


def _items(unit: Unit) -> list[Unit]:
    return unit.loop.units if unit.loop else [unit]


def _computes(unit: Unit) -> bool:
    """Whether it gives the same in a test run, and so is better tested than mocked."""
    reads = [path for each in _items(unit) for attempt in each.attempts for path in attempt.started.reads]
    reads += [path for each in _items(unit) for path in each.reads]
    steady = not any(path[0] in ("run", "secrets") for path in reads) and not unit.simulated
    return unit.step.is_group or (unit.step.type in _COMPUTED and (steady or unit.step.type != "set"))


def _rows(unit: Unit, maker: Callable[[Unit], Unit | None]) -> Iterator[tuple[dict[str, Json], Json]]:
    """What the step gave, each time with the values of `index` and `previous` that tell the times apart."""
    repeat = unit.step.repeat
    paths = _cursor_paths([maker(item) or item for item in _items(unit)]) if repeat else []
    for item in _items(unit):
        when: dict[str, Json] = _whereabouts(item)
        rounds = (maker(item) or item).rounds if repeat else []
        if repeat and rounds and (repeat.collect or "previous" in repeat.until):
            outputs = [each.output for each in rounds]
            cursors = _cursors(paths, [None, *outputs[:-1]])
            yield from ((when | cursor, output) for cursor, output in zip(cursors, outputs, strict=True))
        elif rounds:
            yield when, rounds[-1].output
        elif item.ending == "succeeded":
            yield when, item.output


def _whereabouts(unit: Unit) -> dict[str, Json]:
    """What tells a unit from the others of its step, by the expressions that give it."""
    when: dict[str, Json] = {}
    for group in unit.enclosing():
        roots = unit.frame.roots(group.step.id)
        when |= {
            path_text(("steps", group.step.id, key)): roots[key]
            for key in ("index", "previous")
            if key in roots
        }
    return when | ({} if unit.index is None else {"index": unit.index})


def _cursor_paths(items: list[Unit]) -> list[Keys]:
    """What the step reads of `previous`, or the whole of it if that doesn't tell its rounds apart."""
    reads = (path for item in items for attempt in item.attempts for path in attempt.started.reads)
    paths = list(dict.fromkeys(path for path in reads if path[0] == "previous"))
    for item in items:
        cursors = _cursors(paths, [None, *(each.output for each in item.rounds[:-1])])
        if not paths or len({canonical(each) for each in cursors}) < len(cursors):
            return [("previous",)]
    return paths


def _cursors(paths: list[Keys], earlier: list[Json]) -> list[dict[str, Json]]:
    return [{f"not_null({path_text(path)}, null)": dig(each, path[1:]) for path in paths} for each in earlier]


def _mock(rows: list[tuple[dict[str, Json], Json]]) -> Json:
    first = rows[0][1]
    if all(same(first, output) for _, output in rows):
        # Data that looks like a template or a mock's file goes into a literal, where it is left alone.
        return (
            f"${{{{ `{in_backticks(first)}` }}}}"
            if any(mark in json.dumps(first) for mark in ("${{", "$file"))
            else first
        )
    entries = ({"when": list(when.values()), "gives": gives} for when, gives in rows)
    table = ",\n".join(f"  {in_backticks(entry)}" for entry in entries)
    roots = ", ".join(rows[0][0])
    return f"${{{{ `[\n{table}\n]`[?when == [{roots}]] | [0].gives }}}}"


def _expect(state: RunState, units: list[Unit], maker: Callable[[Unit], Unit | None]) -> dict[str, Json]:
    assert state.ended is not None
    expect: dict[str, Json] = {"status": state.status, "steps": {unit.step.id: unit.ending for unit in units}}
    if state.failure is not None:
        return expect | {"failure": state.failure.code}
    if state.workflow.output is not None and not any(path[0] == "run" for path in state.ended.reads):
        expect["output"] = state.ended.output
    makers = {unit.step.id: [maker(item) for item in _items(unit)] for unit in units}
    # A step that failed may or may not have come as far as its write.
    if not state.handled and not any(None in each for each in makers.values()):
        expect["effects"] = [step for step, items in makers.items() if any(map(_writes, filter(None, items)))]
    return expect


def _writes(unit: Unit) -> bool:
    effects = {attempt.started.effect for attempt in unit.attempts}
    return bool(effects & {"write", "idempotent"} or (effects and unit.step.idempotency_key))


def _remarks(case: dict[str, Json], mocked: list[Unit]) -> Iterator[str]:
    if HIDDEN in json.dumps(case):
        yield f"Masked values are {HIDDEN}. Where a step or a schema depends on one, make a value up."
    if any(shaped_in(case)) or any(item.own_artifacts for unit in mocked for item in _items(unit)):
        yield "Artifacts don't come along. Save each that it needs, and name it in a mock as {$file: PATH}."
