"""The calls that read runs."""

from __future__ import annotations

from typing import TypedDict

from fastapi import Response
from fastapi.responses import StreamingResponse

import whyflow
from whyflow import Json, Run, reports
from whyflow.access import Open
from whyflow_web.cli_calls.asking import Asking, Count, Item
from whyflow_web.cli_calls.dispatch import reads
from whyflow_web.routes.bodies import Index
from whyflow_web.routes.results import Me


class NewLogs(TypedDict):
    logs: Open[list[reports.LogReport]]
    ended: Open[bool]


@reads
def me(visit: Asking) -> Me:
    caller = visit.caller
    projects = None if caller.projects is None else list(caller.projects)
    return {"name": caller.name, "role": caller.role, "projects": projects}


@reads
def get(visit: Asking, run: str, whole: bool = True) -> Run:
    return visit.engine.get(visit.find(run), whole=whole)


@reads
def glance(visit: Asking, run: str) -> Run:
    return visit.engine.glance(visit.find(run))


@reads
def progress(visit: Asking, run: str) -> reports.ProgressReport:
    with visit.watch(run) as watch:
        return watch.progress()


@reads
def new_timeline(visit: Asking, run: str, start: Index) -> list[reports.EventReport]:
    with visit.watch(run) as watch:
        return watch.timeline(start)


@reads
def new_logs(visit: Asking, run: str, step: str | None, item: Item, start: Index) -> NewLogs:
    with visit.watch(visit.find(run, "read_logs")) as watch:
        # In this order, since reading the logs may read the run further.
        return {"ended": watch.ended, "logs": watch.logs(step, item, start)}


@reads
def runs(
    visit: Asking,
    statuses: list[str],
    limit: Count,
    whole: bool,
    workflow: str | None = None,
    mode: str | None = None,
    since: float | None = None,
    before: str | None = None,
    with_inputs: dict[str, Json] | None = None,
    key: str | None = None,
) -> list[reports.Summary]:
    if with_inputs or key is not None:
        visit.caller.must_be_allowed("filter_by_value")
    return visit.engine.runs(
        with_inputs=with_inputs,
        key=key,
        workflow=visit.named(workflow),
        statuses=statuses,
        mode=mode,
        since=since,
        before=before and visit.find(before),
        projects=visit.caller.projects,
        limit=limit,
        whole=whole,
    )


@reads
def runs_by_cause(visit: Asking, workflow: str | None, since: float | None) -> list[reports.FailureGroup]:
    projects = visit.caller.projects
    return visit.engine.runs_by_cause(workflow=visit.named(workflow), since=since, projects=projects)


@reads
def pending(visit: Asking) -> list[reports.PendingReport]:
    return visit.pending()


@reads
def report(visit: Asking, run: str, reveal: bool = False) -> reports.RunReport:
    return visit.engine.report(_to_read(visit, run, reveal), reveal=reveal)


@reads
def step_report(visit: Asking, run: str, step: str, item: Item, reveal: bool) -> reports.StepReport:
    return visit.engine.step_report(_to_read(visit, run, reveal), step, item, reveal=reveal)


@reads
def why(visit: Asking, run: str, step: str | None = None, item: Item = None) -> reports.WhyReport:
    return visit.engine.why(visit.find(run), step, item)


@reads
def source(visit: Asking, run: str, step: str, path: str, item: Item) -> reports.SourceReport:
    run = visit.find(run, "read_source")
    return visit.engine.source(run, step, path, item, projects=visit.caller.projects)


@reads
def timeline(visit: Asking, run: str) -> list[reports.EventReport]:
    return visit.engine.timeline(visit.find(run))


@reads
def logs(visit: Asking, run: str, step: str | None, item: Item) -> list[reports.LogReport]:
    return visit.engine.logs(visit.find(run, "read_logs"), step, item)


@reads
def artifacts(
    visit: Asking, run: str, step: str | None, item: Item, reveal: bool
) -> list[reports.ArtifactReport]:
    return visit.engine.artifacts(_to_read(visit, run, reveal, "read_artifacts"), step, item, reveal=reveal)


@reads
def open_artifact(visit: Asking, run: str, step: str, name: str, item: Item, reveal: bool) -> dict[str, Json]:
    run = _to_read(visit, run, reveal, "read_artifacts")
    found = visit.engine.open_artifact(run, step, name, item, reveal=reveal)
    return {"run": run, "name": found.name, "size": found.size, "type": found.type, "hash": found.hash}


@reads
def artifact_bytes(visit: Asking, run: str, step: str, name: str, item: Item, reveal: bool) -> Response:
    run = _to_read(visit, run, reveal, "read_artifacts")
    found = visit.engine.open_artifact(run, step, name, item, reveal=reveal)
    return StreamingResponse(found.chunks(), media_type="application/octet-stream")


@reads
def effects(visit: Asking, run: str) -> list[reports.EffectReport]:
    return visit.engine.effects(visit.find(run))


@reads
def effect_with_key(visit: Asking, key: str) -> Json:
    """The fields of the key and those of its ledger entry, each cut down by its own type."""
    visit.caller.must_be_allowed("read_key")
    found, show = visit.engine.effect_with_key(key), visit.lens.show
    if found is None or (outline := show(reports.KeyReport, found)) is None:
        return None
    if "sends" not in found:
        return outline
    entry = show(reports.EffectReport, found)
    return outline | {name: each for name, each in entry.items() if each is not None}


@reads
def calls(
    visit: Asking, run: str | None, tool: str | None, failed: bool, limit: Count | None
) -> list[reports.CallReport]:
    run = run and visit.find(run)
    return visit.engine.calls(run, tool=tool, failed=failed, projects=visit.caller.projects, limit=limit)


@reads
def call(visit: Asking, id: str, reveal: bool) -> reports.CallReport:
    run, _, number = id.rpartition("-")
    if not (run and number.isdigit()):
        raise whyflow.NotFound.advising(f"There is no call {id}.", "`{}` lists them.", {"kind": "calls"})
    return visit.engine.call(f"{_to_read(visit, run, reveal)}-{number}", reveal=reveal)


@reads
def conversation(visit: Asking, run: str, step: str, item: Item, reveal: bool) -> reports.ConversationReport:
    run = _to_read(visit, run, reveal, "read_conversation")
    return visit.engine.conversation(run, step, item, reveal=reveal)


@reads
def evaluate(visit: Asking, run: str, expression: str, step: str | None, item: Item) -> reports.Evaluation:
    return visit.engine.evaluate(visit.find(run, "evaluate"), expression, step, item)


@reads
def compare(visit: Asking, a: str, b: str | None) -> reports.ComparisonReport:
    comparison = visit.engine.compare(visit.find(a), b and visit.find(b))
    if visit.lens.is_foreign(comparison["runs"][1]):
        raise whyflow.NotFound(f"There is no run before {a} to compare it with.")
    return comparison


def _to_read(visit: Asking, run: str, reveal: bool, deed: str = "read") -> str:
    return visit.find(run, "reveal" if reveal else deed)
