"""The output that a person must give with a write that has arrived."""

from __future__ import annotations

from whyflow.expressions import expressions_in
from whyflow.failures import Refused
from whyflow.journal.units import Entry
from whyflow.values import Json, Keys, dig, path_text, texts_in
from whyflow.words import listing
from whyflow.workflow.definition import Step


def check_output(entry: Entry, output: Json) -> None:
    """A later step that lacks a value can be given it in a retry. An undo has no such second chance."""
    step = entry.unit.step
    if entry.state != "in_doubt" or entry.started.operation or output == {}:
        return
    if lacking := [path_text(keys) for keys in _read_by_undo(step) if _lacks({"output": output}, keys)]:
        raise Refused(
            f"The undo of {step.id} reads {listing(lacking, most=3)}, and would fail without it.",
            "Give the write's output as JSON. If it is lost, give {}, and the undo is left to a person.",
            code="output_needed",
        )


def _lacks(roots: Json, keys: Keys) -> bool:
    """A null that was given under its key is a value, and no output at all is none."""
    holder = dig(roots, keys[:-1])
    return dig(roots, keys) is None and not (
        len(keys) > 1 and isinstance(holder, dict) and keys[-1] in holder
    )


def _read_by_undo(step: Step) -> list[Keys]:
    texts = (text for _, text in texts_in(step.undo.config)) if step.undo else ()
    references = (each for text in texts for _, found in expressions_in(text) for each in found.references)
    paths = (_within_output(each.keys, step) for each in references if not each.guarded)
    return [keys for keys in dict.fromkeys(paths) if keys[:1] == ("output",)]


def _within_output(keys: Keys, step: Step) -> Keys:
    return keys[2:] if keys[:2] == ("steps", step.id) else keys
