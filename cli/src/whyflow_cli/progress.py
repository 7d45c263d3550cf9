"""The display of a followed run. It has a thread of its own, since the main one drives the run."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import whyflow
from whyflow_cli.client import Client
from whyflow_cli.display.lines import Span, View, dim, line, rows_of
from whyflow_cli.display.screen import Screen
from whyflow_cli.views import runs
from whyflow_cli.views.words import count, workflow_of

if TYPE_CHECKING:
    from rich.live import Live

_FRAME_SECONDS = 0.1
_TALLY_SECONDS = 5.0
_LONG = 10_000
_UNTOLD = ("run_created", "run_admitted", "attempt_resumed", "run_started", "run_ended", "effect_ended")


class Progress:
    """A live view on a terminal, and elsewhere a line for each event. `notice` gives a remark to show.

    `last_view` is what a terminal's view came to, if the run is too long to read again for a waterfall.
    """

    def __init__(self, client: Client, notice: Callable[[], str]) -> None:
        self._client = client
        self._notice = notice
        self._screen = Screen.err()
        self._over = threading.Event()
        self._thread: threading.Thread | None = None
        self._live: Live | None = None
        self.last_view: whyflow.reports.ProgressReport | None = None
        self._noticed = ""
        self._tally_at = time.monotonic() + _TALLY_SECONDS

    def begin(self, run: str, *, new: bool = True) -> None:
        """Of a run that isn't `new`, only what happens from now on is told."""
        self._watch = self._client.watch(run)
        if not new and not self._screen.coloured:
            self._watch.new_timeline()
        elif not self._screen.coloured:
            progress = self._watch.progress()
            self._screen.show([line(workflow_of(progress), right=f"run {progress['id']}")])
        self._thread = threading.Thread(target=self._keep_showing, name="whyflow-progress", daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self._thread is not None:
            self._over.set()
            self._thread.join()

    def _keep_showing(self) -> None:
        pause = _FRAME_SECONDS
        while not self._over.wait(pause):
            began = time.monotonic()
            self._attempt(self._draw if self._screen.coloured else self._tell)
            # A large run is shown less often, so that showing it never takes much from running it.
            pause = max(_FRAME_SECONDS, min(2.0, 4 * (time.monotonic() - began)))
        if not self._screen.coloured:
            self._attempt(self._tell)
        elif self._live is not None:
            self._attempt(self._live.stop)
            self._attempt(self._keep_last_view)

    def _keep_last_view(self) -> None:
        self._catch_up()
        view = self._watch.progress()
        lengths = (step["loop"]["total"] if step["loop"] else step["round"] for step in view["steps"])
        self.last_view = view if any((length or 0) > _LONG for length in lengths) else None

    def _attempt(self, action: Callable[[], None]) -> None:
        """Neither an outage of the database nor a lost terminal is the display's to report."""
        with contextlib.suppress(whyflow.Refused, OSError):
            action()

    def _draw(self) -> None:
        from rich.live import Live

        from whyflow_cli.views.waterfall import live

        screen = self._screen
        self._catch_up()
        frame = [*live(self._watch.progress(), screen.console.height - 4), *self._remark(self._notice())]
        if self._live is None:
            self._live = Live(console=screen.console, auto_refresh=False, transient=True)
            self._live.start()
        self._live.update(screen.segments(rows_of(frame, screen.width)), refresh=True)

    def _tell(self) -> None:
        self._catch_up(lambda: self._screen.show(self._news()))

    def _catch_up(self, after_each: Callable[[], None] = lambda: None) -> None:
        """In parts, since a long loop can make events faster than this thread gets to read them."""
        while True:
            self._watch.refresh(part=True)
            after_each()
            if not self._watch.behind:
                return

    def _news(self) -> View:
        if (notice := self._notice()) != self._noticed:
            self._noticed = notice
            yield from self._remark(notice)
        for entry in self._watch.new_timeline():
            if entry["type"] not in _UNTOLD and (entry["item"] is None or entry["level"] != "info"):
                yield from runs.event(entry)
        if time.monotonic() >= self._tally_at:
            self._tally_at = time.monotonic() + _TALLY_SECONDS
            for step in self._watch.progress()["steps"]:
                if (loop := step["loop"]) and step["status"] == "running":
                    yield line(dim(f"  {step['id']}: {loop['done']:,} of {count(loop['total'], 'item')}."))

    def _remark(self, notice: str) -> View:
        if notice:
            yield line(Span(notice, "yellow"))
