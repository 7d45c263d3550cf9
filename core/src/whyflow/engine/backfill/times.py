"""The times of a workflow's schedules in a span of days, and the runs that each has had."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from datetime import date, datetime, time

import attrs

from whyflow import reports, structs
from whyflow.contracts.engine import Binding
from whyflow.contracts.store import Put, RunQuery
from whyflow.explain.briefs import read_summary
from whyflow.failures import Refused
from whyflow.runtime import records
from whyflow.runtime.host import Host
from whyflow.times import date_text, time_text, zone_named

MOST_TIMES = 10_000
_DAY = 86400.0
_PAGE = 500


@structs.define
class ScheduledTime:
    """One time of one schedule. `runs` stand for it, newest first, and `pruned` says that others may have.

    unpruned: committing it is a `Conflict` if a run of its hour has been deleted since these were read.
    """

    binding: Binding
    moment: float
    date: str
    runs: list[reports.StoredSummary] = attrs.Factory(list)
    pruned: bool = False
    unpruned: Put | None = None

    @property
    def text(self) -> str:
        return time_text(self.moment)


def read_day(given: date | str) -> date:
    try:
        day = date.fromisoformat(str(given))
    except ValueError:
        day = None
    if day is None or day.year < 1970:
        raise Refused(f"{given} is not a day since 1970.", "Write it like 2030-01-31.", code="invalid")
    return day


def times_between(host: Host, schedules: list[Binding], first: date, last: date) -> list[ScheduledTime]:
    """Those that have come, oldest first. Both days count, in each schedule's own time zone."""
    every = itertools.chain.from_iterable(_times(host, each, first, last) for each in schedules)
    found = list(itertools.islice(every, MOST_TIMES + 1))
    if len(found) > MOST_TIMES:
        message = f"From {first} to {last} there are more than the limit of {MOST_TIMES:,} times."
        raise Refused(message, "Backfill a shorter span at a time.", code="too_large")
    found.sort(key=lambda each: each.moment)
    if found:
        _add_history(host, schedules[0].workflow, found)
    return found


def _times(host: Host, binding: Binding, first: date, last: date) -> Iterator[ScheduledTime]:
    kind, now = host.registry.triggers[binding.kind], host.clock.now()
    assert kind.times is not None
    zone = zone_named(kind.zone(binding.config) if kind.zone else "UTC")
    for moment in kind.times(binding.config, datetime.combine(first, time.min, zone).timestamp() - 1):
        if moment > now or (day := date_text(moment, zone)) > last.isoformat():
            return
        if day >= first.isoformat():
            yield ScheduledTime(binding, moment, day)


def _add_history(host: Host, name: str, times: list[ScheduledTime]) -> None:
    by_text: dict[str, list[ScheduledTime]] = {}
    for each in times:
        by_text.setdefault(each.text, []).append(each)
    runs = [run for run in _scheduled_runs(host, name, times[0].moment) if run["scheduled_for"] in by_text]
    # A retry doesn't name the schedule, but a run of its job does.
    schedule_of = {run["job"]: id for run in runs if (id := run["trigger"].get("id"))}
    for run in runs:
        alike = by_text[run["scheduled_for"] or ""]
        # An edited schedule has another id, so a run that is none of theirs counts for them all.
        for each in [each for each in alike if each.binding.id == schedule_of.get(run["job"])] or alike:
            each.runs.append(run)
    # Read after the runs, so that one which is pruned meanwhile is seen in one or the other.
    hours = dict((kind := records.PRUNED_HOURS.of(name)).items(host.store))
    for each in times:
        hour = records.hour_of(each.text)
        fired = any(run["trigger"]["kind"] == each.binding.kind for run in each.runs)
        each.pruned = hour in hours and not fired
        each.unpruned = records.Snapshot(kind, hour, hours.get(hour)).replace(hours.get(hour))


def has_new_runs(host: Host, name: str, times: list[ScheduledTime]) -> bool:
    """Whether one of these times has had another run, such as a retry, since its runs were read."""
    texts, known = {each.text for each in times}, {run["id"] for each in times for run in each.runs}
    runs = _scheduled_runs(host, name, min(each.moment for each in times))
    return any(run["scheduled_for"] in texts and run["id"] not in known for run in runs)


def _scheduled_runs(host: Host, name: str, earliest: float) -> Iterator[reports.StoredSummary]:
    query = RunQuery(workflow=name, mode="live", created_since=earliest - _DAY)
    while rows := host.store.runs(query, _PAGE):
        yield from (read_summary(row.progress.summary) for row in rows if row.parent is None)
        query = attrs.evolve(query, before=rows[-1].number)
