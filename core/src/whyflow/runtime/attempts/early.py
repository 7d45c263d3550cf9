"""A step's process, started before its attempt is stored, so that it loads while the engine does its part.

It waits at its gate, and the watchdog isn't told of it yet. If the engine dies, it exits by itself, and
nothing is ended in the name of an attempt that the next worker may be making under the same id.
"""

from __future__ import annotations

import contextlib
import os
import time
import weakref
from collections.abc import Callable
from pathlib import Path

from whyflow import configs, structs
from whyflow.contracts.context import Context
from whyflow.contracts.processes import Process, Program
from whyflow.expressions.tokens import OPEN
from whyflow.journal.units import Unit
from whyflow.processes import environment, starting
from whyflow.processes.gates import Gate
from whyflow.processes.keeping import Started
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.attempts.context import attempt_id
from whyflow.runtime.attempts.processes import in_project, read_only_copy
from whyflow.runtime.attempts.resources import Resources
from whyflow.runtime.effects import ledger
from whyflow.values import compact
from whyflow.workflow.definition import Workflow

# After a slow commit it is started anew, since a program may count time from its start, as `$SECONDS` does.
_FRESH_SECONDS = 0.25
_KEY_HOOK = "whyflow_idempotency_key"


@structs.frozen
class _Launch:
    """What a unit's next attempt is expected to start. `artifacts` is the path that it is told."""

    program: Program
    variables: dict[str, str]
    artifacts: Path


class EarlyProcess:
    """`artifacts` is the path that it was told, until the attempt makes a folder there."""

    def __init__(self, launch: _Launch, workflow: Workflow) -> None:
        self.artifacts: Path | None = launch.artifacts
        self._program, self._variables = launch.program, launch.variables
        self._stale_at = time.monotonic() + _FRESH_SECONDS
        self._folder = environment.folder_of(launch.program, workflow.folder)
        self._place = os.stat(self._folder)
        self._gate = gate = Gate()
        try:
            place = (workflow.folder, read_only_copy(workflow))
            self._started = starting.spawn(
                launch.program, launch.variables | gate.variables, *place, gate.far
            )
        except BaseException:
            gate.close()
            raise
        # It acts once, whichever threads call it, and also for an attempt that is dropped unclosed.
        self.dismiss = weakref.finalize(self, _dismiss, self._started, gate)

    def take(self, program: Program, attempt: Attempt, ctx: Context) -> Process | None:
        """Let it go on, if it is just what the attempt would start now."""
        fits = program == self._program and environment.attempt_variables(ctx) == self._variables
        is_sound = time.monotonic() < self._stale_at and self._started.popen.poll() is None
        if not (fits and is_sound and self._is_in_its_folder() and self.dismiss.alive):
            self.dismiss()
            return None
        process = starting.adopt(self._started, ctx, self._variables)
        self.dismiss.detach()
        with contextlib.closing(self._gate):
            self._gate.open()
        process.on_success = _plan_next(attempt)
        return process

    def _is_in_its_folder(self) -> bool:
        """That may have been removed since, or another may have taken its path."""
        try:
            return os.path.samestat(self._place, os.stat(self._folder))
        except OSError:
            return False


def start_early(attempt: Attempt, key: str) -> None:
    """Without the lock. A fault is passed over: the attempt meets it again, and then it is recorded."""
    writer, unit = attempt.writer, attempt.unit
    if not _is_plain(attempt):
        return
    attempt.early = writer.started_ahead.pop(unit, None)
    with contextlib.suppress(Exception):
        if attempt.early is None and (launch := _launch_of(attempt, unit, attempt.config, key)):
            attempt.early = EarlyProcess(launch, writer.state.workflow)
    if attempt.early is not None:
        attempt.resources.closers.append(attempt.early.dismiss)


def _plan_next(attempt: Attempt) -> Callable[[], None] | None:
    """What starts the next step's process, to be called once this one's has succeeded.

    No sooner, since a script that looks for a process could find the next one's command line.
    A wrong guess is never let through its gate.
    """
    writer, launch, stale_at = attempt.writer, None, time.monotonic() + _FRESH_SECONDS
    if (unit := _sure_to_follow(attempt)) is None or writer.host.registry.implements(_KEY_HOOK):
        return None
    resources = Resources(writer.host, writer.state, writer.run_tree, None, pretend=True)
    with contextlib.suppress(Exception), contextlib.closing(resources):
        config = configs.structure(attempt.node.config, unit.step.config, resources)
        launch = _launch_of(attempt, unit, config, ledger.default_key(writer.state, unit.slot()))

    def start() -> None:
        with contextlib.suppress(Exception):
            if launch is not None and time.monotonic() < stale_at:
                writer.started_ahead[unit] = EarlyProcess(launch, writer.state.workflow)

    return start


def _sure_to_follow(attempt: Attempt) -> Unit | None:
    """The step that comes next if this one succeeds, if it is of the same kind and computes nothing."""
    state, step = attempt.writer.state, attempt.unit.step
    followers = state.graph.followers[step.id]
    if len(followers) != 1 or len(state.open) != 1 or step.repeat or state.halt or state.carried:
        return None
    unit = attempt.unit.frame.steps[followers[0]]
    after = unit.step
    is_special = after.condition or after.else_of or after.for_each or after.idempotency_key or after.sandbox
    is_alike = after.type == step.type and after.effect != "read"
    return unit if is_alike and not is_special and OPEN not in compact(after.config) else None


def _launch_of(attempt: Attempt, unit: Unit, config: object, key: str) -> _Launch | None:
    """For a unit of the attempt's node type."""
    state, describe, number = attempt.writer.state, attempt.node.early_program, len(unit.attempts) + 1
    artifacts = attempt.writer.host.scratch.unused_path()
    program = describe(config, unit.step.id, artifacts) if describe else None
    if program is None or not _can_wait(program):
        return None
    marker = attempt_id(state.id, unit, number)
    variables = environment.variables_of(state.id, unit.step.id, number, key, marker)
    return _Launch(in_project(program, state.workflow), variables, artifacts)


def _is_plain(attempt: Attempt) -> bool:
    """Items start their processes side by side, and a plugin around the node may refuse or change it."""
    unit = attempt.unit
    return (
        unit.item is None
        and unit.undo is None
        and unit.phase != "woken"
        and unit.step.sandbox is None
        and attempt.resources.account is None
        and not attempt.writer.host.registry.implements("whyflow_execute_node")
    )


def _can_wait(program: Program) -> bool:
    is_sandboxed = program.sandbox is not None or program.workspace is not None
    return program.gated and program.stdin != "socket" and not is_sandboxed


def _dismiss(started: Started, gate: Gate) -> None:
    started.popen.kill()
    started.popen.wait()
    started.close()
    gate.close()
