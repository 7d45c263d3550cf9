"""Holding a test run against what its case expects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

from whyflow.explain.lookup import find_unit
from whyflow.expressions import value_text
from whyflow.failures import Trait
from whyflow.journal.scope import View
from whyflow.journal.state import RunState
from whyflow.values import HIDDEN, Json, Keys, dig, path_text, same
from whyflow.words import listing

_MOST_OF_OUTPUT = 10


def mismatches(view: View, expect: dict[str, Json], traits: Mapping[str, Trait]) -> list[str]:
    """In words. True values are compared, and only what people may see is quoted."""
    shown, status = view.shown, _status(expect, traits)
    found = [*_outcome(shown, status, expect.get("failure")), *_steps(shown, expect.get("steps") or {})]
    if expect.get("effects") is not None:
        found += _effects(shown, expect["effects"])
    if expect.get("undone") is not None:
        found += _undone(shown, expect["undone"])
    # A run that ended in the wrong way has no output worth telling.
    if "output" in expect and view.state.ended and shown.ended and shown.status == status:
        output = _output(expect["output"], view.state.ended.output, shown.ended.output, ("output",))
        found += islice(output, _MOST_OF_OUTPUT)
    return found


def _status(expect: dict[str, Json], traits: Mapping[str, Trait]) -> str:
    """Naming a failure says how the run ends, too."""
    code = expect.get("failure")
    implied = "succeeded" if code is None else "rejected" if traits.get(code) == "refusal" else "failed"
    return str(expect.get("status") or implied)


def _outcome(state: RunState, status: str, code: str | None) -> Iterator[str]:
    failure = state.failure
    where = f" at {failure.step}" if failure and failure.step else ""
    how = f"{where} with {failure.code}: {failure.cause}" if failure else "."
    if state.status != status:
        yield f"Expected the status {status}, but it is {state.status}{how}"
    elif code is not None and (failure is None or failure.code != code):
        yield f"Expected the failure {code}, but the run {state.status}{how}"


def _steps(state: RunState, expected: dict[str, str]) -> Iterator[str]:
    for step, status in expected.items():
        if (actual := find_unit(state, step).status) != status:
            yield f"Expected {step} to end as {status}, but it is {actual}."


def _effects(state: RunState, expected: list[str]) -> Iterator[str]:
    wrote = dict.fromkeys(entry.unit.step.id for entry in state.entries.values() if not entry.unit.undo)
    if missing := [step for step in expected if step not in wrote]:
        yield f"Expected a write by {listing(missing)}, but there was none."
    if extra := [step for step in wrote if step not in set(expected)]:
        yield f"Expected no write by {listing(extra)}, but there was one."


def _undone(state: RunState, expected: list[str]) -> Iterator[str]:
    undos = state.undoing.undos.values() if state.undoing else ()
    actual = list(dict.fromkeys(each.owner.step.id for each in undos if each.outcome == "undone"))
    if actual != expected:
        wanted, got = (", then ".join(each) or "nothing" for each in (expected, actual))
        yield f"Expected it to undo {wanted}, but it undid {got}."


def _output(expected: Json, true: Json, shown: Json, path: Keys) -> Iterator[str]:
    if expected == HIDDEN or same(expected, true) or same(expected, shown):
        return
    where = path_text(path)
    if isinstance(expected, dict) and isinstance(true, dict) and isinstance(shown, dict):
        yield from (
            f"Expected {path_text((*path, key))}, but it is missing." for key in expected if key not in true
        )
        for key, value in shown.items():
            if key in expected:
                yield from _output(expected[key], true.get(key), value, (*path, key))
            else:
                yield f"Expected no {path_text((*path, key))}, but it is {value_text(value)}."
    elif isinstance(expected, list) and isinstance(shown, list) and len(expected) == len(shown):
        for index, value in enumerate(shown):
            yield from _output(expected[index], dig(true, (index,)), value, (*path, index))
    elif shown == HIDDEN:
        yield f"{where} is hidden, and is not what was expected."
    else:
        yield f"Expected {where} to be {value_text(expected)}, but it is {value_text(shown)}."
