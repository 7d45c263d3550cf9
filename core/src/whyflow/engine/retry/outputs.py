"""The outputs that a person supplies to a retry, and which steps may have one."""

from __future__ import annotations

import re
from collections.abc import Mapping

from whyflow.failures import Failure, Refused
from whyflow.items import Item, chosen, of_path, path_of, within
from whyflow.journal import events as ev
from whyflow.journal.state import RunState
from whyflow.runtime.attempts.children import find_child
from whyflow.runtime.attempts.mock_files import file_places
from whyflow.runtime.host import Host
from whyflow.values import Json, as_json, dig, fits
from whyflow.words import count, listing, size_text, suggestion
from whyflow.workflow.definition import Step, Workflow

_PLACE = re.compile(r"(.+)\[([0-9]{1,9}(?:\.[0-9]{1,9}){0,63})\]")


def supplied_outputs(
    host: Host, origin: RunState, target: Workflow, outputs: Mapping[str, Json], by: str
) -> list[ev.OutputSupplied]:
    """`outputs` goes by `STEP`, or by `STEP[3]` or `STEP[3.1]` for an item. Raises `Refused`."""
    supplied = []
    for place, value in outputs.items():
        id, item = (found[1], chosen(found[2])) if (found := _PLACE.fullmatch(place)) else (place, None)
        if (step := target.by_id.get(id)) is None:
            raise Refused(f"{target.name} has no step {id}.", suggestion(id, target.by_id))
        if _is_for_people(host, target, step, {target.name}):
            message = f"An output can't stand in for {id}, since people decide there."
            raise Refused(message, f"To ask them again, use --from {id}.", code="not_allowed")
        _check_item(origin, target.lineage(id), path_of(item))
        supplied.append(ev.OutputSupplied(host.clock.now(), id, item, by, _plain(host, place, value)))
    return supplied


def _is_for_people(host: Host, workflow: Workflow, step: Step, seen: set[str]) -> bool:
    """Whether it is an approval, names who may answer it, or runs a workflow that may have such a step."""
    if step.gate or (step.type != "set" and dig(step.config, ("approvers",)) is not None):
        return True
    if step.type != "workflow":
        return False
    try:
        child, _ = find_child(host, workflow, dig(step.config, ("file",)), dig(step.config, ("name",)), True)
    except Failure:
        return True
    return child.name not in seen and any(
        _is_for_people(host, child, each, seen | {child.name}) for each in child.steps
    )


def _check_item(origin: RunState, lineage: list[Step], path: list[int]) -> None:
    step, loops = lineage[-1], [each for each in lineage if each.for_each is not None]
    if step.is_group:
        raise Refused(f"{step.id} is a group.", "Supply the output of a step within it.")
    if repeated := next((each.id for each in lineage[:-1] if each.repeat), None):
        raise Refused(f"{step.id} runs in each round of {repeated}, so one output can't stand in for it.")
    if path and not loops:
        raise Refused(f"{step.id} is not a loop, so it has no item {of_path(path)}.")
    if len(path) != len(loops):
        what = (
            "is a loop"
            if loops == [step]
            else f"runs for each item of {listing([each.id for each in loops])}"
        )
        example = f"{step.id}[{of_path([0] * len(loops))}]"
        raise Refused(f"{step.id} {what}.", f"Supply an item's output, as in --output '{example}=JSON'.")
    item: Item = None
    for each, index in zip(loops, path, strict=True):
        if (unit := origin.find(each.id, item)) is None or unit.loop is None:
            raise Refused(f"Run {origin.id} never read the list of {each.id}, so item {index} could be any.")
        if index >= len(unit.loop.items):
            raise Refused(f"{each.id} has {count(len(unit.loop.items), 'item')}, counted from 0.")
        item = within(item, index)


def _plain(host: Host, place: str, value: Json) -> Json:
    try:
        plain = as_json(value)
    except ValueError as error:
        raise Refused(f"The output for {place} is not a JSON value: {error}.") from None
    if not fits(plain, limit := host.settings.limits.value_size):
        raise Refused(f"The output for {place} is larger than the limit of {size_text(limit)} for one value.")
    if next(file_places(plain, ()), None) is not None:
        fix = "It can hold the artifacts of the run that is retried. For a new file, run the step again."
        raise Refused(f"The output for {place} can't bring a local file.", fix)
    return plain
