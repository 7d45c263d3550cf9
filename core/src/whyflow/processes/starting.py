"""The one place where a step's process is started. Whatever fails here has run nothing."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from whyflow.contracts.context import Context
from whyflow.contracts.processes import Program
from whyflow.processes import ending, environment
from whyflow.processes.keeping import KeptProcesses, Started
from whyflow.processes.running import RunningProcess
from whyflow.processes.watchdog import watchdog

if TYPE_CHECKING:
    from whyflow.processes.sandbox.launch import SandboxLaunch

T = TypeVar("T", bound=tuple[subprocess.Popen[bytes], object])


def start(
    program: Program, ctx: Context, kept: KeptProcesses, run_is_over: Callable[[], bool], copy: Path | None
) -> RunningProcess:
    """`copy` is a folder in which the process must not be able to write."""
    folder, variables = environment.folder_of(program, ctx.folder), environment.attempt_variables(ctx)
    try:
        guard, origin, started = watchdog(), None, None
        if program.stdin == "socket":
            # The folder by its identity, since another may have taken its path.
            env, place = environment.step_environment(program), os.stat(folder)
            origin = (ctx.run_id, tuple(program.command), place.st_dev, place.st_ino, env)
            started = kept.take(origin)
        if started is None:
            marks = variables | (ending.kept_for(ctx.run_id) if origin else {})
            started = spawn(program, marks, ctx.folder, copy)
            started.origin = origin
    except (OSError, ValueError) as error:
        if not os.path.isdir(folder):
            raise environment.folder_missing(program, folder) from None
        if isinstance(error, OSError) and error.errno == errno.E2BIG:
            raise environment.too_large() from None
        raise
    guard.sign_in(started.popen.pid, ctx.attempt_id)
    return RunningProcess(started, ctx, variables, guard, lambda: kept.put(started, run_is_over))


def spawn(program: Program, variables: dict[str, str], base: Path, copy: Path | None, *fds: int) -> Started:
    """Nothing watches it yet. It inherits `fds` besides the program's own."""
    env, folder = environment.step_environment(program), environment.folder_of(program, base)
    env |= {name.encode(): os.fsencode(value) for name, value in variables.items()}
    return Started(*_unable_to_write(copy, lambda: _spawn(program, folder, env, *fds)), None)


def adopt(started: Started, ctx: Context, variables: dict[str, str]) -> RunningProcess:
    """Make a process that was spawned for it the attempt's own. It has no socket, so it is never kept."""
    guard = watchdog()
    guard.sign_in(started.popen.pid, ctx.attempt_id)
    return RunningProcess(started, ctx, variables, guard, started.close)


def _unable_to_write(copy: Path | None, spawn: Callable[[], T]) -> T:
    if copy is None or not os.access(copy, os.W_OK):
        return spawn()
    from whyflow.processes import read_only

    return read_only.spawn(copy, spawn)


def start_sandboxed(launch: SandboxLaunch, ctx: Context) -> RunningProcess:
    """It is never kept: what a sandbox shows belongs to one attempt."""
    variables = environment.attempt_variables(ctx)
    started = spawn_sandboxed(launch, ctx.attempt_id)
    return RunningProcess(started, ctx, variables, watchdog(), None)


def spawn_sandboxed(launch: SandboxLaunch, marker: str) -> Started:
    """The caller ends its session, signs it out with the watchdog, and closes it."""
    guard = watchdog()
    with contextlib.ExitStack() as undoing:
        undoing.callback(launch.close)
        popen, channel = _spawn(launch.program, "/", {ending.MARKER.encode(): marker.encode()})
        started = Started(popen, channel, None, launch.close, launch.may_print)
        undoing.callback(started.close)
        guard.sign_in(popen.pid, marker)
        undoing.callback(guard.sign_out, popen.pid)
        undoing.callback(popen.wait)
        launch.begin(popen)
        undoing.pop_all()
    return started


def _spawn(
    program: Program, folder: str, env: dict[bytes, bytes], *fds: int
) -> tuple[subprocess.Popen[bytes], socket.socket | None]:
    """It gets a session of its own, and so a process group of its own and no terminal."""
    ours, theirs = socket.socketpair() if program.stdin == "socket" else (None, None)
    plain = subprocess.PIPE if program.stdin == "pipe" else subprocess.DEVNULL
    given = program.stdin if isinstance(program.stdin, int) else plain
    try:
        return subprocess.Popen(
            program.command,
            bufsize=0,
            stdin=theirs.fileno() if theirs else given,
            stdout=subprocess.PIPE if program.stdout is None else program.stdout,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=env,
            pass_fds=(*program.pass_fds, *fds),
            start_new_session=True,
        ), ours
    except BaseException:
        if ours:
            ours.close()
        raise
    finally:
        if theirs:
            theirs.close()
