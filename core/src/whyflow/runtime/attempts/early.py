"""A step's process, started before its attempt is stored, so that it loads while the commit is under way.

It waits at its gate, and the watchdog isn't told of it yet. If the engine dies, it exits by itself, and
nothing is ended in the name of an attempt that the next worker may be making under the same id.
"""

from __future__ import annotations

import contextlib
import time
import weakref
from pathlib import Path

from whyflow.contracts.context import Context
from whyflow.contracts.processes import Process, Program
from whyflow.processes import environment, starting
from whyflow.processes.gates import Gate
from whyflow.processes.keeping import Started
from whyflow.runtime.attempts.attempt import Attempt
from whyflow.runtime.attempts.context import attempt_id
from whyflow.runtime.attempts.processes import in_project, read_only_copy

# After a slow commit it is started anew, since a program may count time from its start, as `$SECONDS` does.
_FRESH_SECONDS = 0.25


class EarlyProcess:
    """`artifacts` is the path that it was told, until the attempt makes a folder there."""

    def __init__(self, attempt: Attempt, program: Program, key: str, artifacts: Path) -> None:
        state, unit = attempt.writer.state, attempt.unit
        number = len(unit.attempts) + 1
        self.artifacts: Path | None = artifacts
        self._program = program
        self._variables = environment.variables_of(
            state.id, unit.step.id, number, key, attempt_id(state.id, unit, number)
        )
        self._stale_at = time.monotonic() + _FRESH_SECONDS
        self._gate = gate = Gate()
        try:
            place = (state.workflow.folder, read_only_copy(state.workflow))
            self._started = starting.spawn(program, self._variables | gate.variables, *place, gate.far)
        except BaseException:
            gate.close()
            raise
        # It acts once, whichever threads call it, and also for an attempt that is dropped unclosed.
        self.dismiss = weakref.finalize(self, _dismiss, self._started, gate)

    def take(self, program: Program, ctx: Context) -> Process | None:
        """Let it go on, if it is just what the attempt would start now."""
        fits = program == self._program and environment.attempt_variables(ctx) == self._variables
        is_sound = time.monotonic() < self._stale_at and self._started.popen.poll() is None
        if not (fits and is_sound and self.dismiss.alive):
            self.dismiss()
            return None
        process = starting.adopt(self._started, ctx, self._variables)
        self.dismiss.detach()
        with contextlib.closing(self._gate):
            self._gate.open()
        return process


def start_early(attempt: Attempt, key: str) -> None:
    """Without the lock. A fault is passed over: the attempt meets it again, and then it is recorded."""
    writer, unit, describe = attempt.writer, attempt.unit, attempt.node.early_program
    if describe is None or not _is_plain(attempt):
        return
    artifacts = writer.host.scratch.unused_path()
    with contextlib.suppress(Exception):
        program = describe(attempt.config, unit.step.id, artifacts)
        if program is not None and _can_wait(program):
            attempt.early = EarlyProcess(attempt, in_project(program, writer.state.workflow), key, artifacts)
            attempt.resources.closers.append(attempt.early.dismiss)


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
