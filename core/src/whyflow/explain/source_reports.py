"""The report on where a value came from, and the sentence on it in a failure's card."""

from __future__ import annotations

from itertools import islice

from whyflow import reports
from whyflow.actions import amending
from whyflow.explain.lookup import failed_unit, find_unit, last_round
from whyflow.explain.sources import Runs, ValuePlace, hops, is_present
from whyflow.expressions import ExpressionError, parse
from whyflow.expressions.tree import parse_tree
from whyflow.failures import FailureRecord, NotFound, Refused
from whyflow.items import ItemChoice, item_fields, of_path, path_of
from whyflow.journal.state import RunState
from whyflow.journal.units import Unit
from whyflow.values import Keys, path_text
from whyflow.words import listing, suggestion

_MOST_HOPS = 200


def source(state: RunState, runs: Runs, step: str, path: str, item: ItemChoice) -> reports.SourceReport:
    """`path` leads into the step's config, and `@` is all of it. Raises `Refused`."""
    unit, keys = find_unit(state, step, item), _keys(path)
    lineage = state.workflow.lineage(step)
    if len(path_of(unit.item)) < (loops := sum(each.for_each is not None for each in lineage)):
        hint, first = f"Add --item {'.'.join('N' * loops)}.", of_path([0] * loops)
        raise Refused(f"Each item of {step} received its own.", hint, actions=[amending(item=[first])])
    if unit.step.is_group:
        raise NotFound(f"{step} is a group, and receives nothing itself.", "Name one of its steps.")
    if not (unit.attempts or unit.reused):
        raise NotFound(f"{step} received nothing in this run, since it didn't start.")
    keys = _in_config(unit, keys)
    found = list(
        islice(hops(ValuePlace("received", state, unit, keys, last_round(unit)), runs), _MOST_HOPS + 1)
    )
    partial = len(found) > _MOST_HOPS
    return {
        "run": state.id,
        "step": step,
        **item_fields(unit.item),
        "path": path_text(keys),
        "hops": found[:_MOST_HOPS],
        "partial": partial,
    }


def _keys(path: str) -> Keys:
    try:
        tree = parse_tree(path)
    except ExpressionError as error:
        raise Refused(
            f"{path} is not a path. {error.message}", 'Write it like json.lines[0]."unit price".'
        ) from None
    if tree.kind != "path":
        raise Refused(f"{path} is not a plain path.", "To try an expression on a run, use `whyflow eval`.")
    return tuple(tree.value)


def _in_config(unit: Unit, keys: Keys) -> Keys:
    """A path may begin with the node type, as it does in the file."""
    config = unit.step.config
    if keys[:1] == (unit.step.type,) and not is_present(config, keys[:1]):
        keys = keys[1:]
    for at, key in enumerate(keys):
        if not isinstance(config, dict):
            break
        if key not in config:
            where = path_text(keys[:at]) or unit.step.id
            hint = suggestion(str(key), config) or f"It has {listing(list(config))}."
            raise NotFound(f"{where} has no {key}.", hint)
        config = config[key]
    return keys


def source_of_missing(state: RunState, failure: FailureRecord) -> str | None:
    """Where a missing value should have come from, if that isn't just the place at which it was read."""
    if failure.code != "value_missing" or not failure.marks:
        return None
    mark, unit = failure.marks[0], failed_unit(state, failure)
    try:
        references = parse(mark.expression).references
    except ExpressionError:
        return None
    marked = (each for each in references if any(a < mark.end and mark.start < b for a, b in each.spans))
    if (path := next((each.keys for each in marked), None)) is None:
        return None
    start = ValuePlace("read", state, unit, path, last_round(unit) if unit else 1)
    way = list(islice(hops(start, lambda _: None), _MOST_HOPS))
    end = next((each for each in way if each["kind"] != "passed"), None)
    if end is None or end is way[0] or end["concerns"]:
        return None
    at = f" on line {end['line']}" if end["line"] else ""
    origin = f"{end['step']}{at}" if end["step"] and end["kind"] != "input" else "the run's input"
    return f"It was passed on from {origin}, as {end['path']}."
