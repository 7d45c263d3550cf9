"""What a step does in a test run."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from whyflow.expressions import Rendered
from whyflow.failures import Failure
from whyflow.journal import events as ev
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.attempts.mock_files import with_files
from whyflow.runtime.attempts.rendering import (
    business_key,
    configure,
    record_start,
    render_field,
    start_unguarded,
    target_of,
)
from whyflow.runtime.attempts.resources import Resources
from whyflow.runtime.effects import business_keys, ledger, shipped
from whyflow.values import Json, as_json
from whyflow.workflow.definition import Mock


def prepare_test(attempt: Attempt) -> Callable[[], bool]:
    """Mock the step, unless it only computes. Until that is clear, secrets are stand-ins."""
    step, writer = attempt.unit.step, attempt.writer
    cases = writer.state.workflow.tests
    case = next((each for each in cases if each.name == writer.state.created.case), None)
    mock = Mock(case.mocks[step.id]) if case and step.id in case.mocks else step.mock
    code = case.failure_at(step.id, attempt.unit.item) if case else None
    try:
        configure(attempt)
    except Failure:
        if attempt.received is None or not attempt.resources.pretended:
            raise
        declared = attempt.node.effect
        attempt.effect = step.effect or (declared if isinstance(declared, str) else "write")
    if attempt.effect == "none" and mock is None and code is None:
        attempt.resources.close()
        attempt.resources = Resources(writer.host, writer.state, writer.run_tree, step.mask)
        configure(attempt)
        return partial(start_unguarded, attempt)
    key = business_key(attempt) if step.idempotency_key else None
    output, artifacts = _result(attempt, mock if code is None else None)
    entry = _entry(attempt, key) if attempt.effect in ("write", "idempotent") or key else None
    return partial(
        _simulate, attempt, entry, code, output, artifacts, unmocked=mock is None and output is None
    )


def _simulate(
    attempt: Attempt,
    entry: ev.EffectStarted | None,
    code: str | None,
    output: Json,
    artifacts: Json,
    *,
    unmocked: bool,
) -> bool:
    record_start(attempt, simulated=True)
    if entry is not None:
        entry.at = attempt.writer.now()
        attempt.record(entry)
    if code is not None:
        raise Failure(code, "The test makes this step fail.", retry="never")
    if artifacts:
        attempt.record(ev.ArtifactsKept(*attempt.here, artifacts))
    attempt.record(ev.AttemptEnded(*attempt.here, "succeeded", output, unmocked=unmocked))
    return False


def _result(attempt: Attempt, mock: Mock | None) -> tuple[Json, list[Json]]:
    """Its output and its artifacts."""
    if mock is not None:
        rendered = render_field(attempt, mock.value, ("mock",))
        true, shown, artifacts = with_files(attempt, mock.value, rendered)
        return ev.veil(true, shown), artifacts
    simulate = attempt.node.simulate
    return as_json(simulate(attempt.config)) if simulate and attempt.configured else None, []


def _entry(attempt: Attempt, key: Rendered | None) -> ev.EffectStarted:
    connector = target_of(attempt).connector
    default = ledger.default_key(attempt.writer.state, attempt.unit.slot())
    entry = ev.EffectStarted(*attempt.here, connector=connector, key=default, state="simulated")
    entry.undoable = attempt.configured and shipped.maker(attempt).undo is not None
    if key is not None:
        entry.key, entry.key_hash = ev.veil(key.value, key.shown), business_keys.digest(key.value)
    return entry
