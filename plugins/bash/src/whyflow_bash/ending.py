"""Finding and ending all that a script started.

The watchdog runs this file as a program, so it imports nothing of whyflow.
"""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable, Collection, Iterator

MARKER = "WHYFLOW_ATTEMPT_ID"
"""In the environment of a script, and so of whatever it starts."""

ORPHANS = "WHYFLOW_ORPHANS"
"""In the environment of a watchdog at work: `SESSION:ATTEMPT_ID` for each script, with spaces between."""

_GRACE = 2.0


def end(sessions: Collection[int] = (), attempts: Collection[str] = ()) -> None:
    """TERM, and after a grace KILL, all that is in these sessions or bears these attempts' marker.

    Sessions are searched, not just one group, since `timeout` and `set -m` put commands in groups of their
    own. Returns when all is gone, or has withstood KILL for as long as the grace.
    """
    known = {*sessions, *_marked_sessions(attempts)}
    _send(_groups(known), signal.SIGTERM, signal.SIGCONT)
    _wait_while(lambda: _groups(known), _GRACE)

    def kill() -> set[int]:
        known.update(_marked_sessions(attempts))
        _send(groups := _groups(known), signal.SIGKILL)
        return groups

    _wait_while(kill, _GRACE)


def end_leftovers(attempt_id: str) -> None:
    """End what an attempt left running when its worker died."""

    def watchdog_at_work() -> bool:
        return any(f":{attempt_id} " in f"{orphans} " for _, orphans in _having(ORPHANS))

    # The watchdog also knows scripts that dropped the marker, and a second TERM would cut their traps short.
    _wait_while(watchdog_at_work, 2 * _GRACE)
    end(attempts=[attempt_id])


def _wait_while(busy: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while busy() and time.monotonic() < deadline:
        time.sleep(0.02)


def _send(groups: set[int], *signals: int) -> None:
    for group in groups:
        with contextlib.suppress(OSError):
            for number in signals:
                os.killpg(group, number)


def _groups(sessions: set[int]) -> set[int]:
    """The groups in these sessions that have a living process. Our own session is never among them."""
    import psutil

    groups, others = set(), sessions - {os.getsid(0)}
    for pid in filter(None, psutil.pids() if others else ()):
        with contextlib.suppress(OSError, psutil.Error):
            if os.getsid(pid) in others and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                groups.add(os.getpgid(pid))
    return groups


def _marked_sessions(attempts: Collection[str]) -> set[int]:
    return {session for session, value in _having(MARKER) if value in attempts} if attempts else set()


def _having(variable: str) -> Iterator[tuple[int, str]]:
    """The session of each process that was started with a variable, and its value there."""
    import psutil

    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if value := psutil.Process(pid).environ().get(variable):
                yield os.getsid(pid), value


if __name__ == "__main__":
    scripts = [entry.partition(":") for entry in os.environ[ORPHANS].split()]
    end([int(session) for session, _, _ in scripts], [attempt for _, _, attempt in scripts])
