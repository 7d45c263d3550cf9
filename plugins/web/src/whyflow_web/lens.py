"""Cuts a report down to what one caller may see."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TypeAlias

import attrs

import whyflow
from whyflow import Json
from whyflow_web.callers import Caller, Role

RUN_ID_PATTERN = "[0-9a-hjkmnp-tv-z]{10}"

_ANY_RUN_ID = re.compile(rf"\b{RUN_ID_PATTERN}\b")
_ELSEWHERE = "This concerns a run outside your projects."


@attrs.frozen
class Plain:
    """Given as it is, from this role up."""

    role: Role


@attrs.frozen
class Guarded:
    """A value, except where `harmless(document)` says that everyone may see it."""

    harmless: Callable[[dict[str, Json]], bool]


@attrs.frozen
class Words:
    """Sentences, which may quote values and name other runs. `plain(document)` says it without either."""

    plain: Callable[[dict[str, Json]], str | None] | None = None


@attrs.frozen
class Passage:
    """A list of sentences that lean on each other, so that one may tell of a run that another names."""


@attrs.frozen
class RunId:
    """The id of a run that may lie in another project, or a list of such."""


Rule: TypeAlias = "Plain | Guarded | Words | Passage | RunId | Shape"
Shape: TypeAlias = dict[str, Rule]

OPEN, VALUE = Plain("viewer"), Plain("operator")
WORDS, PASSAGE, RUN_ID = Words(), Passage(), RunId()
_UNLISTED = Plain("admin")


def fields(*groups: dict[str, Rule]) -> Shape:
    """A shape from rules by their fields' names, which are set apart by spaces."""
    return {name: rule for group in groups for names, rule in group.items() for name in names.split()}


class Lens:
    """For one request. A field that is withheld stays in place as null, or as an empty list."""

    def __init__(self, engine: whyflow.Engine, caller: Caller) -> None:
        self._engine = engine
        self._limited = caller.projects is not None
        self._caller = caller
        self._values = caller.holds("operator")
        self._foreign: dict[str, bool] = {}

    def show(self, shape: Shape, report: Json) -> Json:
        """A report, or a list of them. Those whose `run` is outside the caller's projects are left out."""
        if self._caller.role == "admin" and not self._limited:
            return report
        if isinstance(report, list):
            return [self.show(shape, each) for each in report if not self._belongs_elsewhere(each)]
        if not isinstance(report, dict) or self._belongs_elsewhere(report):
            return None
        return {
            name: self._field(shape.get(name, _UNLISTED), report, value) for name, value in report.items()
        }

    def _field(self, rule: Rule, report: dict[str, Json], value: Json) -> Json:
        if value is None or (rule is _UNLISTED and isinstance(value, str) and self.names_foreign_run(value)):
            return None
        if isinstance(rule, Plain):
            return value if self._caller.holds(rule.role) else _withheld(value)
        if isinstance(rule, Words):
            return self._words(rule, report, value)
        if isinstance(rule, Passage):
            return self._passage(report, value) if self._values else []
        if isinstance(rule, Guarded):
            return value if self._values or rule.harmless(report) else _withheld(value)
        if isinstance(rule, RunId) and isinstance(value, list):
            return [each for each in value if not self._is_foreign(each)]
        if isinstance(rule, RunId):
            return None if self._is_foreign(value) else value
        return self.show(rule, value)

    def _words(self, rule: Words, report: dict[str, Json], value: Json) -> Json:
        if not self._values:
            return rule.plain(report) if rule.plain else _withheld(value)
        if isinstance(value, list):
            return [each for each in value if not self.names_foreign_run(each)]
        return _ELSEWHERE if self.names_foreign_run(value) else value

    def _passage(self, report: dict[str, Json], lines: list[str]) -> list[str]:
        quotes_foreign_wait = any(map(self._belongs_elsewhere, report.get("waiting", ())))
        return [_ELSEWHERE] if quotes_foreign_wait or any(map(self.names_foreign_run, lines)) else lines

    def names_foreign_run(self, text: str) -> bool:
        return self._limited and any(map(self._is_foreign, _ANY_RUN_ID.findall(text)))

    def _belongs_elsewhere(self, report: Json) -> bool:
        return self._limited and isinstance(report, dict) and self._is_foreign(report.get("run"))

    def _is_foreign(self, run: Json) -> bool:
        if not self._limited or not isinstance(run, str):
            return False
        if run not in self._foreign:
            try:
                project = self._engine.get(run, whole=False).summary["project"]
                self._foreign[run] = not self._caller.sees(project)
            except whyflow.NotFound:
                self._foreign[run] = False
        return self._foreign[run]


def _withheld(value: Json) -> Json:
    return [] if isinstance(value, list) else None
