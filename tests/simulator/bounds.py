"""Ends a seed that loops. The scheduler counts turns; these bounds are for a loop that gives no turn away."""

import contextlib
import signal
import time

import greenlet
import psutil

from tests.simulator.scheduler import Runaway

# The largest seeds take a few seconds and a few dozen megabytes.
MOST_SECONDS = 300
MOST_MEGABYTES = 1000
_LOOK_SECONDS = 0.2
_CLEAN_UP_SECONDS = 5


@contextlib.contextmanager
def bounded():
    """Raises `Runaway` in the block once it has taken too long or too much memory, whichever task runs."""
    process, director = psutil.Process(), greenlet.getcurrent()
    began, memory = time.monotonic(), process.memory_info().rss

    def look(*_):
        if time.monotonic() - began > MOST_SECONDS:
            excess = f"{MOST_SECONDS} seconds"
        elif process.memory_info().rss - memory > MOST_MEGABYTES * 1e6:
            excess = f"{MOST_MEGABYTES:,} MB"
        else:
            return
        # It comes again, in case the clean-up loops too.
        signal.setitimer(signal.ITIMER_REAL, _CLEAN_UP_SECONDS, _CLEAN_UP_SECONDS)
        # Raised within a task, the engine would take it for a plugin's fault and go on.
        director.throw(Runaway(f"It took more than {excess}."))

    before = signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, _LOOK_SECONDS, _LOOK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
