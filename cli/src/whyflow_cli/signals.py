"""The handling of Ctrl-C and SIGTERM while runs are being driven."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

import whyflow
from whyflow_cli.client import Client


@contextlib.contextmanager
def stopping_on_signals(client: Client, tell: Callable[[str], None]) -> Iterator[None]:
    """The first signal lets steps finish, and the second doesn't. `tell` must be safe in a handler."""
    notices = iter([_first_notice(client.settings.grace)])

    def stop(*_: object) -> None:
        client.stop()
        tell(next(notices, "Stopping at once."))

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            # A closed terminal stops it too, unless it was started under nohup.
            hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
            for number in (signal.SIGINT, signal.SIGTERM, *hangup):
                stack.callback(signal.signal, number, signal.signal(number, stop))
        yield


def _first_notice(grace: float | None) -> str:
    if grace is None:
        return "Leaving. The server goes on."
    seconds = whyflow.duration_text(grace)
    return f"Stopping: steps under way have {seconds} to finish. Press Ctrl-C again to stop at once."
