"""The way back from a value to where it came from.

It follows the workflow's text and the recorded reads, and evaluates nothing, so it shows only what was there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple, TypeAlias

from whyflow import reports
from whyflow.explain import excerpts, recorded
from whyflow.explain.lookup import last_round
from whyflow.explain.wording import by, name, one_line
from whyflow.expressions import GROUP_KEYS, Expression, ExpressionError, expressions_in, parse_bare
from whyflow.expressions.expression import split_text
from whyflow.items import item_fields, item_words
from whyflow.journal.events import CallLogged, CostReported, Parent
from whyflow.journal.scope import frame_of, look_up
from whyflow.journal.state import RunState
from whyflow.journal.units import Request, Unit
from whyflow.values import HIDDEN, Json, Keys, dig, path_text, same

Runs: TypeAlias = Callable[[str], RunState | None]


class ValuePlace(NamedTuple):
    """A value in a run: in what a unit `received`, at a path that it `read`, or in its `output`.

    Without a unit, the last two are those of the workflow's own `output`. `round` counts from 1.
    """

    side: Literal["received", "read", "output"]
    state: RunState
    unit: Unit | None
    keys: Keys
    round: int = 1


class _Told(NamedTuple):
    """What is known of a place, and the places that its value came from."""

    kind: reports.HopKind
    text: str
    sources: Sequence[ValuePlace] = ()
    line: int | None = None
    other_run: str | None = None


def hops(start: ValuePlace, runs: Runs) -> Iterator[reports.Hop]:
    """Depth first. A place that several ways lead to is followed once."""
    pending, seen, repeats = [(start, 0)], set[ValuePlace](), recorded.Repeats(recorded.RUN_ALLOWANCE)
    while pending:
        place, depth = pending.pop()
        place = _direct(place)
        told = _tell(place, runs)
        if place in seen and told.sources:
            told = told._replace(text="is followed above", sources=())
        seen.add(place)
        yield _hop(place, told, depth, repeats)
        pending += ((each, depth + (told.kind == "computed")) for each in reversed(told.sources))


def _direct(place: ValuePlace) -> ValuePlace:
    """A read of a step's output is that output, and an element of a loop's is an item's: neither is a hop."""
    side, state, unit, keys, round = place
    is_output = side == "read" and keys[:1] == ("steps",) and keys[2:3] == ("output",)
    if is_output and (read := frame_of(state, unit, round).find(str(keys[1]))):
        unit, keys = read, keys[3:]
    elif side != "output" or unit is None or unit.loop is None:
        return place
    items = unit.loop.units if unit.loop and unit.ending == "succeeded" else []
    if keys and isinstance(keys[0], int) and -len(items) <= keys[0] < len(items):
        unit, keys = items[keys[0]], keys[1:]
    return ValuePlace("output", state, unit, keys, last_round(unit))


def _hop(place: ValuePlace, told: _Told, depth: int, repeats: recorded.Repeats) -> reports.Hop:
    whole, keys = _holder(place)
    step = place.unit.step if place.unit else None
    return {
        "depth": depth,
        "kind": told.kind,
        "run": place.state.id,
        "workflow": place.state.workflow.name,
        "step": step.id if step else None,
        **item_fields(place.unit.item if place.unit else None),
        "file": PurePath(place.state.workflow.path).name,
        "line": told.line or (excerpts.step_line(step) if step and place.side == "output" else None),
        "path": _path(place),
        "value": repeats.keep(dig(whole, keys)),
        "present": is_present(whole, keys),
        "text": f"{_path(place)} {told.text}".removesuffix(".") + ".",
        "concerns": [told.other_run] if told.other_run else [],
    }


def _path(place: ValuePlace) -> str:
    unit = place.unit
    if place.side == "read":
        return path_text(place.keys)
    if unit is None:
        return path_text(("output", *place.keys))
    if place.side == "received":
        return f"{path_text(place.keys) or unit.step.type} of {name(unit)}"
    own = () if unit.index is None else (unit.index,)
    where = item_words(unit.frame.item)
    return path_text(("steps", unit.step.id, "output", *own, *place.keys)) + (f" in {where}" if where else "")


def _holder(place: ValuePlace) -> tuple[Json, Keys]:
    """A recorded value, and the way within it to the place."""
    side, state, unit, keys, round = place
    if side == "read":
        root = 3 if keys[0] == "steps" else 1
        return look_up(state, unit, keys[:root], round), keys[root:]
    if unit is None:
        return state.ended and state.ended.output, keys
    if side == "output":
        return unit.rounds[round - 1].output if round < len(unit.rounds) else unit.output, keys
    attempt = next((each for each in reversed(unit.attempts) if each.round == round), None)
    return attempt and recorded.received(state, unit, attempt, recorded.Repeats()), keys


def is_present(value: Json, keys: Keys) -> bool:
    """What lies inside a hidden value may be."""
    for key in keys:
        in_list = isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value)
        if not (in_list or (isinstance(value, dict) and key in value)):
            return bool(value == HIDDEN)
        value = value[key]
    return True


def _tell(place: ValuePlace, runs: Runs) -> _Told:
    state, unit = place.state, place.unit
    if place.side == "read":
        return _of_read(place, runs)
    if unit is None:
        return _of_template(place, state.workflow.output, ("output",))
    if unit.carried is not None and unit.reused:
        return _of_reused(place, unit, runs(unit.carried.run), unit.carried.run)
    if place.side == "received":
        return _of_template(place, unit.step.config, (unit.step.type,))
    return _of_output(place, unit, runs)


def _of_reused(place: ValuePlace, unit: Unit, maker: RunState | None, run: str) -> _Told:
    if maker is None or (earlier := maker.find(unit.step.id, unit.item)) is None:
        return _Told("unknown", f"was reused from run {run}, which can't be read here", other_run=run)
    source = place._replace(state=maker, unit=earlier, round=last_round(earlier))
    return _Told("passed", f"was reused from run {run}", [source], other_run=run)


# What the file says


def _of_template(place: ValuePlace, written: Json, field: Keys) -> _Told:
    rest = place.keys
    while rest and isinstance(written, dict | list) and is_present(written, rest[:1]):
        written, field, rest = dig(written, rest[:1]), (*field, rest[0]), rest[1:]
    line = excerpts.field_line(place.state.workflow, place.unit.step if place.unit else None, field)
    if rest and not (isinstance(written, str) and len(split_text(written)) == 1 and expressions_in(written)):
        return _Told("file", "is not among what the file gives there", line=line)
    if not (expressions := list(_expressions(written))):
        return _Told("file", "is written in the file", line=line)
    if isinstance(written, str) and len(split_text(written)) == 1:
        return _of_expression(place, expressions[0], rest)._replace(line=line)
    return _Told("computed", "is put together in the file", _reads(place, expressions), line)


def _expressions(written: Json) -> Iterator[Expression]:
    if isinstance(written, str):
        yield from (expression for _, expression in expressions_in(written))
    elif isinstance(written, dict | list):
        for each in written.values() if isinstance(written, dict) else written:
            yield from _expressions(each)


def _of_expression(place: ValuePlace, expression: Expression, rest: Keys) -> _Told:
    if expression.path is not None:
        source = place._replace(side="read", keys=(*expression.path, *rest))
        return _Told("passed", f"is read from {one_line(expression.source)}", [source])
    sources = _reads(place, [expression])
    return _Told("computed" if sources else "file", f"is computed by {one_line(expression.source)}", sources)


def _reads(place: ValuePlace, expressions: Sequence[Expression]) -> list[ValuePlace]:
    """Where the record has them, only those that were evaluated: `a || b` may never read b."""
    paths = dict.fromkeys(
        each.keys for expression in expressions for each in expression.references if each.keys
    )
    unit, ended = place.unit, place.state.ended
    if unit is None:
        made = ended.reads if ended else ()
    elif place.side == "read":
        made = unit.whole.reads
    elif unit.inner is not None:
        output = frame_of(place.state, unit, place.round).made
        made = output.reads if output else ()
    else:
        made = next((each.started.reads for each in reversed(unit.attempts) if each.round == place.round), ())
    return [place._replace(side="read", keys=path) for path in paths if not made or path in made]


# The roots of expressions


def _of_read(place: ValuePlace, runs: Runs) -> _Told:
    _, state, unit, (root, *rest), _ = place
    if root == "inputs":
        return _of_input(state, tuple(rest), runs)
    if root == "vars":
        target = state.workflow.within and state.workflow.within.target
        return _Told(
            "file", "is set in whyflow.yaml" + f", under the target {target} or at the top" * bool(target)
        )
    if root == "secrets":
        return _Told("secret", "is a secret")
    group = None
    if root == "steps" and rest[1:2] and rest[1] in GROUP_KEYS:
        group, root, *rest = rest
    for each, round in _outward(unit, place.round, group):
        if root == "item" and each.index is not None and each.step.for_each is not None:
            return _of_item(place, each, each.step.for_each, (each.index, *rest))
        if root == "previous" and each.step.repeat is not None:
            source = ValuePlace("output", state, each, tuple(rest), round - 1)
            if round == 1:
                break
            return _Told("passed", f"is the output of round {round - 1}", [source])
    if root == "run" and rest[:1] == ["last_success"]:
        return _Told("unknown", "was copied from the last run that had succeeded, whose id isn't recorded")
    if root == "steps" and rest[1:2] == ["artifacts"]:
        return _Told("step", f"was kept by {rest[0]}")
    return _Told("engine", "is given by whyflow")


def _outward(unit: Unit | None, round: int, only: str | int | None) -> Iterator[tuple[Unit, int]]:
    """A unit and the groups around it, or the named one alone, each with the round that it was in."""
    while unit is not None:
        if only in (None, unit.step.id):
            yield unit, round
        round = unit.frame.round
        unit = unit.frame.owner


def _of_item(place: ValuePlace, unit: Unit, for_each: str, rest: Keys) -> _Told:
    line = excerpts.field_line(place.state.workflow, unit.step, ("for_each",))
    try:
        # Within a group, `item` in the list's own expression is that of the group.
        reader = unit.whole if unit.step.group or unit.step.is_group else unit
        told = _of_expression(place._replace(unit=reader), parse_bare(for_each), rest)
    except ExpressionError:
        return _Told("unknown", "comes from a list that this release can't read", line=line)
    return told._replace(text=f"is in element {unit.index} of a list that {told.text}", line=line)


def _of_input(state: RunState, keys: Keys, runs: Runs) -> _Told:
    created, origin = state.created, state.created.origin
    if created.parent is not None:
        return _of_childs_input(state, created.parent, keys, runs(created.parent.run))
    if origin is not None and origin.kind == "retry" and (earlier := runs(origin.run)) is not None:
        source = ValuePlace("read", earlier, None, ("inputs", *keys))
        if is_present(earlier.created.inputs, keys[:1]):
            return _Told("passed", f"was kept from run {origin.run}", [source], other_run=origin.run)
    kind = created.trigger["kind"]
    who = by(created.by) if created.by else f" by the {kind} trigger"
    declared = state.workflow.inputs.get(str(keys[0])) if keys else None
    given = dig(created.inputs, keys[:1])
    usual = declared is not None and "default" in declared.schema and same(declared.schema["default"], given)
    return _Told("input", f"is an input of a run that was started{who}{', and equals the default' * usual}")


def _of_childs_input(child: RunState, parent: Parent, keys: Keys, above: RunState | None) -> _Told:
    if above is None:
        return _Told("unknown", f"came from run {parent.run}, which can't be read here", other_run=parent.run)
    unit = above.unit(parent.step, parent.item)
    if unit.step.type != "workflow":
        return _Told("step", f"was given by {name(unit)} of run {parent.run}", other_run=parent.run)
    runs = [each.started.run for each in unit.children]
    round = runs.index(child.id) + 1 if unit.step.repeat and child.id in runs else 1
    source = ValuePlace("received", above, unit, ("inputs", *keys), round)
    if not is_present(_holder(source)[0], source.keys[:2]):
        return _Told("file", "is the input's default")
    return _Told("passed", f"was given by run {parent.run}", [source], other_run=parent.run)


# Outputs


def _of_output(place: ValuePlace, unit: Unit, runs: Runs) -> _Told:
    step = unit.step
    if unit.supplied_by is not None:
        return _Told("person", f"was supplied by {unit.supplied_by}")
    if unit.ending != "succeeded" and place.round > len(unit.rounds):
        return _Told("unknown", f"has no value, since the status of {name(unit)} is {unit.status}")
    if unit.loop is not None:
        return _Told("step", f"is the list of the outputs of {step.id}'s items")
    if step.repeat is not None and step.repeat.collect and place.round >= len(unit.rounds):
        return _Told("step", f"was collected by {name(unit)} ({step.type}) over {len(unit.rounds):,} rounds")
    if unit.inner is not None:
        return _of_group(place, unit)
    if unit.simulated:
        return _Told("mock", f"was simulated for {name(unit)} in this test run")
    return _of_work(place, unit, runs)


def _of_group(place: ValuePlace, group: Unit) -> _Told:
    if group.step.output is not None:
        return _of_template(place, group.step.output, ("output",))
    steps = frame_of(place.state, group, place.round).steps
    if (inner := steps.get(str(place.keys[0])) if place.keys else None) is None:
        return _Told("step", f"has the outputs of the steps of {name(group)}")
    source = ValuePlace("output", place.state, inner, place.keys[1:], last_round(inner))
    return _Told("passed", f"is what {inner.step.id} gave", [source])


def _of_work(place: ValuePlace, unit: Unit, runs: Runs) -> _Told:
    step = unit.step
    entry = next((each for each in reversed(unit.entries) if not each.started.operation), None)
    if entry is not None and entry.state == "deduplicated":
        text = f"is from the write that run {entry.started.run} made, which {name(unit)} didn't repeat"
        return _Told("step", text, other_run=entry.started.run)
    if entry is not None and entry.resolution is not None and entry.state == "done":
        return _Told("person", f"was given{by(entry.resolution.by)}, who settled the write as done")
    if step.type == "set":
        return _of_template(place._replace(side="received"), step.config, ("set",))
    if step.type == "workflow" and unit.children:
        run = unit.children[-1 if place.round >= len(unit.rounds) else place.round - 1].started.run
        if (child := runs(run)) is None:
            return _Told("unknown", f"came from the child run {run}, which can't be read here", other_run=run)
        return _Told(
            "passed",
            f"came from the child run {run}",
            [ValuePlace("output", child, None, place.keys)],
            None,
            run,
        )
    asked = [each.decided for each in unit.operations.values() if isinstance(each, Request) and each.decided]
    if asked and unit.attempts[-1].started.effect == "none":
        return _Told("person", f"was {asked[-1].verdict}{by(asked[-1].by)}")
    return _Told("step", f"was produced by {name(unit)} ({step.type}){_with(unit)}")


def _with(unit: Unit) -> str:
    extras = unit.attempts[-1].extras if unit.attempts else []
    if models := [each.model for each in extras if isinstance(each, CostReported) and each.model]:
        return f", with the model {models[-1]}"
    calls = [each.id for each in extras if isinstance(each, CallLogged)]
    return f", in the call {calls[-1]}" if calls else ""
