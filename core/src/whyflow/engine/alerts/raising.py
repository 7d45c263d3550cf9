"""Raising alerts. A piece of news, its alarm and its letter are one commit, so each is told once."""

from __future__ import annotations

import contextlib
import logging
import time
from collections import Counter
from threading import Event

import attrs

from whyflow.contracts.notifiers import Message
from whyflow.contracts.store import Change, Conflict, Put, RunQuery, StoreError
from whyflow.engine.alerts import wording
from whyflow.engine.alerts.alarms import STALLED, Alarm, Alarms, Draft, Mended
from whyflow.engine.alerts.listeners import Alert, Listeners
from whyflow.engine.lookup import Lookup
from whyflow.engine.retry.causes import Causes
from whyflow.engine.triggers import news
from whyflow.engine.triggers.news import News, NewsDesk
from whyflow.journal.codec import dumps, loads
from whyflow.runtime import records
from whyflow.runtime.host import Host
from whyflow.runtime.ids import new_id
from whyflow.runtime.outbox import letters
from whyflow.runtime.outbox.links import base_url
from whyflow.runtime.records import RecordKind

_LOOK_SECONDS = 1.0
_SAVE_SECONDS = 60.0
# Another machine's settings may still have an alert that this one's lack.
_FORGET_SECONDS = 3600.0
_RECENT_SUCCESSES = 20

log = logging.getLogger("whyflow")


def _load(text: str) -> Alarms:
    stored = loads(text)
    found = {
        key: Alarm(**each | {"latest": Draft(**each["latest"])}) for key, each in stored["by_cause"].items()
    }
    return Alarms(found, stored["letter"])


_ALARMS = RecordKind(records.ALARMS.name, _load, lambda alarms: dumps(attrs.asdict(alarms)))


class Alerts:
    """Turns news into letters. `looked_at` is the monotonic time of the last look that met no fault."""

    def __init__(
        self, host: Host, lookup: Lookup, causes: Causes, desk: NewsDesk, listeners: Listeners
    ) -> None:
        self._host = host
        self._store = host.store
        self._lookup = lookup
        self._causes = causes
        self._desk = desk
        self._listeners = listeners
        self._cursors: dict[str, float] = {}
        self._faults: dict[str, type] = {}
        self.looked_at: float | None = None

    def keep_watch(self, stop: Event) -> None:
        """A daemon's chore. With very many alerts it looks less often, to leave the processor to the runs."""
        pause = _LOOK_SECONDS
        while not stop.wait(pause):
            began = time.thread_time()
            try:
                self.raise_alerts()
            except Exception as error:
                self._log_once("", error)
            pause = min(max(_LOOK_SECONDS, 10 * (time.thread_time() - began)), 30.0)

    def raise_alerts(self) -> None:
        """Post what the alerts have to say now."""
        alerts, well = self._listeners.in_force(self._host.versions.heads()), True
        for alert in alerts:
            try:
                self._look(alert)
            except Conflict:
                continue  # Another daemon is at it. The next look finds what that one leaves.
            except Exception as error:
                self._log_once(alert.listener.id, error)
                well = False
        self._forget_others({alert.listener.id for alert in alerts})
        if well:
            self._faults, self.looked_at = {}, time.monotonic()

    def _log_once(self, id: str, error: Exception) -> None:
        if self._faults.get(id) is not type(error) and not isinstance(error, StoreError):
            log.error("An alert is put off by a fault.", exc_info=error)
        self._faults[id] = type(error)

    def _look(self, alert: Alert) -> None:
        listener, began = alert.listener, self._store.now()
        saved = records.ALERTS.read(self._store, listener.id)
        # The cursor is the store's time, and `since` the engine's. One that lies ahead had a wrong clock.
        cursor = max(self._cursors.get(listener.id, 0.0), saved.value["cursor"] if saved.value else 0.0)
        if not 0 < cursor <= began + news.OVERLAP_SECONDS:
            cursor = began - max(0.0, self._host.clock.now() - listener.since)
        for each in self._desk.untold(listener, cursor):
            if self._host.stops:
                return
            self._take(alert, each)
        for workflow, _ in self._store.records(_ALARMS.of(listener.id).name):
            self._follow_up(alert, workflow)
        self._cursors[listener.id] = began
        if saved.value is None or abs(began - saved.value["cursor"]) > _SAVE_SECONDS:
            self._store.commit(Change(puts=[saved.replace({"since": listener.since, "cursor": began})]))

    def _take(self, alert: Alert, item: News) -> None:
        if alert.shared and item.row and item.row.parent and item.status != news.NEEDS_PERSON:
            return  # Its parent tells of it.
        stored = _ALARMS.of(alert.listener.id).read(self._store, item.workflow)
        alarms, (cause, words, mended_by) = stored.value or Alarms(), self._sort(alert, item)
        is_first = alarms.note(cause, item.status, words, item.at, mended_by, self._host.clock.now())
        posted = self._post(alert, item.workflow, alarms, words) if is_first else []
        self._store.commit(Change(puts=[item.mark, stored.replace(alarms), *posted]))

    def _sort(self, alert: Alert, item: News) -> tuple[str, Draft, Mended]:
        """The cause under which news is counted, its words, and what would end it."""
        definition = alert.definition
        if item.firing is not None:
            return STALLED, wording.not_run(item.firing, definition.details), "success"
        if item.row is None:
            words = wording.silent(item.workflow, definition.silent_after or 0, item.last_success)
            return STALLED, words, "success"
        run = self._lookup.summary(item.row, whole=False)
        if item.status == news.LATE:
            return STALLED, wording.late(run, definition.late_after or 0), "success"
        words = wording.of_run(item.status, run, item.request, definition.details)
        if item.request is not None:
            return f"{item.request['kind']}:{item.request['step']}", words, None
        if item.status == news.HANDLED:
            return f"{item.status}:{','.join(sorted(run['handled_failures']))}", words, "clean_success"
        if item.status in ("failed", "expired"):
            return self._causes.id_of(item.row), words, "success"
        return item.status, words, None

    def _follow_up(self, alert: Alert, workflow: str) -> None:
        """Tell of a recovery, and give the counts that are due."""
        stored, now = _ALARMS.of(alert.listener.id).read(self._store, workflow), self._host.clock.now()
        if (alarms := stored.value) is None:
            return
        before, posted = _ALARMS.dump(alarms), self._recovery(alert, workflow, alarms)
        # While a letter is stuck, counts only grow, so that an outage doesn't end in a flood.
        stuck = alarms.letter is not None and records.LETTERS.get(self._store, alarms.letter) is not None
        for alarm in alarms.by_cause.values():
            if alarm.untold and now >= alarm.quiet_until and not stuck:
                posted += self._post(
                    alert, workflow, alarms, wording.counts(workflow, alarm, alarm.take_counts(now))
                )
        alarms.forget_spent(now)
        if _ALARMS.dump(alarms) != before or not (alarms.by_cause or stuck):
            self._store.commit(
                Change(puts=[stored.replace(alarms if alarms.by_cause or stuck else None), *posted])
            )

    def _recovery(self, alert: Alert, workflow: str, alarms: Alarms) -> list[Put]:
        told, run = list[Alarm](), ""
        for cause, alarm in alarms.by_cause.items():
            if alarm.open and (mender := self._mender(alert, workflow, cause, alarm)):
                alarm.open, run = False, mender
                told += [alarm] * alarm.said_open
        if not told:
            return []
        untold = sum((Counter(each.take_counts(self._host.clock.now())) for each in told), Counter[str]())
        return self._post(alert, workflow, alarms, wording.recovered(workflow, run, told, untold))

    def _mender(self, alert: Alert, workflow: str, cause: str, alarm: Alarm) -> str | None:
        """The run whose success has ended an alarm."""
        late_after = alert.definition.late_after
        if cause == STALLED and late_after and self._desk.unfinished(workflow, late_after):
            return None
        query = RunQuery(workflow=workflow, statuses=["succeeded"], mode="live")
        for row in self._store.runs(query, _RECENT_SUCCESSES):
            is_enough = alarm.mended_by == "success" or not news.has_handled_failures(row)
            ended_at = row.progress.ended_at or 0.0
            if is_enough and ended_at > alarm.at and not self._desk.is_ahead(ended_at):
                return row.id
        return None

    def _post(self, alert: Alert, workflow: str, alarms: Alarms, words: Draft) -> list[Put]:
        head = self._host.versions.find_head(workflow)
        letter = letters.Letter(
            id=f"alert-{new_id()}",
            connection=alert.definition.connection,
            about=words.title,
            due=self._host.clock.now(),
            workflow=workflow,
            project=head.project if head else None,
            shared=alert.shared,
            after=alarms.letter,
        )
        alarms.letter = letter.id
        lines = [*words.lines, self._link(workflow, words.run)]
        return letters.post(self._host, letter, Message(words.title, "\n".join(lines), words.tone))

    def _link(self, workflow: str, run: str | None) -> str:
        """An alert mustn't wait for an address, so without one it names a command."""
        if base_url(self._host) is None:
            return f"See: whyflow why {run or workflow}"
        return f"{letters.BASE}/runs/{run}" if run else f"{letters.BASE}/workflows/{workflow}"

    def _forget_others(self, in_force: set[str]) -> None:
        for id, saved in records.ALERTS.items(self._store):
            if id not in in_force and self._store.now() - saved["cursor"] > _FORGET_SECONDS:
                alarms = _ALARMS.of(id)
                puts = [alarms.put(workflow, None) for workflow, _ in self._store.records(alarms.name)]
                with contextlib.suppress(Conflict):
                    self._store.commit(Change(puts=[records.ALERTS.put(id, None), *puts]))
                self._cursors.pop(id, None)
