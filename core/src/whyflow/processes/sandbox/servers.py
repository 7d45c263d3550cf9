"""A connection's own process in a sandbox. It serves many attempts, and so belongs to none."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from whyflow.contracts.processes import Program
from whyflow.processes import ending
from whyflow.processes.sandbox.launch import SandboxLaunch, Setting
from whyflow.processes.starting import spawn_sandboxed
from whyflow.processes.watchdog import watchdog


@contextlib.contextmanager
def serving(program: Program, setting: Setting) -> Iterator[int]:
    """Gives the descriptor of its stderr. It ends with the block, or with the engine."""
    started = spawn_sandboxed(SandboxLaunch(program, setting, {}), f"connection.{os.urandom(8).hex()}")
    try:
        assert started.popen.stderr is not None
        yield started.popen.stderr.fileno()
    finally:
        ending.end([started.popen.pid])
        started.popen.wait()
        watchdog().sign_out(started.popen.pid)
        started.close()
