"""The words that plugins give an event, which are stored so that its run stays explained without them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs

from whyflow import explain, structs
from whyflow.contracts.nodes import Explanation
from whyflow.expressions import Condition
from whyflow.failures import FailureRecord
from whyflow.journal.events import Event
from whyflow.journal.units import Unit
from whyflow.registry import Registry
from whyflow.runtime.runs.errands import Errand

_WORDING_SECONDS = 5.0


@structs.frozen
class Words:
    """What the explainers said of a failure, and of each part of a condition."""

    failure: Explanation | None = None
    parts: list[str] | None = None


NO_WORDS = Words()


def _subjects(event: Event) -> tuple[FailureRecord | None, Condition | None]:
    failure, condition = getattr(event, "failure", None), getattr(event, "condition", None)
    return None if failure is None or failure.title else failure, condition


def needs_asking(registry: Registry, event: Event) -> bool:
    failure = getattr(event, "failure", None)
    if failure is not None and not failure.title and registry.implements("whyflow_explain_failure"):
        return True
    return getattr(event, "condition", None) is not None and registry.implements("whyflow_explain_condition")


def ask(registry: Registry, failure: FailureRecord | None, condition: Condition | None = None) -> Words:
    """Without the lock."""
    return Words(
        registry.first("whyflow_explain_failure", failure=failure) if failure else None,
        registry.first("whyflow_explain_condition", condition=condition) if condition else None,
    )


def worded(event: Event, registry: Registry, words: Words = NO_WORDS) -> Event:
    """The event with the plugins' words, and core's own where they gave none."""
    changes: dict[str, Any] = {}
    failure, condition = _subjects(event)
    if failure is not None:
        changes["failure"] = worded_failure(failure, registry, words)
    if condition is not None and words.parts is not None and len(words.parts) == len(condition.parts):
        pairs = zip(condition.parts, words.parts, strict=True)
        parts = tuple(attrs.evolve(part, text=str(text)) for part, text in pairs)
        changes["condition"] = attrs.evolve(condition, parts=parts)
    return attrs.evolve(event, **changes) if changes else event


def worded_failure(failure: FailureRecord, registry: Registry, words: Words) -> FailureRecord:
    if said := words.failure:
        cause, fix = said.cause or failure.cause, said.fix or failure.fix
        gist = failure.gist if cause == failure.cause else ""
        failure = attrs.evolve(failure, title=said.title, cause=cause, fix=fix, gist=gist)
    return explain.explain_failure(attrs.evolve(failure, trait=registry.traits.get(failure.code)))


class Wording(Errand):
    """The asking of explainers about an event. `then` gets no words if they take too long."""

    def __init__(
        self, registry: Registry, unit: Unit | None, event: Event, then: Callable[[Wording], None]
    ) -> None:
        super().__init__(unit)
        self.words = NO_WORDS
        self._registry = registry
        self._subjects = _subjects(event)
        self._then = then

    def is_about(self, event: Event) -> bool:
        return self._subjects == _subjects(event)

    def run(self) -> None:
        self.words = ask(self._registry, *self._subjects)

    def is_moot(self, now: float) -> bool:
        return now > self.began + _WORDING_SECONDS

    def finish(self) -> None:
        self._then(self)
