"""Preparation: from a unit that is due to an attempt that can run, with its ledger entry."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from whyflow import lazy
from whyflow.contracts.nodes import Target
from whyflow.contracts.store import LeaseLost, StoreError
from whyflow.expressions import Rendered, Unavailable
from whyflow.failures import FailureRecord
from whyflow.journal import events as ev
from whyflow.journal.reading import skip_after, too_late_to_skip
from whyflow.journal.units import Unit
from whyflow.runtime.attempts import execution
from whyflow.runtime.attempts.attempt import Attempt, as_failure
from whyflow.runtime.attempts.rendering import (
    Unrenderable,
    business_key,
    configure,
    record_start,
    recorded_config,
    start_unguarded,
    target_of,
)
from whyflow.runtime.attempts.resources import Resources
from whyflow.runtime.errors import CannotContinue, without_key
from whyflow.runtime.runs import explainers
from whyflow.runtime.runs.errands import Errand
from whyflow.runtime.runs.writer import Writer
from whyflow.secrets import KeyUnavailable

if TYPE_CHECKING:
    from whyflow.journal.undos import Undo
    from whyflow.runtime.attempts import supplied, test_mode
    from whyflow.runtime.effects import admission, business_keys, key_reservation, ledger, shipped
else:
    admission = lazy.module("whyflow.runtime.effects.admission")
    business_keys = lazy.module("whyflow.runtime.effects.business_keys")
    key_reservation = lazy.module("whyflow.runtime.effects.key_reservation")
    ledger = lazy.module("whyflow.runtime.effects.ledger")
    shipped = lazy.module("whyflow.runtime.effects.shipped")
    supplied = lazy.module("whyflow.runtime.attempts.supplied")
    test_mode = lazy.module("whyflow.runtime.attempts.test_mode")


class Preparation(Errand):
    """The work before an attempt starts or resumes. `run` asks the plugins, and `finish` admits it.

    `run` may read the state without the lock, since its unit stands still and the steps it reads have ended.
    """

    def __init__(self, writer: Writer, unit: Unit) -> None:
        super().__init__(unit)
        self._attempt = _new_attempt(writer, unit)
        self._attempt.is_new = unit.phase != "woken" or _was_withheld(self._attempt)
        # Records the start, and says whether there is anything to run.
        self._start: Callable[[], bool] | None = None

    def run(self) -> None:
        attempt = self._attempt
        try:
            attempt.writer.host.observers.wait_for_room()
            if attempt.over:
                return
            attempt.start_clock()
            if attempt.resources.rules is not None:
                attempt.writer.run_tree.redactor.check(attempt.resources.rules)
            if attempt.is_new:
                attempt.check_room()
            prepare = test_mode.prepare_test if attempt.writer.state.created.mode == "test" else _prepare_live
            self._start = (prepare if attempt.unit.supplied_by is None else supplied.prepare_supplied)(
                attempt
            )
            if attempt.unit.undo is not None:
                self._start = _guarded(attempt, attempt.unit.undo, self._start)
        except BaseException as error:
            self._start = partial(_raise, error)
        if attempt.over or attempt.writer.error is not None:
            attempt.resources.close()

    def is_moot(self, now: float) -> bool:
        return self._is_unwanted() or self._attempt.due_stop(now) is not None

    def _is_unwanted(self) -> bool:
        """Nothing is recorded yet, so the unit can be left to its halt, or to the next worker."""
        unit = self._attempt.unit
        return self._attempt.writer.leaving or (unit.halt is not None and unit.phase != "woken")

    def finish(self) -> Attempt | Errand | None:
        attempt = self._attempt
        following: Attempt | Errand | None
        if self._is_unwanted():
            following = None
        elif self._start is None or attempt.is_overdue(time.monotonic()):
            following = _cut_short(attempt)
        else:
            following = _admit(attempt, self._start)
        if following is not attempt:
            attempt.over = True
            if self._start is not None:
                attempt.resources.close()
        return following


def _new_attempt(writer: Writer, unit: Unit) -> Attempt:
    test = writer.state.created.mode == "test"
    resources = Resources(writer.host, writer.state, writer.run_tree, unit.step.mask, test)
    attempt = Attempt(writer, unit, writer.host.registry.node_types[unit.step.type], resources)
    if unit.undo is not None:
        from whyflow.runtime.undo.nodes import node_for

        attempt.node = node_for(attempt, unit.undo)
    return attempt


def _guarded(attempt: Attempt, undo: Undo, start: Callable[[], bool]) -> Callable[[], bool]:
    from whyflow.runtime.undo.reliance import guarded

    return partial(guarded, attempt.writer, undo, start) if attempt.is_new else start


def _raise(error: BaseException) -> bool:
    raise error


def _cut_short(prepared: Attempt) -> Errand | None:
    if (stop := prepared.due_stop(time.monotonic())) is None:
        return None  # Its node has turned out to allow more time, so it is prepared anew.
    # Not the one in preparation: its config may still lack the masking rules of a connection.
    attempt, unit = _new_attempt(prepared.writer, prepared.unit), prepared.unit
    attempt.stop, attempt.timeout, attempt.policy = stop, prepared.timeout, prepared.policy
    failure = attempt.stop_failure()
    if unit.phase != "woken":
        return _fail(attempt, attempt.failure_record(failure))
    # It may have written before it waited, so it ends like any attempt that is stopped at work.
    attempt.effect = unit.attempts[-1].started.effect or "write"
    record_start(attempt)
    execution.conclude(attempt, execution.Failed(failure))
    return None


def _admit(attempt: Attempt, start: Callable[[], bool]) -> Attempt | Errand | None:
    """If there is nothing to run, why not is recorded, or else is the writer's obstacle."""
    try:
        return attempt if start() else None
    except (StoreError, LeaseLost):
        raise
    except KeyUnavailable as error:
        attempt.writer.obstacle = without_key(error)
        return None
    except Unavailable as missing:
        return _skip(attempt, missing)
    except Unrenderable as failed:
        return _fail(attempt, failed.record)
    except key_reservation.KeyConflict as conflict:
        attempt.record(conflict.event)
        return _fail(attempt, attempt.failure_record(conflict))
    except Exception as error:
        return _fail(attempt, attempt.failure_record(as_failure(error)))


def _skip(attempt: Attempt, missing: Unavailable) -> Errand | None:
    if failure := too_late_to_skip(attempt.unit, missing):
        return _fail(attempt, attempt.failure_record(failure))
    attempt.record(ev.StepSkipped(*attempt.here, skip_after(attempt.unit.beside(missing.step))))
    return None


def _fail(attempt: Attempt, failure: FailureRecord) -> Errand | None:
    unit, registry = attempt.unit, attempt.writer.host.registry
    if failure.code == "secret_missing" and unit.operations and unit.halt is None:
        # It had the secret when it began, and a retry would start it afresh, without the work that it did.
        attempt.writer.obstacle = CannotContinue(f"{unit.step.id} can't go on. {failure.cause}", failure.fix)
        return None

    def ended() -> ev.Event:
        return ev.AttemptEnded(*attempt.here, "failed", failure=failure, policy=attempt.policy)

    def record(wording: explainers.Wording | None = None) -> None:
        if unit.phase != "working":
            record_start(attempt)
        attempt.record(explainers.worded(ended(), registry, wording.words) if wording else ended())

    if explainers.needs_asking(registry, ended()):
        return explainers.Wording(registry, unit, ended(), record)
    record()
    return None


def _prepare_live(attempt: Attempt) -> Callable[[], bool]:
    configure(attempt)
    unit, writer = attempt.unit, attempt.writer
    # A managed node takes a turn for each of its calls, and any other step is one call.
    is_a_call = "managed" not in (attempt.effect, attempt.node.effect)
    if is_a_call and attempt.node.target and not attempt.resources.opened:
        attempt.resources.reach(target_of(attempt))
    if is_a_call and attempt.resources.opened and (wait := attempt.shared().take_all()):
        return partial(_stand_in_line, attempt, wait)
    has_entry = attempt.effect in ("write", "idempotent") or unit.step.idempotency_key is not None
    if not has_entry or (unit.phase == "woken" and not _was_withheld(attempt)):
        return partial(start_unguarded, attempt)
    target, sent = target_of(attempt), recorded_config(attempt)
    if unit.step.idempotency_key is not None:
        return partial(_start_write, attempt, target, sent, business_key(attempt))
    key = ledger.key_for(writer.host.registry, writer.state, unit, "", target.connector, sent.shown)
    if attempt.node.early_program is not None:
        from whyflow.runtime.attempts.early import start_early

        start_early(attempt, key)
    return partial(_start_write, attempt, target, sent, key)


def _stand_in_line(attempt: Attempt, wait: ev.Wait) -> bool:
    if attempt.unit.phase == "woken":
        record_start(attempt)
    execution.suspend(attempt, wait)
    return False


def _start_write(attempt: Attempt, target: Target, sent: Rendered, key: str | Rendered) -> bool:
    unit, writer = attempt.unit, attempt.writer
    if unit.halt is not None:
        # A person let it go just before the run was stopped.
        record_start(attempt)
        attempt.record(ev.AttemptEnded(*attempt.here, "stopped"))
        return False
    write, verdict = _judge(attempt, target, sent, key)
    if isinstance(verdict, ev.Wait) and unit.phase != "woken":
        attempt.record(ev.StepParked(*attempt.here, verdict))
        return False
    record_start(attempt)
    write.at = writer.now()
    if wait := (verdict if isinstance(verdict, ev.Wait) else admission.enter(attempt, write, verdict)):
        attempt.record(ev.AttemptWaiting(*attempt.here, wait))
    elif isinstance(verdict, admission.AlreadyDone):
        if verdict.artifacts:
            attempt.record(ev.ArtifactsKept(*attempt.here, verdict.artifacts))
        attempt.record(ev.AttemptEnded(*attempt.here, "succeeded", verdict.output))
    return verdict is None


def _was_withheld(attempt: Attempt) -> bool:
    own = attempt.writer.state.entries.get(attempt.unit.slot())
    return own is not None and own.state == "withheld"


def _judge(
    attempt: Attempt, target: Target, sent: Rendered, key: str | Rendered
) -> tuple[ev.EffectStarted, admission.Verdict | ev.Wait]:
    write = ev.EffectStarted(*attempt.here, connector=target.connector, key="", sends_key=target.sends_key)
    write.repeatable = attempt.effect != "write"
    shipped.declare(attempt, write)
    if isinstance(key, str):
        write.key = key
        return write, admission.judge(attempt, write, sent.value)
    write.key, write.key_hash = (
        ev.veil(key.value, key.shown),
        business_keys.hash_for(attempt.writer.host, attempt.writer.state, key.value),
    )
    return write, key_reservation.reserve(attempt, write, key.shown, target, sent.value)
