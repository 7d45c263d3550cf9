"""The artifacts of a run, as far as the state shows them."""

from __future__ import annotations

from whyflow import reports
from whyflow.items import Item, item_fields
from whyflow.journal.artifact_values import as_list, shaped_in
from whyflow.journal.units import Unit
from whyflow.values import Json

# An input's artifacts are listed under this and its name, which no step's id can be.
INPUTS = "inputs."


def of_unit(unit: Unit) -> list[reports.ArtifactReport]:
    """With those of a loop's items and a group's steps."""
    kept = (each for each in unit.walk() if each.loop is None and each.own_artifacts)
    return [
        document(value, each.step.id, each.item)
        for each in kept
        for value in shaped_in(as_list(each.artifacts))
    ]


def document(value: Json, step: str, item: Item = None) -> reports.ArtifactReport:
    return {
        "step": step,
        **item_fields(item),
        "name": value["name"],
        "size": value["size"],
        "type": value["type"],
        "hash": value["hash"],
    }
