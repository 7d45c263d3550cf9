"""From a unit that is due to an attempt that can run, with its ledger entry."""

from __future__ import annotations

from whyflow.contracts.nodes import Target
from whyflow.contracts.store import LeaseLost, StoreError
from whyflow.expressions import Unavailable
from whyflow.failures import FailureRecord
from whyflow.journal import events as ev
from whyflow.journal.reading import skip_after, too_late_to_skip
from whyflow.journal.units import Unit
from whyflow.runtime import keys, ledger, reserving
from whyflow.runtime.attempt import Attempt, as_failure
from whyflow.runtime.configuring import (
    Unrenderable,
    business_key,
    configure,
    record_start,
    recorded_config,
    target_of,
)
from whyflow.runtime.links import Links
from whyflow.runtime.obstacles import CannotContinue, without_key
from whyflow.runtime.simulating import prepare_test
from whyflow.runtime.writer import Writer
from whyflow.secrets import KeyUnavailable


def prepare(writer: Writer, unit: Unit) -> Attempt | None:
    """Record that an attempt starts or resumes.

    None if there is nothing to run. Why not is recorded too, or else is the writer's obstacle.
    """
    test = writer.state.created.mode == "test"
    links = Links(writer.host, writer.state, writer.family, unit.step.mask, test)
    attempt = Attempt(writer, unit, writer.host.registry.node_types[unit.step.type], links)
    runs = False
    try:
        runs = prepare_test(attempt) if test else _prepare_live(attempt)
    except (StoreError, LeaseLost):
        raise
    except KeyUnavailable as error:
        writer.obstacle = without_key(error)
    except Unavailable as missing:
        _skip(attempt, missing)
    except Unrenderable as failed:
        _fail(attempt, failed.record)
    except Exception as error:
        _fail(attempt, attempt.failure_record(as_failure(error)))
    finally:
        if not runs:
            attempt.links.close()
    return attempt if runs else None


def _skip(attempt: Attempt, missing: Unavailable) -> None:
    if failure := too_late_to_skip(attempt.unit, missing):
        _fail(attempt, attempt.failure_record(failure))
    else:
        attempt.record(ev.StepSkipped(*attempt.here, skip_after(attempt.writer.state.steps[missing.step])))


def _fail(attempt: Attempt, failure: FailureRecord) -> None:
    unit = attempt.unit
    if failure.code == "secret_missing" and unit.operations and unit.halt is None:
        # It had the secret when it began, and a retry would start it afresh, without the work that it did.
        attempt.writer.obstacle = CannotContinue(f"{unit.step.id} can't go on. {failure.cause}", failure.fix)
        return
    if unit.phase != "working":
        record_start(attempt)
    attempt.record(ev.AttemptEnded(*attempt.here, "failed", failure=failure, policy=attempt.policy))


def _prepare_live(attempt: Attempt) -> bool:
    configure(attempt)
    unit, writer = attempt.unit, attempt.writer
    has_entry = attempt.effect in ("write", "idempotent") or unit.step.idempotency_key is not None
    if unit.phase == "woken" or not has_entry:
        record_start(attempt)
        return True
    target, repeatable = target_of(attempt), attempt.effect != "write"
    entry = ev.EffectStarted(*attempt.here, connector=target.connector, key="", repeatable=repeatable)
    if unit.step.idempotency_key is not None:
        return _prepare_keyed(attempt, entry, target)
    sent = recorded_config(attempt).shown
    entry.key = ledger.key_for(writer.host.registry, writer.state, unit, "", target.connector, sent)
    record_start(attempt)
    attempt.record(entry)
    return True


def _prepare_keyed(attempt: Attempt, entry: ev.EffectStarted, target: Target) -> bool:
    key = business_key(attempt)
    entry.key, entry.key_hash = ev.veil(key.value, key.shown), keys.digest(key.value)
    found = reserving.reserve(attempt, entry.key_hash, key.shown, target)
    if isinstance(found, ev.Wait):
        attempt.record(ev.StepParked(*attempt.here, found))
        return False
    record_start(attempt)
    if found is not None:
        entry.state, entry.run = "deduplicated", found.run
    attempt.record(entry)
    if found is not None:
        attempt.record(ev.AttemptEnded(*attempt.here, "succeeded", found.output))
    return found is None
