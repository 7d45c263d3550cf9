"""When an alert speaks: at once for new trouble, then with counts at growing intervals, and on recovery."""

from __future__ import annotations

from typing import Literal, TypeAlias

import attrs

from whyflow import structs

FIRST_PAUSE = 900.0
_LONGEST_PAUSE = 4 * 3600.0
_MOST_CAUSES = 10

STALLED = "stalled"
"""The one cause of late runs, times that started nothing and silence, since each brings on the others."""
_OTHER = "other"

Mended: TypeAlias = Literal["success", "clean_success"] | None


@structs.frozen
class Draft:
    """A message before it is sealed. `run` is the one that its link leads to."""

    title: str
    lines: list[str]
    tone: Literal["info", "success", "warning", "failure"]
    run: str | None = None


@structs.define
class Alarm:
    """Alike news of one workflow.

    mended_by: what ends it, if anything does. untold: how often each status came since the last message.
    open: the trouble lasts. said_open: the last message said so.
    """

    latest: Draft
    at: float
    mended_by: Mended
    quiet_until: float
    pause: float = FIRST_PAUSE
    untold: dict[str, int] = attrs.Factory(dict)
    open: bool = False
    said_open: bool = False

    def take_counts(self, now: float) -> dict[str, int]:
        counts, self.untold, self.said_open = self.untold, {}, self.open
        self.pause = min(self.pause * 2, _LONGEST_PAUSE) if self.open or not self.mended_by else FIRST_PAUSE
        self.quiet_until = now + self.pause
        return counts


@structs.define
class Alarms:
    """What one alert has raised for one workflow, by cause. `letter` is the last that it posted."""

    by_cause: dict[str, Alarm] = attrs.Factory(dict)
    letter: str | None = None

    def note(self, cause: str, status: str, words: Draft, at: float, mended_by: Mended, now: float) -> bool:
        """Take in a piece of news, and say whether it is the first of its kind, which is told at once."""
        self.forget_spent(now)
        if cause not in (*self.by_cause, STALLED) and len(self.by_cause) >= _MOST_CAUSES:
            cause = f"{_OTHER}:{mended_by}"
        lasts = mended_by is not None
        if (alarm := self.by_cause.get(cause)) is None:
            self.by_cause[cause] = Alarm(words, at, mended_by, now + FIRST_PAUSE, open=lasts, said_open=lasts)
            return True
        alarm.untold[status] = alarm.untold.get(status, 0) + 1
        alarm.latest, alarm.at, alarm.open = words, max(at, alarm.at), lasts
        return False

    def forget_spent(self, now: float) -> None:
        self.by_cause = {
            cause: alarm
            for cause, alarm in self.by_cause.items()
            if alarm.open or alarm.untold or now < alarm.quiet_until
        }
