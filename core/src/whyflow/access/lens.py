"""The view of reports that one caller gets."""

from __future__ import annotations

import functools
from typing import Any, get_args, get_origin, is_typeddict

from whyflow import reports
from whyflow.access.callers import Caller
from whyflow.actions import next_steps
from whyflow.engine import Engine
from whyflow.failures import NotFound, Refused
from whyflow.reports.rules import ReportField, Rule, fields_of
from whyflow.values import Json

ELSEWHERE = "This is withheld, since it may concern a run outside your projects."

# What an approver, who is below every field's role, sees of a request that `Access` has found to be its own.
_FOR_APPROVERS = {
    "PendingReport": {
        "kind", "run", "workflow", "step", "item", "item_path", "needs_person", "since", "request", "title",
        "details", "schema", "approvers", "quorum", "votes", "expires_at", "actions",
    },
    "Summary": {"id"},
}  # fmt: skip


class Lens:
    """Cuts reports down by the rules on their fields. It remembers runs, so it serves one request."""

    def __init__(self, engine: Engine, caller: Caller) -> None:
        self._engine = engine
        self._caller = caller
        self._limited = caller.projects is not None
        self._summaries: dict[str, reports.Summary | None] = {}

    def show(self, kind: Any, report: Json) -> Json:
        """A report of the type `kind`, or a list of them. What is withheld is null, or an empty list.

        A report that belongs outside the caller's projects is null too, and is left out of a list.
        """
        if report is None or (self._caller.role == "admin" and not self._limited):
            return report
        kind, by_name = _report_type(kind)
        if kind is None:
            return report
        if isinstance(report, list):
            return [shown for each in report if (shown := self.show(kind, each)) is not None]
        if by_name:
            return {name: self.show(kind, each) for name, each in report.items()}
        fields = fields_of(kind)
        if not self._caller.holds("viewer"):
            seen = {name for name, field in fields.items() if self._caller.holds(field.rule.role)}
            seen.update(_FOR_APPROVERS.get(kind.__name__, ()))
            return {name: value if name in seen else _withheld(value) for name, value in report.items()}
        if self._limited and not all(self._belongs(fields.get(name), each) for name, each in report.items()):
            return None
        return {name: self._field(fields.get(name), report, value) for name, value in report.items()}

    def refusal(self, refused: Refused) -> Refused:
        """The same, or only its code if it tells of a run that the caller may not know of."""
        if self._may_tell_of(refused.concerns) and not any(map(self.is_foreign, refused.actions)):
            return refused
        return Refused(ELSEWHERE, code=refused.code)

    def is_foreign(self, named: Json) -> bool:
        """For a run's id, a job, or a report with a `run`. A deleted run's bare id gives nothing away."""
        run = named.get("run") if isinstance(named, dict) else named
        summary = self._summary(run.partition("/")[0]) if self._limited and run else None
        return summary is not None and not self._caller.sees(summary["project"])

    def _belongs(self, field: ReportField | None, value: Json) -> bool:
        names = field.rule.names if field else None
        if names == "project":
            return self._caller.sees(value)
        return names != "owner" or self._visible(value) is not None

    def _field(self, field: ReportField | None, report: dict[str, Json], value: Json) -> Json:
        if field is None or value is None:
            return _withheld(value)
        rule = field.rule
        if not (self._caller.holds(rule.role) or (rule.harmless and rule.harmless(report))):
            return rule.plain(report) if rule.plain else _withheld(value)
        if rule.body and not self._caller.holds("admin") and rule.body(report):
            value = rule.without_body(report) if rule.without_body else _withheld(value)
        return self.show(field.type, self._in_projects(field, report, value) if self._limited else value)

    def _in_projects(self, field: ReportField, report: dict[str, Json], value: Json) -> Json:
        rule = field.rule
        if not value and not isinstance(value, int):
            return value
        if rule.about == ("actions",) and isinstance(value, list):
            return next_steps(self.show(reports.Action, report["actions"]))["commands"]
        for name in rule.about:
            if self._is_hidden(name, report.get(name)):
                if "concerns" not in rule.about or _report_type(field.type)[0]:
                    return _withheld(value)
                return [ELSEWHERE] if isinstance(value, list) else ELSEWHERE
        if rule.names == "run" and isinstance(value, list):
            return [each for each in value if not self.is_foreign(each)]
        return None if rule.names == "run" and self.is_foreign(value) else value

    def _is_hidden(self, name: str, named: Json) -> bool:
        if name == "concerns":
            return not self._may_tell_of(named)
        return any(map(self.is_foreign, named if isinstance(named, list) else [named]))

    def _may_tell_of(self, runs: Json) -> bool:
        """Words on a run may quote its failure, which may quote another's, so the whole chain counts."""
        if runs is None:
            return not self._limited
        chain = list(runs) if self._limited else []
        seen = set(chain)
        for run in chain:
            if (summary := self._visible(run)) is None or summary["concerns"] is None:
                return False
            chain += (each for each in summary["concerns"] if each not in seen)
            seen.update(summary["concerns"])
        return True

    def _visible(self, run: str) -> reports.Summary | None:
        """A run that has been deleted isn't, since its project can no longer be told."""
        summary = self._summary(run)
        return summary if summary and self._caller.sees(summary["project"]) else None

    def _summary(self, run: str) -> reports.Summary | None:
        if run not in self._summaries:
            try:
                self._summaries[run] = self._engine.get(run, whole=False).summary
            except NotFound:
                self._summaries[run] = None
        return self._summaries[run]


@functools.cache
def _report_type(hint: Any) -> tuple[Any, bool]:
    """The type of the reports that a field holds, if any, and whether they are the values of a dict."""
    if is_typeddict(hint):
        return hint, False
    inner = (_report_type(each) for each in get_args(hint) if not isinstance(each, Rule))
    kind, by_name = next((each for each in inner if each[0]), (None, False))
    return kind, by_name or get_origin(hint) is dict


def _withheld(value: Json) -> Json:
    return [] if isinstance(value, list) else None
