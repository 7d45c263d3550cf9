"""Playing one stored run, with its children."""

from __future__ import annotations

from functools import partial

from whyflow.contracts.store import RunQuery, RunRow
from whyflow.engine.backtest import inputs, unseen
from whyflow.engine.backtest.findings import Finding
from whyflow.engine.backtest.player import Player
from whyflow.engine.backtest.recording import Recording
from whyflow.engine.backtest.stage import Stage
from whyflow.expressions import ExpressionError, Rendered
from whyflow.failures import Failure
from whyflow.journal.forgetting import forget_run
from whyflow.runtime.host import Host
from whyflow.runtime.runs import replay
from whyflow.secrets import KeyUnavailable
from whyflow.values import Json
from whyflow.workflow.definition import Workflow


def findings_in(host: Host, row: RunRow, workflow: Workflow, reveal: bool) -> list[Finding]:
    try:
        if (recording := _recording(host, row)) is None:
            return [_unknown("its record can't be read")]
        given = inputs.of_run(recording, workflow, reveal)
        if isinstance(given, Finding):
            return [_hidden(host, recording, given)]
        stage = _played(host, recording, workflow, given.value, reveal)
    except KeyUnavailable:
        return [_unknown("it has masked values, and the key isn't here")]
    except ExpressionError:
        return [_unknown("its version has an expression that this release can't read")]
    except Failure as failure:
        return [_unknown(failure.message)]  # Masking failed, so nothing of the run may be quoted.
    findings = stage.findings
    for each in findings if given.assumed else ():
        each.detail, each.rule = (
            "; ".join(filter(None, (text, given.assumed))) for text in (each.detail, each.rule)
        )
    if given.assumed and not findings:
        findings = [Finding("unknown", None, "unknown at its inputs", f"the same only {given.assumed}")]
    if unseen.lost_its_trigger(recording.state, workflow):
        findings.append(_unknown("the trigger that started it has changed or is gone"))
    for view in (recording.view, stage.view):
        forget_run(view.state)
    return findings


def _unknown(why: str) -> Finding:
    return Finding("unknown", None, f"unknown, since {why}")


def _recording(host: Host, row: RunRow) -> Recording | None:
    try:
        return Recording(replay.load_view(host, row)[0])
    except replay.UNREADABLE:
        return None


def _as_recorded(host: Host, recording: Recording) -> Stage:
    return Stage(host, recording, recording.state.workflow, recording.state.created.inputs, reveal=False)


def _hidden(host: Host, recording: Recording, finding: Finding) -> Finding:
    finding.detail = _as_recorded(host, recording).hide(finding.detail)
    return finding


def _played(host: Host, recording: Recording, workflow: Workflow, given: Json, reveal: bool) -> Stage:
    stage = Stage(host, recording, workflow, given, reveal)
    Player(stage, partial(_play_child, host, reveal)).play()
    return stage


def _play_child(host: Host, reveal: bool, run: str, workflow: Workflow, rendered: Rendered) -> Stage | None:
    rows = host.store.runs(RunQuery(ids=[run]))
    if not rows or (recording := _recording(host, rows[0])) is None:
        return None
    given = inputs.of_child(recording, workflow, rendered, reveal)
    if isinstance(given, inputs.Inputs):
        return _played(host, recording, workflow, given.value, reveal)
    stage = _as_recorded(host, recording)
    stage.findings.append(_hidden(host, recording, given))
    stage.stuck[None] = given
    return stage
