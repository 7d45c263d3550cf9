"""Finds a failure's place in the workflow's text."""

from __future__ import annotations

import bisect
import itertools
import re
from weakref import WeakKeyDictionary

from whyflow import reports
from whyflow.failures import FailureRecord, Mark
from whyflow.values import Keys, path_text
from whyflow.workflow.definition import Step, Workflow

_MOST = 10
_WIDEST = 160

# How a character of a value may be spelled inside YAML's quotes.
_SPELLINGS = {"'": "''?", '"': r'\\?"', "\\": r"\\\\?"}
_SPACE = r"(?:\s|\\[nt])+"


class _Text:
    """A workflow's text, with the offsets of its lines and of its fields."""

    def __init__(self, workflow: Workflow) -> None:
        self.text = workflow.text
        self.lines = workflow.text.split("\n")
        self.starts = list(itertools.accumulate((len(line) + 1 for line in self.lines), initial=0))
        tables = [
            workflow.places,
            *(each.places for step in workflow.steps for each in (step, step.undo) if each),
        ]
        self.fields = sorted({self.offset(place) for table in tables for place in table.values()})

    def offset(self, place: tuple[int, int]) -> int:
        return self.starts[min(place[0], len(self.lines)) - 1] + place[1] - 1

    def find(self, mark: Mark, start: int) -> tuple[int, int] | None:
        """Where a mark's characters stand in the value that begins at `start`."""
        after = bisect.bisect_right(self.fields, start)
        end = self.fields[after] if after < len(self.fields) else len(self.text)
        source = mark.expression
        before, marked, rest = source[: mark.start], source[mark.start : mark.end], source[mark.end :]
        bare = f"{_spelled(before)}({_spelled(marked)}){_spelled(rest)}"
        # A whole template comes first, since one expression may be a part of another.
        for pattern in (r"\$\{\{\s*" + bare + r"\s*\}\}", bare):
            if found := re.compile(pattern).search(self.text, start, end):
                return found.span(1)
        return None

    def excerpt(self, start: int, end: int, field: str) -> reports.Excerpt:
        number = min(bisect.bisect_right(self.starts, start), len(self.lines))
        line, column = self.lines[number - 1].rstrip(), start - self.starts[number - 1]
        left = 0 if len(line) <= _WIDEST else max(0, column - _WIDEST // 2)
        lead, tail = "…" if left else "", "…" if len(line) > left + _WIDEST else ""
        return {
            "line": number,
            "column": column + 1,
            "field": field,
            "text": lead + line[left : left + _WIDEST].replace("\t", " ") + tail,
            "start": column - left + len(lead),
            "width": max(0, min(end - start, min(len(line), left + _WIDEST) - column)),
        }


_texts: WeakKeyDictionary[Workflow, _Text] = WeakKeyDictionary()


def _spelled(text: str) -> str:
    pieces = re.findall(r"\s+|.", text)
    return "".join(_SPACE if each.isspace() else _SPELLINGS.get(each, re.escape(each)) for each in pieces)


def _step_of(workflow: Workflow, failure: FailureRecord) -> Step | None:
    name, dot, _ = (failure.step or "").partition(".")
    step = workflow.by_id.get(name)
    return step.undo or step if step and dot else step


def _nearest(workflow: Workflow, step: Step | None, field: Keys) -> tuple[Keys, tuple[int, int]] | None:
    """The longest beginning of a field that was written, and its place."""
    places = workflow.places if step is None else step.places
    for length in range(len(field), 0 if step is None else -1, -1):
        if place := places.get(path_text(field[:length])):
            return field[:length], place
    return None


def _field_text(step: Step | None, field: Keys) -> str:
    return path_text(field[1:] if step and field[:1] == (step.type,) else field)


def field_of(workflow: Workflow, failure: FailureRecord) -> str:
    """The field without the node type that leads to it: `json.email`."""
    return _field_text(_step_of(workflow, failure), failure.field)


def line_of(workflow: Workflow, failure: FailureRecord) -> int | None:
    """The line on which the failure's field begins. It costs no search."""
    return field_line(workflow, _step_of(workflow, failure), failure.field)


def field_line(workflow: Workflow, step: Step | None, field: Keys) -> int | None:
    found = _nearest(workflow, step, field)
    return found[1][0] if found else None


def step_line(step: Step) -> int | None:
    place = step.places.get("id") or step.places.get("")
    return place[0] if place else None


def excerpts(workflow: Workflow, failure: FailureRecord) -> list[reports.Excerpt]:
    """A source line for each mark, or else one for the nearest field that was written."""
    step = _step_of(workflow, failure)
    wanted: list[tuple[Keys, Mark | None]] = [(mark.field, mark) for mark in failure.marks[:_MOST]]
    found = (_excerpt(workflow, step, field, mark) for field, mark in wanted or [(failure.field, None)])
    return list({(each["line"], each["column"]): each for each in found if each}.values())


def _excerpt(workflow: Workflow, step: Step | None, field: Keys, mark: Mark | None) -> reports.Excerpt | None:
    if (nearest := _nearest(workflow, step, field)) is None:
        return None
    if (text := _texts.get(workflow)) is None:
        text = _texts[workflow] = _Text(workflow)
    written, start = nearest[0], text.offset(nearest[1])
    words = _field_text(step, field)
    # Carets under a whole step, the parent of the field at fault or a block's sign would mislead.
    block = text.text[start : start + 1] in ("|", ">")
    end = len(text.text) if words and written == field and not block else start
    return text.excerpt(*((mark and text.find(mark, start)) or (start, end)), words)
