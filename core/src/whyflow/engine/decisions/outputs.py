"""The output that a person must give with a write that has arrived."""

from __future__ import annotations

from whyflow.expressions import expressions_in
from whyflow.failures import Refused
from whyflow.journal.units import Entry
from whyflow.values import Keys, path_text, texts_in
from whyflow.words import listing
from whyflow.workflow.definition import Step


def check_needs_no_output(entry: Entry) -> None:
    """A later step that lacks a value can be given it in a retry. An undo has no such second chance."""
    step = entry.unit.step
    if entry.state != "in_doubt" or entry.started.operation or not (paths := _read_by_undo(step)):
        return
    raise Refused(
        f"The undo of {step.id} reads {listing(paths, most=3)}, so it would fail without the write's output.",
        "Give the output too, as JSON. If you can't find it, give {}, and the undo is left to a person.",
        code="output_needed",
    )


def _read_by_undo(step: Step) -> list[str]:
    texts = (text for _, text in texts_in(step.undo.config)) if step.undo else ()
    references = (each for text in texts for _, found in expressions_in(text) for each in found.references)
    paths = (_within_output(each.keys, step) for each in references if not each.guarded)
    return [path_text(keys) for keys in dict.fromkeys(paths) if keys[:1] == ("output",)]


def _within_output(keys: Keys, step: Step) -> Keys:
    return keys[2:] if keys[:2] == ("steps", step.id) else keys
