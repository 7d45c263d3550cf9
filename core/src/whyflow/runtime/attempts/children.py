"""Child runs."""

from __future__ import annotations

import attrs

from whyflow.contracts.store import RunQuery, StoreError
from whyflow.failures import Failure, Invalid, Refused
from whyflow.journal import events as ev
from whyflow.journal import jobs
from whyflow.journal.carry import carry
from whyflow.journal.reversals import has_any
from whyflow.journal.scope import View
from whyflow.journal.units import Child
from whyflow.loading import check_inputs, inputs_schema
from whyflow.runtime import accounts
from whyflow.runtime.attempts import operations
from whyflow.runtime.attempts.attempt import Attempt, Halted, Suspend
from whyflow.runtime.attempts.files import Files, failing
from whyflow.runtime.attempts.resources import load_secrets
from whyflow.runtime.effects import admission, ledger
from whyflow.runtime.effects.relatives import Members, latest_try
from whyflow.runtime.host import Host
from whyflow.runtime.redaction.event_split import without_everything
from whyflow.runtime.runs.create import RunSpec, build_run, defaulted, with_files_stored
from whyflow.runtime.runs.replay import load_view
from whyflow.runtime.undo.gone import undone_work, was_undone_for_parent
from whyflow.values import HIDDEN, Json, as_json, dig
from whyflow.workflow.definition import Workflow


def find_child(
    host: Host, parent: Workflow, file: str | None, name: str | None, test: bool
) -> tuple[Workflow, int | None]:
    """The workflow that a child would run, and its version's number if it goes by name."""
    if file is not None:
        if file not in parent.children:
            fix = "Name the file without a template."
            raise _not_found(f"This version does not hold the file {file}.", fix)
        return parent.children[file], None
    head = host.versions.find_head(name or "")
    number = head and head.deleted_at is None and (head.live or (head.latest if test else None))
    if not number:
        raise _not_found(f"No workflow named {name} is published.", "Publish it with `whyflow publish FILE`.")
    return host.versions.workflow(name or "", number), number


def _not_found(message: str, fix: str) -> Failure:
    return _not_started("workflow_not_found", message, fix)


def _not_started(code: str, message: str, fix: str = "") -> Failure:
    return Failure(code, message, fix=fix, sent=False, retry="never")


def _refusing_inputs(workflow: Workflow, invalid: Invalid) -> Failure:
    problems = " ".join(f"{each.message} {each.hint}".strip() for each in invalid.problems)
    return _not_started("inputs_invalid", f"{workflow.name} refuses these inputs. {problems}")


def _own_child(attempt: Attempt, file: str | None, name: str | None) -> tuple[Workflow, int | None]:
    """Under an account, one of its project. A file can't have another's name, whose versions it shares."""
    host, state = attempt.writer.host, attempt.writer.state
    workflow, number = find_child(host, state.workflow, file, name, state.created.mode == "test")
    if (account := host.accounts.of_run(state)) is None:
        return workflow, number
    allowed = (account.project, None) if file is not None else (account.project,)
    head = host.versions.find_head(workflow.name)
    is_taken = head is not None and head.project != account.project and (head.project or head.live)
    if workflow.project not in allowed or is_taken:
        message = (
            f"The account of {account.project} may not call {workflow.name}, which is not of that project."
        )
        raise _not_started("workflow_refused", message, "Call one of its own, or go through a connection.")
    return workflow, number


def describe_child(attempt: Attempt, file: str | None, name: str | None) -> Json:
    workflow, _ = _own_child(attempt, file, name)
    return {"name": workflow.name, "description": workflow.description, "schema": inputs_schema(workflow)}


def run_child(attempt: Attempt, key: str, inputs: Json, file: str | None, name: str | None) -> Json:
    if key not in attempt.unit.operations:
        with attempt.recording():
            operations.begin(attempt, waits=True)
            spec = _order(attempt, key, inputs, file, name)
        load_secrets(attempt.writer.host, attempt.writer.run_tree, spec.workflow, spec.inputs)
        with failing("A file for its inputs can't be kept", sent=False):
            spec = with_files_stored(attempt.writer.host, spec)
        with attempt.recording():
            # A provider may have taken a while.
            operations.begin(attempt, waits=True)
            _start(attempt, key, spec)
    with attempt.recording():
        child = attempt.unit.operations[key]
    if isinstance(child, ev.Remembered) and attempt.unit.slot(key) in attempt.writer.state.entries:
        return operations.result_of(attempt, child)
    if not isinstance(child, Child):
        raise operations.misused(key)
    if child.ended is None:
        raise Suspend(ev.Wait("child", run=child.started.run))
    if child.ended.status == "succeeded":
        shown = attempt.writer.view.shown.children[child.started.run].ended
        Files(attempt).borrow(child.ended.output, shown and shown.output, child.started.run)
        output = as_json(child.ended.output)
        if shown and shown.output is not child.ended.output:
            attempt.child_output = ev.Veiled(output, shown.output)
        return output
    if child.ended.status == "cancelled" and attempt.unit.halt is not None:
        raise Halted
    raise operations.failing(attempt, key, _failure(attempt, child.started, child.ended))


def _failure(attempt: Attempt, started: ev.ChildStarted, ended: ev.ChildEnded) -> Failure:
    failure = ended.failure
    how = {"failed": "failed", "expired": "expired"}.get(ended.status, f"was {ended.status}")
    where = f" at {failure.step}" if failure and failure.step else ""
    why = f": {failure.cause}" if failure else "."
    message = f"The child run {ended.run} of {started.workflow} {how}{where}{why}"
    # Another attempt retries the child. That must not resend a write in doubt, or ask again after a no.
    plain_failure = ended.status == "failed" and not ended.in_doubt
    mendable = plain_failure and failure is not None and failure.retry != "never"
    code = "killed" if attempt.unit.halt == "kill" else "child_failed"
    return Failure(code, message, sent=ended.wrote, retry="yes" if mendable else "never")


def _order(attempt: Attempt, key: str, inputs: Json, file: str | None, name: str | None) -> RunSpec:
    host, state, unit = attempt.writer.host, attempt.writer.state, attempt.unit
    created, limits = state.created, attempt.writer.view.limits
    if created.depth >= limits.child_depth:
        message = f"Child runs are nested deeper than the limit of {limits.child_depth}."
        raise _not_started("limit_exceeded", message, "Raise limits.child_depth in the settings.")
    workflow, number = _own_child(attempt, file, name)
    try:
        checked = check_inputs(workflow, inputs or {}, limits)
    except Invalid as invalid:
        raise _refusing_inputs(workflow, invalid) from None
    [row] = host.store.runs(RunQuery(ids=[state.id]))
    _keep_files(attempt, workflow)
    return RunSpec(
        workflow=workflow,
        version=number or host.versions.save(workflow, host.clock.now(), created.by, any_match=True),
        inputs=checked,
        defaulted=defaulted(checked, inputs or {}),
        shown_inputs=_shown_inputs(attempt, inputs or {}, checked),
        mode=created.mode,
        trigger={"kind": "child"},
        driver=row.driver,
        by=created.by,
        parent=ev.Parent(state.id, unit.step.id, unit.item),
        parent_state=created,
        job=state.child_job(unit, key),
    )


def _keep_files(attempt: Attempt, child: Workflow) -> None:
    """One that goes by name may have other files than its parent, and may be deleted before it is stored."""
    state, tree = attempt.writer.state, child.within and child.within.tree
    if not tree or (state.workflow.within and state.workflow.within.tree == tree):
        return
    try:
        attempt.writer.host.versions.held_files(child.project or "").pin(tree, state.id)
    except StoreError:
        raise
    except Refused as refused:
        raise _not_found(refused.message, refused.hint) from None


def _shown_inputs(attempt: Attempt, given: Json, checked: dict[str, Json]) -> Json:
    """What was hidden in the step's config stays hidden in the child, however short it is."""
    run_tree, shown, received = attempt.writer.run_tree, checked, attempt.received
    if received and received.shown is not received.value and dig(received.value, ("inputs",)) == given:
        seen = dig(received.shown, ("inputs",))
        shown = checked | (seen if isinstance(seen, dict) else dict.fromkeys(given, HIDDEN))
    # The child may run where the parent's secrets aren't named.
    run_tree.keep_secrets_in(checked)
    return run_tree.redactor.value(shown, without_everything(attempt.resources.rules))


def _start(attempt: Attempt, key: str, spec: RunSpec) -> None:
    writer = attempt.writer
    earlier, others = _earlier(attempt, key, spec)
    if earlier is not None and (earlier.state.status != "succeeded" or was_undone_for_parent(earlier.state)):
        spec = _retrying(attempt, spec, earlier, others)
    elif earlier is not None and earlier.state.id not in writer.state.children:
        admission.check_reuse(writer, attempt.unit, writer.other_members(recheck=False))
        _reuse(attempt, key, earlier)
        return
    if not _is_admitted(attempt, key, spec):
        return
    try:
        child = build_run(writer.host, _with_consent(attempt, spec))
    except Invalid as invalid:
        raise _refusing_inputs(spec.workflow, invalid) from None
    except Refused as refused:
        if refused.code not in (accounts.INACTIVE, "node_type_refused"):
            raise
        raise _not_started(refused.code, refused.message, refused.hint) from None
    writer.creates.append(child.new_run(writer.host))
    writer.puts += child.puts
    attempt.record(ev.ChildStarted(*attempt.here, key, spec.id, spec.workflow.name))


def _is_admitted(attempt: Attempt, key: str, spec: RunSpec) -> bool:
    """A child checks its writes against its own job. Here they are checked against those of any other."""
    own_key = ledger.default_key(attempt.writer.state, attempt.unit.slot(key))
    start = ev.EffectStarted(*attempt.here, connector=spec.workflow.name, key=own_key, operation=key)
    if (verdict := admission.judge(attempt, start, spec.inputs)) is None:
        return True
    if wait := admission.enter(attempt, start, verdict):
        raise Suspend(wait)
    assert isinstance(verdict, admission.AlreadyDone)
    attempt.record(ev.Remembered(*attempt.here, key, verdict.output))
    return False


def _with_consent(attempt: Attempt, spec: RunSpec) -> RunSpec:
    decided = (name for entry in attempt.unit.entries for name in entry.consent)
    names = sorted({*jobs.share(attempt.writer.state.consent, spec.job or ""), *decided})
    given = [ev.ConsentGiven(attempt.writer.now(), tuple(names))] if names else []
    return attrs.evolve(spec, carried=[*spec.carried, *given])


def _reuse(attempt: Attempt, key: str, child: View) -> None:
    state, shown = child.state, child.shown
    assert state.ended is not None and shown.ended is not None
    attempt.record(ev.ChildStarted(*attempt.here, key, state.id, state.workflow.name, reused=True))
    output = ev.veil(state.ended.output, shown.ended.output)
    attempt.record(
        ev.ChildEnded(attempt.writer.now(), state.id, "succeeded", output, undoable=has_any(state))
    )


def _earlier(attempt: Attempt, key: str, spec: RunSpec) -> tuple[View | None, Members]:
    """The child that an earlier attempt, or the run's origin, started here with the same input."""
    host, relatives = attempt.writer.host, attempt.writer.relatives
    run = attempt.writer.state.earlier_children.get(attempt.unit.slot(key), "")
    linked = relatives.read([run] if run else []).get(run)
    if linked is None or linked.workflow.name != spec.workflow.name:
        return None, Members()
    if linked.ended is None:
        raise _not_started("child_failed", f"The earlier child run {run} has not ended.")
    others = relatives.members(linked.job)
    for row in host.store.runs(RunQuery(ids=[latest_try(linked, others).id])):
        view, _ = load_view(host, row)
        if same_job(view.state.created.inputs, spec.inputs):
            return view, others
    return None, others


def same_job(earlier: dict[str, Json], inputs: dict[str, Json]) -> bool:
    """An input that only one version declares doesn't make it another job."""
    return all(inputs[name] == value for name, value in earlier.items() if name in inputs)


def _retrying(attempt: Attempt, spec: RunSpec, earlier: View, others: Members) -> RunSpec:
    created = earlier.state.created
    try:
        carried = carry(
            earlier, spec.workflow, None, attempt.writer.now(), (), undone_work(earlier.state, others)
        )
    except Refused as refused:
        message = f"The child run {created.id} can't be continued. {refused.message}"
        raise _not_started("child_failed", message, "Retry with --from this step.") from None
    if carried.keeps_work:
        # The child would find this out too, but only to run its `finally` once more.
        admission.check_reuse(attempt.writer, attempt.unit, others, earlier.state.job, created.root_id)
    origin = ev.Origin("retry", created.id)
    return attrs.evolve(spec, origin=origin, origin_state=created, carried=carried.events)
