"""Making a new run: its row, and the first batch of its journal."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from weakref import WeakKeyDictionary

import attrs

from whyflow import structs
from whyflow.contracts.accounts import Account
from whyflow.contracts.store import BACKFILL, Driver, NewRun, Progress, Put, RunQuery, RunRow
from whyflow.explain.briefs import read_summary
from whyflow.expressions import Expression, ExpressionError, expressions_in, parse_bare
from whyflow.failures import Failure, Refused
from whyflow.journal import events as ev
from whyflow.journal.artifact_values import file_inputs
from whyflow.journal.scope import View
from whyflow.loading.input_files import as_paths
from whyflow.runtime import accounts
from whyflow.runtime.artifacts import loans
from whyflow.runtime.artifacts.library import Owner, local_file
from whyflow.runtime.attempts.resources import load_secrets
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.records import AccountRecord
from whyflow.runtime.redaction.event_split import Split, is_clear, split
from whyflow.runtime.redaction.inputs import input_rules
from whyflow.runtime.redaction.run_tree import RunTree
from whyflow.runtime.runs import job_members, replay
from whyflow.runtime.runs.writer import as_new_run
from whyflow.runtime.workers.fitting import needs_of, tied
from whyflow.times import time_text
from whyflow.values import HIDDEN, Json
from whyflow.workflow.definition import Workflow

if TYPE_CHECKING:
    from whyflow.runtime.artifacts.uploads import Uploads

_reads_last_success: WeakKeyDictionary[Workflow, bool] = WeakKeyDictionary()


@structs.define(kw_only=True)
class RunSpec:
    """What a new run is to be. `inputs` have been checked; `shown_inputs` hides what is hidden in them.

    origin_state: the run that `origin` names. parent_state: the run that `parent` names.
    carried: the events that a retry brings along. puts: records to commit with it.
    on_behalf_of: by default that of its parent or origin.
    job: only for a child; a retry or rerun has its origin's.
    uploads, lenders: besides its parent and origin, whose artifacts it may take with its inputs.
    """

    workflow: Workflow
    version: int
    inputs: dict[str, Json]
    shown_inputs: Json = None
    defaulted: tuple[str, ...] | None = None
    mode: Literal["live", "test"] = "live"
    trigger: Json = attrs.Factory(lambda: {"kind": "manual"})
    driver: Driver = "command"
    by: str | None = None
    on_behalf_of: str | None = None
    event: Json = None
    event_cut: bool = False
    key: str | None = None
    case: str | None = None
    scheduled_for: float | None = None
    date: str | None = None
    origin: ev.Origin | None = None
    origin_state: ev.RunCreated | None = None
    parent: ev.Parent | None = None
    parent_state: ev.RunCreated | None = None
    job: str | None = None
    carried: Sequence[ev.Event] = ()
    puts: Sequence[Put] = ()
    uploads: Uploads | None = None
    lenders: Sequence[str] = ()
    id: str = attrs.Factory(new_id)


@structs.define
class PendingRun:
    """A run that is built and not yet stored: commit `new_run` together with `puts`."""

    row: RunRow
    puts: list[Put]
    view: View
    splits: list[Split]
    run_tree: RunTree

    def new_run(self, host: Host) -> NewRun:
        """Only this gives the row its summary, which a run that moves before it is stored has no use for."""
        return as_new_run(host, self.row, self.view, self.splits)


def defaulted(checked: Iterable[str], given: Container[str]) -> tuple[str, ...]:
    """The names of the inputs that took their defaults."""
    return tuple(name for name in checked if name not in given)


def build_run(host: Host, spec: RunSpec, *, at_once: bool = False) -> PendingRun:
    """One that is driven `at_once` is stored as started, unless it queues. That spares an update."""
    if account := _account(host, spec):
        # A child that comes just as its own account is disabled is held along with its parent.
        is_kin = spec.parent_state is not None and spec.parent_state.project == account.project
        as_judged = attrs.evolve(account, enabled=True) if is_kin else account
        accounts.check_start(as_judged, spec.workflow, host.registry.node_types)
    host.registry.load_for(spec.workflow)
    spec = with_files_stored(host, spec) if spec.workflow.inputs else spec
    workflow, above = spec.workflow, spec.parent_state
    run_tree = host.run_trees.of(above.tree if above else spec.id)
    puts = list(spec.puts)
    if spec.origin_state is not None and above is None:
        puts += run_tree.inherit(spec.origin_state.tree)
    if above is None:
        # A child is built under its parent's lock, so its secrets have been loaded before.
        load_secrets(host, run_tree, workflow, spec.inputs)
    if spec.inputs or spec.carried:
        puts += _loans(host, spec)
    created = _created(host, spec, run_tree)
    if workflow.concurrency_key is not None and spec.mode == "live":
        from whyflow.runtime.runs.queues import keyed

        created = keyed(host, workflow, created, run_tree)
    if created.job is not None or created.origin is not None:
        puts += job_members.joining(created)
    start = [ev.RunStarted(created.at)] if at_once and not (created.queued or created.failure) else []
    splits = [_split(event, workflow, run_tree) for event in (created, *spec.carried, *start)]
    view = replay.view_of(host, workflow, splits)
    needs = needs_of(workflow, created.runs_on)
    if spec.origin is not None and spec.carried:
        from whyflow.runtime.workspaces.holds import inherited

        holds, machine = inherited(host, spec.origin.run, spec.id, spec.carried)
        puts, needs = puts + holds, tied(needs, machine)
    row = RunRow(
        spec.id,
        workflow.name,
        spec.version,
        spec.mode,
        spec.trigger["kind"],
        run_tree.tree,
        spec.driver,
        created.at,
        Progress(view.state.status, ""),
        project=created.project,
        parent=spec.parent.run if spec.parent else None,
        key=spec.key,
        concurrency=workflow.concurrency if created.queued else None,
        queue=created.queue,
        needs=needs,
    )
    return PendingRun(row, puts + run_tree.news(), view, splits, run_tree)


def with_files_stored(host: Host, spec: RunSpec) -> RunSpec:
    """With an artifact in place of each local file that its inputs name."""
    limit, inputs, shown = host.settings.limits.artifact_size, spec.inputs, spec.shown_inputs

    def stored(value: Json, account: Account | None) -> Json:
        if isinstance(value, list):
            return [stored(each, account) for each in value]
        if not isinstance(value, str):
            return value
        try:
            chunks = local_file(Path(value), limit, account)
            return host.artifacts.keep(Owner(spec.id), Path(value).name, chunks, None, limit)
        except Failure as failure:
            raise Refused(failure.message, failure.fix, code=failure.code) from None

    for name in file_inputs(spec.workflow):
        value = stored(given := inputs.get(name), _bounds_of_input(host, spec, name))
        if value != given:
            inputs = inputs | {name: value}
            shown = shown and shown | {name: value if shown.get(name) == given else HIDDEN}
    return spec if inputs is spec.inputs else attrs.evolve(spec, inputs=inputs, shown_inputs=shown)


def _account(host: Host, spec: RunSpec) -> AccountRecord | None:
    return host.accounts.find(spec.workflow.project or _inherited_project(spec))


def _bounds_of_input(host: Host, spec: RunSpec, name: str) -> Account | None:
    """A file that a person hands in is theirs to give. One that the workflow names is bounded."""
    if (record := _account(host, spec)) is None:
        return None
    workflow, default = spec.workflow, spec.workflow.inputs[name].schema.get("default")
    usual = as_paths(workflow, {name: default}, workflow.folder)[name]
    usual = [str(each) for each in usual] if isinstance(usual, list) else str(usual)
    is_written = spec.case is not None or spec.inputs.get(name) == usual
    return host.accounts.bounds(record, workflow) if is_written else None


def _loans(host: Host, spec: RunSpec) -> list[Put]:
    lenders = [*spec.lenders, *([spec.origin.run] if spec.origin else [])]
    lasting = [each.id for each in (spec, spec.uploads, spec.parent_state) if each]
    return loans.take(
        host.artifacts, spec.id, spec.workflow, spec.inputs, spec.carried, lenders=lenders, lasting=lasting
    )


def _split(event: ev.Event, workflow: Workflow, run_tree: RunTree) -> Split:
    # What is carried has been masked before, but a supplied output is new.
    rules = workflow.by_id[event.step].mask if isinstance(event, ev.OutputSupplied) else None
    return Split(event, event) if is_clear(event, run_tree, rules) else split(event, run_tree, rules)


def _created(host: Host, spec: RunSpec, run_tree: RunTree) -> ev.RunCreated:
    workflow, above = spec.workflow, spec.parent_state
    slots = (*above.slots, *([above.slot] if above.queued else [])) if above else ()
    origin = spec.origin_state
    source = above or origin
    retried = origin if spec.origin and spec.origin.kind == "retry" else None
    backfills = spec.trigger["kind"] == BACKFILL
    return ev.RunCreated(
        host.clock.now(),
        id=spec.id,
        workflow=workflow.name,
        version=spec.version,
        mode=spec.mode,
        root_id=retried.root_id if retried else spec.id,
        tree=run_tree.tree,
        inputs=_inputs(spec, run_tree),
        defaulted=spec.defaulted if spec.inputs else None,
        trigger=spec.trigger,
        by=spec.by,
        on_behalf_of=spec.on_behalf_of or (source.on_behalf_of if source else None),
        event=spec.event,
        event_cut=spec.event_cut,
        project=workflow.project or _inherited_project(spec),
        origin=spec.origin,
        parent=spec.parent,
        depth=above.depth + 1 if above else 0,
        scheduled_for=spec.scheduled_for,
        last_success=_last_success(host, spec, run_tree),
        case=spec.case,
        queued=backfills
        or (workflow.concurrency is not None and spec.mode == "live" and workflow.name not in slots),
        backfill=backfills or bool(source and source.backfill),
        slots=slots,
        runs_on=workflow.runs_on or (source.runs_on if source and (above or source.parent) else ()),
        job=spec.job or (origin and (origin.job or origin.id)) or None,
        date=origin.day if origin else above.day if above else spec.date,
    )


def _inherited_project(spec: RunSpec) -> str | None:
    """A child stays in its parent's project, also when it is retried or rerun on its own."""
    origin = spec.origin_state
    return spec.parent_state.project if spec.parent_state else origin.project if origin else None


def reads_last_success(workflow: Workflow) -> bool:
    """Whether an expression may see `run.last_success`. A yes too many only costs a query."""
    if (known := _reads_last_success.get(workflow)) is None:
        try:
            known = any(map(_sees_last_success, _expressions(workflow)))
        except ExpressionError:
            known = True  # A stored version that today's parser refuses fails at that step, not here.
        _reads_last_success[workflow] = known
    return known


def _sees_last_success(expression: Expression) -> bool:
    paths = (reference.keys[:2] for reference in expression.references)
    return "run" in expression.inner_roots or any(
        path == ("run", "last_success")[: len(path)] for path in paths
    )


def _expressions(workflow: Workflow) -> Iterator[Expression]:
    """At least all of those that name `run`."""
    templates = [workflow.output, *(each.config for each in workflow.connections.values())]
    templates += [case.mocks for case in workflow.tests]
    bare: list[str | None] = []
    for step in workflow.steps:
        templates += step.config, step.output, step.idempotency_key, step.mock and step.mock.value
        bare += step.condition, step.for_each
        if step.verify or step.undo:
            templates += [config for _, config in step.nodes]
        if step.verify:
            templates.append(step.verify.output and step.verify.output.value)
            bare.append(step.verify.happened)
        if step.repeat:
            bare += step.repeat.until, step.repeat.collect
    yield from map(parse_bare, filter(None, bare))
    for value in filter(None, templates):  # It grows on the way.
        if isinstance(value, dict):
            templates += value.values()
        elif isinstance(value, list):
            templates += value
        elif isinstance(value, str) and ("run" in value or "\\" in value):  # An escape could spell it.
            yield from (expression for _, expression in expressions_in(value))


def _inputs(spec: RunSpec, run_tree: RunTree) -> Json:
    if not spec.inputs:
        return spec.inputs
    shown = spec.inputs if spec.shown_inputs is None else spec.shown_inputs
    if rules := input_rules(spec.workflow):
        shown = run_tree.redactor.value(shown, rules)
    secret = [name for name, each in spec.workflow.inputs.items() if each.secret and name in spec.inputs]
    return ev.veil(spec.inputs, shown | dict.fromkeys(secret, HIDDEN) if secret else shown)


def last_success(host: Host, name: str, projects: Sequence[str] | None = None) -> RunRow | None:
    """The run that the next one reads as `run.last_success`: no part of a backfill, and not undone."""
    query = RunQuery(
        workflow=name, projects=projects, statuses=["succeeded"], mode="live", not_trigger=BACKFILL
    )
    page = 1
    while rows := host.store.runs(query, page):
        if found := next(filter(_counts_as_success, rows), None):
            return found
        query, page = attrs.evolve(query, before=rows[-1].number), 100
    return None


def _counts_as_success(row: RunRow) -> bool:
    summary = read_summary(row.progress.summary)
    return not (summary["backfill"] or (summary["undo"] and summary["undo"]["whole"]))


def _last_success(host: Host, spec: RunSpec, run_tree: RunTree) -> Json:
    # A test must give the same result wherever it runs.
    if spec.case is not None or not reads_last_success(spec.workflow):
        return None
    account = _account(host, spec)
    if (row := last_success(host, spec.workflow.name, [account.project] if account else None)) is None:
        return None
    ended = replay.last_outcome(host, row)
    assert isinstance(ended.true, ev.RunEnded) and isinstance(ended.shown, ev.RunEnded)
    run_tree.learn_from(ended.true.output, ended.shown.output)
    host.artifacts.lend(ended.true.output, row.id, spec.id)
    true = {"started_at": time_text(row.created_at), "output": ended.true.output}
    return true if ended.true is ended.shown else ev.Veiled(true, true | {"output": ended.shown.output})
