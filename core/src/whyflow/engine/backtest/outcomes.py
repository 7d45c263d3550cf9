"""How an imagined step or run differs from the recorded one, in words that quote only what may be seen."""

from __future__ import annotations

from whyflow import configs
from whyflow.engine.backtest.findings import Finding
from whyflow.engine.backtest.recording import requests_of
from whyflow.engine.backtest.stage import Stage
from whyflow.explain.differences import differences
from whyflow.explain.lookup import every_step
from whyflow.explain.overviews import Overview, in_every_round
from whyflow.expressions import Rendered, path_name, value_text
from whyflow.failures import FailureRecord
from whyflow.journal.scope import look_up
from whyflow.journal.units import Unit
from whyflow.numbers import is_number
from whyflow.values import Json, same
from whyflow.words import count

# The built-in node types whose result follows from their config alone.
COMPUTED = ("set", "fail", "wait")
# Those of them that make no difference by running, but only by what follows from it.
_SILENT = ("set", "fail")


def same_failure(then: FailureRecord | None, now: FailureRecord | None) -> bool:
    if then is None or now is None:
        return then is now
    return (then.code, then.step) == (now.code, now.step)


def deduplicated(unit: Unit) -> bool:
    return any(entry.state == "deduplicated" for entry in unit.entries)


def now_runs(stage: Stage, unit: Unit, old: Unit | None) -> None:
    """The record has no such request."""
    does = "ask for approval" if unit.step.gate else "run"
    before, around = stage.recording.state.workflow.by_id.get(unit.step.id), [unit, *unit.enclosing()]
    if before is None or (before.type, before.group) != (unit.step.type, unit.step.group):
        stage.stick(unit, "new", f"would {does if unit.step.gate else 'run a new step'}")
    elif old is not None and old.failure is not None and len(unit.rounds) >= len(old.rounds):
        stage.stick(unit, "runs", f"would {does}, and no longer fail as it did", old.failure.cause)
    elif unit.rounds or (old is None and any(each.frame.round > 1 for each in around)):
        stage.stick(unit, "runs", "would make another round")
    elif any(_is_another_item(stage, each) for each in around):
        stage.stick(unit, "runs", f"would {does} for another item")
    else:
        tested = (each for part in around for each in (part, part.whole) if each.condition)
        decided = next(tested, unit.whole)
        _give_reason(stage, stage.stick(unit, "runs", f"would now {does}"), decided)


def _is_another_item(stage: Stage, unit: Unit) -> bool:
    whole = stage.old(unit.whole)
    return whole is not None and whole.loop is not None and stage.old(unit) is None


def sends_another(
    stage: Stage, unit: Unit, old: Rendered, new: Rendered, keys: tuple[Rendered | None, Rendered | None]
) -> None:
    if same(old.value, new.value):
        first, second = (value_text(stage.hide(each and each.shown, unit.step.id)) for each in keys)
        stage.stick(unit, "changed", "would use another business key", f"{first} → {second}")
        return
    what, detail = _contrast(stage, unit, old, new)
    stage.stick(unit, "changed", f"would {'ask with' if unit.step.gate else 'send'} another {what}", detail)


def waits_otherwise(stage: Stage, unit: Unit, old: Rendered | None, new: Rendered) -> None:
    if old is None:
        stage.find(
            "runs" if unit.step.id in stage.recording.state.workflow.by_id else "new", unit, "would now wait"
        )
    else:
        stage.find("changed", unit, "would wait for another time", _contrast(stage, unit, old, new)[1])


def _contrast(stage: Stage, unit: Unit | None, old: Rendered, new: Rendered) -> tuple[str, str]:
    """The path at which two values first differ, and how."""
    step, whole = (unit.step.id, "value") if unit else (None, "output")
    before, after = stage.hide([old.shown, new.shown], step)
    if unit is not None and isinstance(before, dict) and isinstance(after, dict):
        node = stage.host.registry.node_types[unit.step.type]
        for field in sorted(configs.unrecorded(node.config)):
            if not same(old.value.get(field), new.value.get(field)):
                return f"value of {field}", "such values are never shown"
            before, after = before | {field: None}, after | {field: None}
    found, more = differences(before, after, 20)
    known = stage.recording.state.workflow.by_id
    masks = [each.mask for each in (unit.step, known.get(unit.step.id)) if each] if unit else []
    if not found or any(mask and mask.everything for mask in masks):
        return whole, "a masked value differs"
    first = found[0]
    a, b = (
        "nothing" if first.change == absent else value_text(value)
        for value, absent in ((first.a, "added"), (first.b, "removed"))
    )
    rest = f", and {len(found) - 1}{'+' * more} more" if len(found) > 1 else ""
    return first.path or whole, f"{a} → {b}{rest}"


def _give_reason(stage: Stage, finding: Finding, unit: Unit) -> None:
    """Say what decided whether the unit runs."""
    if isinstance(unit, Overview):
        unit = next((each for each in unit.parts if each.skip), unit.parts[0])
    if unit.skip is not None and unit.skip.step is not None:
        other = unit.beside(unit.skip.step)
        finding.detail = f"{other.step.id} would end as {other.ending}"
    elif (condition := unit.condition) is not None:
        words = "; ".join(part.text for part in condition.parts if part.result is not None)
        finding.detail, finding.rule = stage.hide([words, f"its if is {condition.source}"], unit.step.id)
        shown = stage.view.shown
        twin = shown.unit(unit.step.id, unit.item)
        read = {path_name(path): look_up(shown, twin, path) for path in unit.reads}
        numbers = stage.hide({name: value for name, value in read.items() if is_number(value)}, unit.step.id)
        finding.numbers = {name: value for name, value in numbers.items() if is_number(value)}


def note_end(stage: Stage, unit: Unit) -> None:
    """A step or item has ended."""
    old = stage.old(unit)
    if old is None or _result(old) != _result(unit) or not same(_values(old), _values(unit)):
        stage.changed.add(unit.step.id)
    then = old.failure if old and old.ending == "failed" else None
    if unit.loop is not None or ((told := unit.failure or then) and told.step != unit.step.id):
        return  # Its items or steps tell of that.
    if unit.ending == "failed" and unit.failure and not same_failure(then, unit.failure):
        stage.find("fails", unit, "would fail", unit.failure.cause)
    elif then is not None and unit.ending == "succeeded":
        stage.find("mended", unit, "would no longer fail", then.cause)


def _result(unit: Unit) -> object:
    return unit.ending, unit.skip


def _values(unit: Unit) -> Json:
    return [unit.output, unit.failure_value]


def note_rest(stage: Stage) -> None:
    """The play is over: tell of the requests that weren't made again, the run's end, and what is unknown."""
    fails = any(each.kind == "fails" for each in stage.findings)
    recorded, units = stage.recording.state, {unit.step.id: unit for unit in every_step(stage.state)}
    for old in (in_every_round(recorded, each) for each in every_step(recorded) if not each.step.is_group):
        unit = units.get(old.step.id)
        # That nothing more runs after a failure goes without saying.
        if unit is None or (unit.phase == "ended" and (not fails or unit.ending in ("succeeded", "skipped"))):
            _note_dropped(stage, old, unit)
    _note_outcome(stage, fails)
    undecided = [step for step, unit in units.items() if unit.phase != "ended"]
    for stuck, finding in stage.stuck.items():
        if finding is not None:
            below = _below(stage, stuck) if stuck else set(undecided)
            final = stuck is not None and not stuck.step.final
            finding.unknown += [
                step for step in undecided if step in below or (final and units[step].step.final)
            ]


def _below(stage: Stage, unit: Unit) -> set[str]:
    workflow = stage.state.workflow
    later = stage.state.graph.downstream(*(each.id for each in workflow.lineage(unit.step.id)))
    return {each.id for step in later for each in workflow.family(step)}


def _note_dropped(stage: Stage, old: Unit, unit: Unit | None) -> None:
    step = old.step
    if old.ending == "failed" and step.type in _SILENT and (unit is None or unit.ending == "skipped"):
        stage.findings.append(Finding("mended", step.id, "would no longer fail"))
    if step.type in _SILENT or (unit is not None and unit.reused):
        return
    made = [each for each in (old.loop.units if old.loop else [old]) if requests_of(each)]
    top = stage.state.steps.get(stage.recording.state.workflow.lineage(step.id)[0].id)
    if top is not None and top.carried is not None:
        made = [each for each in made if not each.reused]
    dropped = [each for each in made if stage.repeated.get(each, 0) < requests_of(each)]
    if not dropped:
        return
    does = "ask for approval" if step.gate else "run"
    finding = Finding("skips", step.id, f"would no longer {does}")
    if unit is None:
        finding.detail = "the step is gone"
    elif dropped[0] in stage.repeated or _is_in_dropped_round(dropped[0], unit):
        finding.does = "would make fewer rounds"
    elif unit.loop is not None and len(dropped) < len(made):
        finding.does += " for some items"
        finding.detail = f"{len(dropped):,} of {count(len(made), 'item')}"
    else:
        _give_reason(stage, finding, unit)
    stage.findings.append(finding)


def _is_in_dropped_round(old: Unit, unit: Unit) -> bool:
    return unit.ending == "succeeded" and any(each.frame.round > 1 for each in (old, *old.enclosing()))


def _note_outcome(stage: Stage, fails: bool) -> None:
    then, now = stage.recording.state.ended, stage.state.ended
    if now is None or then is None or not stage.recording.finished:
        return
    failed_at_output = (
        now.failure is not None and now.failure.field[:1] == ("output",) and not now.failure.step
    )
    if now.failure and failed_at_output and not same_failure(then.failure, now.failure):
        stage.find("fails", None, "would fail at its output", now.failure.cause)
    elif now.status != then.status:
        if not (fails and now.status == "failed"):
            stage.find("status", None, f"would end as {now.status}, not {then.status}")
    elif not same(then.output, now.output):
        old, new = (
            Rendered(view.state.ended.output, view.shown.ended.output)
            for view in (stage.recording.view, stage.view)
            if view.state.ended and view.shown.ended
        )
        path, detail = _contrast(stage, None, old, new)
        stage.find(
            "output", None, "would give another output", detail if path == "output" else f"{path}: {detail}"
        )
