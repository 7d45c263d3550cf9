"""Watching a run on a server, by asking less often the longer it takes."""

from __future__ import annotations

import time
from collections.abc import Callable

from whyflow import Json, reports


class Pace:
    """The pauses between looks: a twentieth of the time so far, from 50 ms to a second."""

    def __init__(self) -> None:
        self._began = self._last = time.monotonic()

    def wait(self) -> None:
        pause = min(1.0, max(0.05, (self._last - self._began) / 20))
        time.sleep(max(0.0, self._last + pause - time.monotonic()))
        self._last = time.monotonic()


class RemoteWatch:
    """A live view of one run. `ended` is as of the last logs."""

    def __init__(self, call: Callable[..., Json], run: str) -> None:
        self.ended = self.behind = False
        self._call = call
        self._run = run
        self._pace = Pace()
        self._timeline_at = self._logs_at = 0

    def refresh(self, *, part: bool = False) -> bool:
        """Each question below is answered afresh, so this only keeps them apart."""
        self._pace.wait()
        return True

    def progress(self) -> reports.ProgressReport:
        found: reports.ProgressReport = self._call("progress", run=self._run)
        return found

    def new_timeline(self) -> list[reports.EventReport]:
        found: list[reports.EventReport] = self._call("new_timeline", run=self._run, start=self._timeline_at)
        self._timeline_at = found[-1]["index"] + 1 if found else self._timeline_at
        return found

    def new_logs(self, step: str | None, item: Json) -> list[reports.LogReport]:
        news = self._call("new_logs", run=self._run, step=step, item=item, start=self._logs_at)
        found: list[reports.LogReport] = news["logs"]
        self.ended, self._logs_at = news["ended"], found[-1]["index"] + 1 if found else self._logs_at
        return found
