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
ELSEWHERE = "This concerns a run outside your projects."

_ANY_RUN_ID = re.compile(rf"\b{RUN_ID_PATTERN}\b")
_CHILD_ID = re.compile(rf"\bchild run ({RUN_ID_PATTERN})\b")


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


@attrs.frozen
class Body:
    """Follows `rule`, but is for admins where `quotes(document)` says that it may hold a call's body.

    Those who may see values get `plain(document)` in its place.
    """

    quotes: Callable[[dict[str, Json]], object]
    rule: Rule
    plain: Callable[[dict[str, Json]], str] | None = None


@attrs.frozen
class About:
    """Follows `rule`, but tells of the run that the field `run` names, and is withheld along with it."""

    run: str
    rule: Rule


Rule: TypeAlias = "Plain | Guarded | Words | Passage | RunId | Body | About | Shape"
Shape: TypeAlias = dict[str, Rule]

OPEN, VALUE, ADMIN = Plain("viewer"), Plain("operator"), Plain("admin")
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
        self._visible: dict[str, bool | None] = {}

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
        if isinstance(rule, Body):
            return self._body(rule, report, value)
        if isinstance(rule, About):
            return None if self.is_foreign(report.get(rule.run)) else self._field(rule.rule, report, value)
        if isinstance(rule, Plain):
            return value if self._caller.holds(rule.role) else _withheld(value)
        if isinstance(rule, Words):
            return self._words(rule, report, value)
        if isinstance(rule, Passage):
            return self._passage(report, value) if self._values else []
        if isinstance(rule, Guarded):
            return value if self._values or rule.harmless(report) else _withheld(value)
        if isinstance(rule, RunId) and isinstance(value, list):
            return [each for each in value if not self.is_foreign(each)]
        if isinstance(rule, RunId):
            return None if self.is_foreign(value) else value
        return self.show(rule, value)

    def _body(self, rule: Body, report: dict[str, Json], value: Json) -> Json:
        if self._caller.holds("admin") or not rule.quotes(report):
            return self._field(rule.rule, report, value)
        return self._field(rule.rule, report, rule.plain(report)) if rule.plain else _withheld(value)

    def _words(self, rule: Words, report: dict[str, Json], value: Json) -> Json:
        if not self._values:
            return rule.plain(report) if rule.plain else _withheld(value)
        if isinstance(value, list):
            return [each for each in value if not self.names_foreign_run(each)]
        return ELSEWHERE if self.names_foreign_run(value) else value

    def _passage(self, report: dict[str, Json], lines: list[str]) -> list[str]:
        quotes_foreign_wait = any(map(self._belongs_elsewhere, report.get("waiting", ())))
        return [ELSEWHERE] if quotes_foreign_wait or any(map(self.names_foreign_run, lines)) else lines

    def names_foreign_run(self, text: str) -> bool:
        """A child that has been deleted counts, since its project can no longer be told."""
        return self._limited and (
            any(map(self.is_foreign, _ANY_RUN_ID.findall(text)))
            or not all(map(self._is_visible, _CHILD_ID.findall(text)))
        )

    def _belongs_elsewhere(self, report: Json) -> bool:
        return self._limited and isinstance(report, dict) and self.is_foreign(report.get("run"))

    def is_foreign(self, run: Json) -> bool:
        return self._limited and isinstance(run, str) and self._is_visible(run) is False

    def _is_visible(self, run: str) -> bool | None:
        """None if there is no such run."""
        if run not in self._visible:
            try:
                self._visible[run] = self._caller.sees(self._engine.get(run, whole=False).summary["project"])
            except whyflow.NotFound:
                self._visible[run] = None
        return self._visible[run]


def _withheld(value: Json) -> Json:
    return [] if isinstance(value, list) else None
