"""Following one run as it goes."""

from __future__ import annotations

from collections.abc import Callable

from whyflow import explain, reports
from whyflow.contracts.store import RunRow
from whyflow.items import ItemChoice
from whyflow.journal.state import RunState
from whyflow.runtime.host import Host
from whyflow.runtime.runs import replay


class Watch:
    """A live view of one run, for one thread. `refresh` reads only what is new."""

    def __init__(self, host: Host, row: RunRow, facts: Callable[[], explain.Facts]) -> None:
        self._facts = facts
        self._host, self._row = host, row
        self._reader = replay.Reader(host, row, progress=True)
        self._clock = host.clock
        self._timeline_at = self._logs_at = 0

    @property
    def ended(self) -> bool:
        return self._reader.state.ended is not None

    @property
    def behind(self) -> bool:
        """Whether the last refresh stopped before it had come to the end of what was new."""
        return self._reader.behind

    def refresh(self, *, part: bool = False) -> bool:
        """True if anything has happened since the last call.

        part: read a few thousand events at most, so that a great deal of news is never all in memory.
        """
        self._reader.forget()
        return self._reader.refresh(part=part)

    def progress(self) -> reports.ProgressReport:
        return explain.progress(self._reader.state, self._clock.now())

    def new_timeline(self) -> list[reports.EventReport]:
        """The entries that no earlier call has returned."""
        entries = self.timeline(self._timeline_at)
        self._timeline_at = self._reader.forgotten + len(self._reader.state.events)
        return entries

    def new_logs(self, step: str | None = None, item: ItemChoice = None) -> list[reports.LogReport]:
        state = self._whole()
        start, self._logs_at = self._logs_at, len(state.events)
        return explain.logs(state, step, item, start)

    def report(self, *, brief: bool = False) -> reports.RunReport:
        """The run document. Like those below, it is the engine's answer without reading the run anew.

        brief: leave out what grows with a loop, which is its items and the run's effects and calls.
        """
        return explain.report(*self._look(), brief=brief)

    def step_report(self, step: str, item: ItemChoice = None, *, brief: bool = False) -> reports.StepReport:
        state, facts = self._look()
        return explain.step_report(state, step, item, facts=facts, brief=brief)

    def effects(self) -> list[reports.EffectReport]:
        return explain.effects(self._whole())

    def timeline(self, start: int = 0) -> list[reports.EventReport]:
        """The entries whose `index` is `start` or more."""
        if self._reader.forgotten and start <= self._reader.forgotten:
            self._whole()
        forgotten = self._reader.forgotten
        entries = explain.timeline(self._reader.state, start - forgotten)
        for entry in entries if forgotten else ():
            entry["index"] += forgotten
        return entries

    def logs(
        self, step: str | None = None, item: ItemChoice = None, start: int = 0
    ) -> list[reports.LogReport]:
        return explain.logs(self._whole(), step, item, start)

    def _look(self) -> tuple[RunState, explain.Facts]:
        """In this order, so that the status never runs ahead of the steps, nor lags behind their end."""
        facts = self._facts()
        ended = self.ended
        self.refresh()
        state = self._whole()
        return state, self._facts() if self.ended and not ended else facts

    def _whole(self) -> RunState:
        """Progress and the timeline need few of a run's values, so the rest are read on demand."""
        if not self._reader.whole:
            self._reader = replay.Reader(self._host, self._row)
        return self._reader.state
