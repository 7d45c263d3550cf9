"""The scope: what an expression can read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Protocol

import attrs

from whyflow import structs
from whyflow.numbers import Number
from whyflow.values import Json

ROOTS = ("inputs", "steps", "item", "index", "output", "previous", "event", "run", "secrets", "vars")
STEP_KEYS = ("output", "status", "failure", "failed_items", "artifacts")
# What the steps within a group read of it.
GROUP_KEYS = ("item", "index", "previous")
# What only a step that succeeded has.
RESULT_KEYS = ("output", "artifacts")
CALLBACK = "run.callbacks."
MAX_SIZE = 16 << 20


class StepView(Protocol):
    """A step as `steps.ID` sees it. `output` and `artifacts` are read only when `status` is "succeeded"."""

    @property
    def status(self) -> str: ...

    @property
    def output(self) -> Json: ...

    @property
    def artifacts(self) -> Json: ...

    @property
    def failure_value(self) -> Json:
        """Read as `steps.ID.failure`."""

    @property
    def failed_items(self) -> Json: ...

    @property
    def unmocked(self) -> bool:
        """Whether a test run gave the step null for want of a mock."""

    @property
    def undecodable(self) -> bool:
        """Whether its output holds an `Undecodable`."""


def _no_step(_id: str) -> StepView | None:
    return None


def _no_group(_id: str) -> Mapping[str, Json]:
    return {}


@structs.define(eq=False)
class Scope:
    """The roots of an evaluation. Only what is read is looked up.

    roots: whichever of `inputs`, `run`, `item`, `index`, `output`, `previous` and `event` exist here.
        One that is an `Unavailable` came from a step without output.
    secret: gives a secret or raises Failure. None where secrets can't be read.
        It gives callback addresses too, whose names begin with `CALLBACK`.
    lenient: the output of a step that didn't succeed reads as null.
    shown: a twin that holds what people may see, with HIDDEN for masked parts. None if nothing is masked.
    max_size: the most characters that a computed value may take.
    stand_in: in a template, gives the text for an expression that reads a step without output, or None.
    spell: in a key, writes each number that becomes text.
    group: gives those of `GROUP_KEYS` that a group around this place has.
    """

    roots: Mapping[str, Json] = attrs.Factory(dict)
    step: Callable[[str], StepView | None] = _no_step
    secret: Callable[[str], str] | None = None
    lenient: bool = False
    shown: Scope | None = None
    max_size: int = MAX_SIZE
    stand_in: Callable[[str], str | None] | None = None
    spell: Callable[[Number], str] | None = None
    group: Callable[[str], Mapping[str, Json]] = _no_group


class Unavailable(Exception):
    """The error for an unguarded read of the output of a step that didn't succeed."""

    def __init__(self, step: str) -> None:
        super().__init__(f"{step} did not succeed, so it has no output.")
        self.step = step
