"""The calls that start, decide, stop and repair runs. The workers carry each out, and the command follows."""

from __future__ import annotations

from typing import Literal, TypeAlias

import whyflow
from whyflow import Json, Run, reports
from whyflow_web.cli_calls.asking import Asking, File, Files, Item
from whyflow_web.cli_calls.dispatch import acts, reads, starts

Resolution: TypeAlias = Literal["done", "resend", "fail", "keep"]


@starts
def run(
    visit: Asking,
    workflow: str | File,
    inputs: dict[str, Json],
    files: Files,
    test: bool,
    key: str | None,
    on_behalf_of: str | None,
) -> Run:
    if isinstance(workflow, str):
        target: whyflow.Workflow | str = visit.start(*visit.numbered(workflow), "test" if test else "live")
    else:
        target = visit.in_place(workflow)
    with visit.with_files(inputs, files) as (given, uploads):
        started = visit.engine.run(
            target, given, test=test, key=key, on_behalf_of=on_behalf_of, detach=True, uploads=uploads
        )
    if not visit.caller.sees(started.summary["project"]):
        raise whyflow.Refused("That key is taken.")
    return started


@acts
def resume(visit: Asking, run: str) -> Run:
    return visit.engine.resume(visit.find(run, "resume"), detach=True)


@acts
def cancel(visit: Asking, run: str, stopped: bool) -> Run:
    return visit.engine.cancel(visit.find(run, "cancel"), stopped=stopped, detach=True)


@acts
def kill(visit: Asking, run: str, step: str | None) -> Run:
    return visit.engine.kill(visit.find(run, "kill"), step, detach=True)


# Deciding


@acts
def approve(
    visit: Asking,
    run: str,
    request: str | None,
    step: str | None = None,
    item: Item = None,
    comment: str | None = None,
) -> Run:
    run, request = _to_decide(visit, run, request, step, item)
    return visit.engine.approve(run, step, item=item, request=request, comment=comment, detach=True)


@acts
def reject(
    visit: Asking,
    run: str,
    request: str | None,
    step: str | None = None,
    item: Item = None,
    comment: str | None = None,
) -> Run:
    run, request = _to_decide(visit, run, request, step, item)
    return visit.engine.reject(run, step, item=item, request=request, comment=comment, detach=True)


@acts
def answer(
    visit: Asking, run: str, value: Json, request: str | None, step: str | None = None, item: Item = None
) -> Run:
    run, request = _to_decide(visit, run, request, step, item)
    return visit.engine.answer(run, step, value=value, item=item, request=request, detach=True)


def _to_decide(
    visit: Asking, run: str, request: str | None, step: str | None, item: Item
) -> tuple[str, str | None]:
    """An approver gives a whole id, since it may not look runs up."""
    run = visit.find(run) if visit.caller.holds("viewer") else run
    return run, visit.verdict(run, request, step, item)


@reads
def check_resolve(
    visit: Asking,
    run: str,
    step: str | None,
    choice: Resolution,
    item: Item,
    entry: str | None,
    doubt: str | None,
) -> reports.EffectReport | None:
    run = _to_resolve(visit, run, choice, doubt or entry)
    return visit.engine.check_resolve(run, step, choice=choice, item=item, entry=entry, doubt=doubt)


@acts
def resolve(
    visit: Asking,
    run: str,
    choice: Resolution,
    output: Json,
    doubt: str | None,
    step: str | None = None,
    item: Item = None,
    entry: str | None = None,
) -> Run:
    run = _to_resolve(visit, run, choice, doubt or entry)
    return visit.engine.resolve(
        run, step, choice=choice, output=output, item=item, entry=entry, doubt=doubt, detach=True
    )


def _to_resolve(visit: Asking, run: str, choice: Resolution, named: str | None) -> str:
    visit.decision(run := visit.find(run), named)
    if choice == "keep":
        visit.whole_tree(run, "decide")
    return run


@acts
def forget(visit: Asking, key: str) -> reports.KeyReport:
    visit.caller.must_be_allowed("forget")
    if visit.lens.show(reports.KeyReport, visit.engine.effect_with_key(key)) is None:
        hint = "Keys are matched exactly, as they were rendered."
        raise whyflow.NotFound("No write has that business key.", hint)
    return visit.engine.forget(key)


@acts
def emit(visit: Asking, key: str, data: Json, project: str | None) -> reports.EmitReport:
    return visit.engine.emit(key, data, project=visit.event_project(project))


# Repairing


@reads
def retry_plan(
    visit: Asking, run: str, from_step: str | None, version: str | None, outputs: dict[str, Json]
) -> reports.PlanReport:
    run = visit.find(run)
    return visit.engine.retry_plan(run, from_step, _version(visit, run, version), outputs=outputs)


@starts
def retry(
    visit: Asking,
    run: str,
    from_step: str | None,
    version: str | None,
    outputs: dict[str, Json],
    consent: str | None,
) -> Run:
    allowed = _version(visit, run := visit.find(run), version)
    return visit.engine.retry(run, from_step, allowed, outputs=outputs, consent=consent, detach=True)


@reads
def undo_plan(visit: Asking, run: str, pending: bool, done: list[str], leave: list[str]) -> reports.UndoPlan:
    visit.undoing(run := visit.find(run))
    return visit.engine.undo_plan(run, pending=pending, done=done, leave=leave)


@acts
def undo(
    visit: Asking, run: str, pending: bool, done: list[str], leave: list[str], consent: str | None
) -> Run:
    visit.undoing(run := visit.find(run))
    return visit.engine.undo(run, pending=pending, done=done, leave=leave, consent=consent, detach=True)


@reads
def rerun_plan(
    visit: Asking, run: str, inputs: dict[str, Json], files: Files, test: bool | None, version: str | None
) -> reports.PlanReport:
    allowed = _version(visit, run := visit.find(run), version, test)
    with visit.with_files(inputs, files) as (given, _):
        return visit.engine.rerun_plan(run, given, test, allowed)


@starts
def rerun(
    visit: Asking,
    run: str,
    inputs: dict[str, Json],
    files: Files,
    test: bool | None,
    version: str | None,
    consent: str | None,
) -> Run:
    allowed = _version(visit, run := visit.find(run), version, test)
    with visit.with_files(inputs, files) as (given, uploads):
        return visit.engine.rerun(run, given, test, allowed, consent=consent, detach=True, uploads=uploads)


@reads
def workflow_of(visit: Asking, run: str, version: str | None) -> dict[str, Json]:
    allowed = _version(visit, run := visit.find(run), version, test=True)
    return visit.outline(visit.engine.workflow_of(run, allowed))


@reads
def retry_cause_plan(
    visit: Asking, cause: str, from_step: str | None, version: str | None
) -> reports.CausePlan:
    return visit.engine.retry_cause_plan(cause, from_step, _version_for_cause(visit, cause, version))


@acts
def retry_cause(
    visit: Asking,
    cause: str,
    from_step: str | None,
    version: str | None,
    consent: str | None,
    trial: str | None,
) -> reports.CauseOutcome:
    allowed, trial = _version_for_cause(visit, cause, version), trial and visit.find(trial)
    return visit.engine.retry_cause(
        cause, from_step, allowed, consent=consent, trial=trial, detach=True, follow=False
    )


def _version(visit: Asking, run: str, typed: str | None, test: bool | None = None) -> int | str | None:
    digits = (typed or "").removeprefix("v")
    version = int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else typed
    return visit.repeat(run, version, None if test is None else "test" if test else "live")


def _version_for_cause(visit: Asking, cause: str, typed: str | None) -> int | str | None:
    """The caller must be allowed to retry each of the runs."""
    groups = visit.engine.runs_by_cause(projects=visit.caller.projects)
    runs = [run for each in groups if each["id"] == cause for run in each["runs"]]
    if not runs:
        hint = "`whyflow runs --by-cause` lists them."
        raise whyflow.NotFound(f"No failed run is left with the cause {cause}.", hint)
    return [_version(visit, run, typed) for run in runs][-1]


@reads
def backfill_plan(
    visit: Asking, name: str, first: str, last: str, parallel: int, newest_first: bool, again: bool
) -> reports.BackfillPlan:
    return visit.engine.backfill_plan(
        visit.backfill(name), first, last, parallel=parallel, newest_first=newest_first, again=again
    )


@acts
def backfill(
    visit: Asking,
    name: str,
    first: str,
    last: str,
    parallel: int,
    newest_first: bool,
    again: bool,
    consent: str | None,
) -> reports.BackfillReport:
    return visit.engine.backfill(
        visit.backfill(name),
        first,
        last,
        parallel=parallel,
        newest_first=newest_first,
        again=again,
        consent=consent,
        detach=True,
    )
