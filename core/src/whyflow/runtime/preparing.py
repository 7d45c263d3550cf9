"""From a unit that is due to an attempt that can run: its config, its effect and its ledger entry."""

from __future__ import annotations

import time
from typing import Any

from whyflow import configs
from whyflow.contracts.nodes import Target
from whyflow.contracts.store import LeaseLost, StoreError
from whyflow.expressions import Rendered, Unavailable, render
from whyflow.failures import Failure, FailureRecord
from whyflow.journal import events as ev
from whyflow.journal.reading import LARGE, skip_after, template_of
from whyflow.journal.units import Unit
from whyflow.runtime import keys, ledger, reserving
from whyflow.runtime.attempt import DEFAULT_TIMEOUT, Attempt, as_failure
from whyflow.runtime.links import Links
from whyflow.runtime.writer import Writer
from whyflow.secrets import KeyUnavailable
from whyflow.values import HIDDEN, Json, Keys, as_json, dig, fits, put
from whyflow.workflow.definition import Mock


class _Failed(Exception):
    def __init__(self, record: FailureRecord) -> None:
        self.record = record


def prepare(writer: Writer, unit: Unit) -> Attempt | None:
    """Record that an attempt starts or resumes. None if there is nothing to run, and that is recorded too."""
    test = writer.state.created.mode == "test"
    node = writer.host.registry.node_types[unit.step.type]
    attempt = Attempt(
        writer, unit, node, Links(writer.host, writer.state, writer.family, unit.step.mask, test)
    )
    runs = False
    try:
        runs = _prepare_test(attempt) if test else _prepare_live(attempt)
    except Unavailable as missing:
        attempt.record(ev.StepSkipped(*attempt.here, skip_after(writer.state.steps[missing.step])))
    except (StoreError, KeyUnavailable, LeaseLost):
        raise
    except _Failed as failed:
        _fail(attempt, failed.record)
    except Exception as error:
        _fail(attempt, attempt.failure_record(as_failure(error)))
    finally:
        if not runs:
            attempt.links.close()
    return attempt if runs else None


def _fail(attempt: Attempt, failure: FailureRecord) -> None:
    if attempt.unit.phase != "working":
        _start(attempt)
    attempt.record(ev.AttemptEnded(*attempt.here, "failed", failure=failure, policy=attempt.policy))


def _prepare_live(attempt: Attempt) -> bool:
    _configure(attempt)
    step = attempt.unit.step
    if attempt.unit.phase == "woken" or not (
        attempt.effect in ("write", "idempotent") or step.idempotency_key
    ):
        _start(attempt)
        return True
    target = _target(attempt)
    entry = ev.EffectStarted(
        *attempt.here, connector=target.connector, key="", repeatable=attempt.effect != "write"
    )
    if step.idempotency_key is None:
        registry, state = attempt.writer.host.registry, attempt.writer.state
        entry.key = ledger.key_for(
            registry, state, attempt.unit, "", target.connector, _received(attempt).shown
        )
    else:
        return _prepare_keyed(attempt, entry, target)
    _start(attempt)
    attempt.record(entry)
    return True


def _prepare_keyed(attempt: Attempt, entry: ev.EffectStarted, target: Target) -> bool:
    key = _business_key(attempt)
    entry.key, entry.key_hash = ev.veil(key.value, key.shown), keys.digest(key.value)
    found = reserving.reserve(
        attempt.writer, attempt.unit, entry.key_hash, key.shown, target, attempt.links.rules
    )
    if isinstance(found, ev.Wait):
        attempt.record(ev.StepParked(*attempt.here, found))
        return False
    _start(attempt)
    if found is not None:
        entry.state, entry.run = "deduplicated", found.run
    attempt.record(entry)
    if found is not None:
        attempt.record(ev.AttemptEnded(*attempt.here, "succeeded", found.output))
    return found is None


def _prepare_test(attempt: Attempt) -> bool:
    """Mock the step, unless it only computes. Until that is clear, secrets are stand-ins."""
    step, writer = attempt.unit.step, attempt.writer
    case = next(
        (each for each in writer.state.workflow.tests if each.name == writer.state.created.case), None
    )
    mock = Mock(case.mocks[step.id]) if case and step.id in case.mocks else step.mock
    code = case.failures.get(step.id) if case else None
    try:
        _configure(attempt)
    except Failure:
        if attempt.received is None or not attempt.links.pretended:
            raise
        declared = attempt.node.effect
        attempt.effect = step.effect or (declared if isinstance(declared, str) else "write")
    if attempt.effect == "none" and mock is None and code is None:
        attempt.links.close()
        attempt.links = Links(writer.host, writer.state, writer.family, step.mask)
        _configure(attempt)
        _start(attempt)
        return True
    _simulate(attempt, mock, code)
    return False


def _simulate(attempt: Attempt, mock: Mock | None, code: str | None) -> None:
    step, simulate = attempt.unit.step, attempt.node.simulate
    key = _business_key(attempt) if step.idempotency_key else None
    if mock is not None and code is None:
        rendered = _render(attempt, mock.value, ("mock",))
        output = ev.veil(rendered.value, rendered.shown)
    else:
        output = as_json(simulate(attempt.config)) if simulate and attempt.config is not None else None
    _start(attempt, simulated=True)
    if attempt.effect in ("write", "idempotent") or key:
        name = (
            ev.veil(key.value, key.shown)
            if key
            else ledger.default_key(attempt.writer.state, attempt.unit.slot())
        )
        entry = ev.EffectStarted(
            *attempt.here, connector=_target(attempt).connector, key=name, state="simulated"
        )
        entry.key_hash = keys.digest(key.value) if key else None
        attempt.record(entry)
    if code is not None:
        raise Failure(code, "The test makes this step fail.", retry="never")
    attempt.record(
        ev.AttemptEnded(*attempt.here, "succeeded", output, unmocked=mock is None and output is None)
    )


def _render(attempt: Attempt, value: Json, field: Keys, in_parts: frozenset[str] = frozenset()) -> Rendered:
    writer, unit = attempt.writer, attempt.unit
    scope = writer.view.scope(unit.step.id, unit.item, secret=attempt.links.secret)
    try:
        rendered = render(template_of(writer.state.workflow, value), scope, in_parts)
    except Failure as failure:
        raise _Failed(FailureRecord.of(failure, unit.step.id, unit.item, field)) from None
    for derived in () if attempt.links.pretended else rendered.from_secrets:
        writer.family.redactor.add_derived(derived)
    return rendered


def _business_key(attempt: Attempt) -> Rendered:
    return _render(attempt, attempt.unit.step.idempotency_key, ("idempotency_key",))


def _configure(attempt: Attempt) -> None:
    node, step = attempt.node, attempt.unit.step
    attempt.received = _render(attempt, step.config, (step.type,), configs.in_parts(node.config))
    attempt.config = config = configs.structure(node.config, attempt.received.value, attempt.links)
    attempt.effect = step.effect or _declared(node.effect, config)
    attempt.policy = _declared(node.retry, config)
    attempt.timeout = step.timeout or _declared(node.timeout, config) or DEFAULT_TIMEOUT
    if attempt.effect not in ("none", "read", "idempotent", "write", "managed"):
        raise ValueError(f"{node.name} gave {attempt.effect!r}, which is not an effect class")


def _declared(value: Any, config: object) -> Any:
    return value(config) if callable(value) else value


def _target(attempt: Attempt) -> Target:
    node = attempt.node
    return node.target(attempt.config) if node.target and attempt.config is not None else Target(node.name)


def _start(attempt: Attempt, *, simulated: bool = False) -> None:
    unit = attempt.unit
    if unit.phase == "woken":
        attempt.record(ev.AttemptResumed(*attempt.here))
    else:
        started = ev.AttemptStarted(
            *attempt.here, simulated=simulated, replay_version=attempt.node.replay_version
        )
        if attempt.received is not None:
            received = _received(attempt)
            started.effect, started.reads = (
                attempt.effect if attempt.config is not None or simulated else None,
                received.reads,
            )
            started.received, started.links = _without_large(received, attempt.links.rules is not None)
        attempt.record(started)
    attempt.deadline = time.monotonic() + attempt.timeout - unit.attempts[-1].worked


def _received(attempt: Attempt) -> Rendered:
    """The rendered config as it is recorded."""
    received, rules = attempt.received, attempt.links.rules
    assert received is not None
    if attempt.node.config is Json and rules is not None and rules.everything:
        # Such a node may hand on what it got, so that is as hidden as its output.
        return Rendered(received.value, HIDDEN, received.reads)
    left_out = configs.unrecorded(attempt.node.config)
    if not left_out or not isinstance(received.value, dict):
        return received
    value, shown = (
        {key: each for key, each in config.items() if key not in left_out}
        for config in (received.value, received.shown)
    )
    links = tuple(link for link in received.links if not link[0] or link[0][0] not in left_out)
    # A config that is one whole template can't be referred to, since that would bring the field back.
    return Rendered(
        value,
        value if received.shown is received.value else shown,
        received.reads,
        tuple(link for link in links if link[0]),
    )


def _without_large(received: Rendered, masked: bool) -> tuple[Json, tuple[tuple[Keys, Keys], ...]]:
    """A step with masking rules of its own keeps its own copy, since they don't apply to the original."""
    value, shown = received.value, received.shown
    large = () if masked else tuple(link for link in received.links if not fits(dig(value, link[0]), LARGE))
    for place, _ in large:
        value, shown = put(value, place, None), put(shown, place, None)
    return ev.veil(value, value if received.shown is received.value else shown), large
