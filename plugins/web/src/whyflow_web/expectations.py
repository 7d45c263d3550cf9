"""Refuses an action whose run, workflow or account is no longer as its sender saw it."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import whyflow
from whyflow import Json, reports

if TYPE_CHECKING:
    from whyflow_web.visit import Visit

HEADER = "Whyflow-Expect"


def expecting(visit: Visit) -> contextlib.AbstractContextManager[None]:
    """A block whose changes are refused unless the request's header holds."""
    if (header := visit.request.headers.get(HEADER)) is None:
        return contextlib.nullcontext()
    return visit.engine.provided(lambda: _check(visit, header))


def _check(visit: Visit, header: str) -> None:
    """The header is a JSON object of fields of the report on what the path names."""
    expected = None
    with contextlib.suppress(ValueError, RecursionError):
        expected = whyflow.parse_json(header)
    report = _subject(visit)
    if not isinstance(expected, dict) or not expected.keys() <= report.keys():
        message = f"{HEADER} must be a JSON object with fields of what is acted on."
        raise whyflow.Refused(message, code="bad_request")
    if changes := [_change(name, report) for name, value in expected.items() if report[name] != value]:
        message = f"Nothing was done, because things have changed since you looked: {'; '.join(changes)}."
        raise whyflow.Refused(message, "Look again, and repeat it if you still mean it.", code="stale")


def _subject(visit: Visit) -> Json:
    """As the caller sees it, so that a refusal tells nothing that a read would withhold."""
    named = visit.request.path_params
    if "run" in named:
        with visit.watch(named["run"]) as watch:
            return visit.lens.show(reports.RunReport, watch.report(brief=True))
    if "project" in named:
        visit.caller.must_govern_accounts()
        found = visit.engine.accounts([named["project"]])
        return visit.lens.show(reports.AccountReport, found[0]) if found else {}
    return visit.lens.show(reports.WorkflowReport, visit.workflow(named["name"])) if "name" in named else {}


def _change(name: str, report: Json) -> str:
    value = report[name]
    if name in ("live", "live_version"):
        return f"v{value} is live now" if value else "no version is live"
    if name == "enabled":
        subject = "its triggers are" if "live" in report else "it is"
        return f"{subject} {'enabled' if value else 'disabled'} now"
    if name == "at":
        return f"{report['by']} has changed it"
    if name in ("status", "ended_at"):
        return f"its status is now {report['status']}"
    if name == "retries" and value:
        return f"it has been retried as {value[-1]}"
    return f"{name} is now {whyflow.json_text(value)[:200]}"
