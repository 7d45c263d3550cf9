"""What the simulator swaps so that the real `coder` node runs: processes, and the wait of its event loop."""

import asyncio
import contextlib
import fcntl
import selectors
import sys
from functools import partial
from unittest import mock

from tests.simulator import threads
from whyflow.engine import housekeeping
from whyflow.runtime.attempts.context import AttemptContext
from whyflow.runtime.attempts.workspaces import Workspaces
from whyflow.runtime.workspaces import ties

# In the place of ten minutes and an hour. The first is longer than a freeze and an outage together.
PATIENCE_SECONDS = 12.0
SWEEP_SECONDS = 7.0


class _Selector(selectors.DefaultSelector):
    """It gives the turn away where the real one would block."""

    def __init__(self, scheduler):
        super().__init__()
        self._scheduler = scheduler

    def select(self, timeout=None):
        look = partial(super().select, 0)
        if timeout != 0 and not look():
            # These belong to the real thread, which other tasks use meanwhile.
            loop, hooks = asyncio.get_running_loop(), sys.get_asyncgen_hooks()
            asyncio._set_running_loop(None)
            sys.set_asyncgen_hooks(None, None)
            try:
                self._scheduler.wait(look, timeout)
            finally:
                asyncio._set_running_loop(loop)
                sys.set_asyncgen_hooks(*hooks)
        return look()


def _new_loop(scheduler):
    loop = asyncio.SelectorEventLoop(_Selector(scheduler))
    loop.time = lambda: scheduler.now
    # A process that has died leaves its loop in any state.
    host = scheduler.current.process
    loop.set_exception_handler(lambda _, fault: host.alive and loop.default_exception_handler(fault))
    return loop


def unlock(workspaces):
    """What the system does for a process that dies."""
    for descriptor in workspaces._locks.values():
        fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextlib.contextmanager
def simulated(scheduler, coders):
    """Within the block, `coders` starts each process, and is told who opens and closes workspaces."""
    from whyflow_coder import wire

    real_open, real_close = Workspaces._open, Workspaces.close

    def open(workspaces, top):
        coders.opening(workspaces)
        return real_open(workspaces, top)

    def close(workspaces):
        real_close(workspaces)
        coders.closed()

    swaps = [
        (wire, "asyncio", threads.Module(asyncio, new_event_loop=partial(_new_loop, scheduler))),
        (AttemptContext, "start_process", lambda ctx, program: coders.start(program, ctx)),
        (Workspaces, "_open", open),
        (Workspaces, "close", close),
        (ties, "PATIENCE_SECONDS", PATIENCE_SECONDS),
        (housekeeping, "_HOUR", SWEEP_SECONDS),
    ]
    with contextlib.ExitStack() as stack:
        for swap in swaps:
            stack.enter_context(mock.patch.object(*swap))
        yield
