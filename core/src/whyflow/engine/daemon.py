"""Running services, and the small records that they keep."""

from __future__ import annotations

import contextlib
import logging
import re
import time
from collections.abc import Sequence
from threading import Event, Thread

from whyflow import lazy, reports
from whyflow.contracts.deeds import Deed
from whyflow.contracts.services import Service
from whyflow.contracts.store import Change, Conflict, RunQuery, StoreError
from whyflow.engine import audit
from whyflow.engine.alerts.pulse import Pulse
from whyflow.engine.alerts.raising import Alerts
from whyflow.engine.alerts.troubles import Troubles
from whyflow.engine.housekeeping import Housekeeping
from whyflow.engine.lookup import Lookup
from whyflow.failures import Refused
from whyflow.journal.codec import dumps, loads
from whyflow.loading.file_schema import LABEL
from whyflow.runtime import records
from whyflow.runtime.host import Host
from whyflow.runtime.outbox.courier import Courier
from whyflow.runtime.workers.fitting import labels_in
from whyflow.runtime.workers.heartbeat import Heartbeat, live_services
from whyflow.runtime.workers.service import work
from whyflow.times import time_text
from whyflow.values import Json
from whyflow.words import suggestion

log = logging.getLogger("whyflow")


class Daemon:
    """Runs the services, and keeps their records."""

    def __init__(
        self,
        host: Host,
        lookup: Lookup,
        housekeeping: Housekeeping,
        courier: Courier,
        alerts: Alerts,
        troubles: Troubles,
    ) -> None:
        self._lookup = lookup
        self._alerts = alerts
        self._troubles = troubles
        self._courier = courier
        self._host = host
        self._store = host.store
        self._housekeeping = housekeeping

    def serve(self, only: Sequence[str] = ()) -> None:
        """Run the installed services, or those named, until `stop` is called, and apply `retention`.

        If one fails, the others are stopped and its error is raised, so that a supervisor restarts them all.
        """
        self._import_all()
        services = self._host.registry.services
        for name in set(only) - services.keys():
            raise Refused(f"There is no service {name}.", suggestion(name, services))
        for label in self._host.settings.labels:
            if not re.fullmatch(LABEL.pattern, label):
                raise Refused(f"{label!r} can't be a label.", f"Use {LABEL.rule}, and one --label for each.")
        chosen = [service for name, service in services.items() if not only or name in only]
        holder, stop, errors = self._host.process_lock.enter(), Event(), list[BaseException]()
        with contextlib.ExitStack() as stack:
            stack.callback(self._host.process_lock.leave, holder, left_leases=False)
            heartbeats = [Heartbeat(self._host, each.name, holder) for each in chosen]
            for heartbeat in heartbeats:
                stack.callback(heartbeat.close)
                heartbeat.beat()
            pulse, names = Pulse(self._host, self._alerts), [each.name for each in chosen]
            chores = (
                Service("alerts", lambda _, stop: self._alerts.keep_watch(stop)),
                Service("pulse", lambda _, stop: pulse.keep_calling(stop, holder, names)),
                Service("outbox", lambda _, stop: self._courier.keep_delivering(stop)),
                Service("housekeeping", lambda _, stop: self._housekeeping.keep_house(stop)),
                Service("unclaimed", lambda _, stop: self._housekeeping.tend_unclaimed(stop)),
            )
            for service in (*chosen, *chores):
                stack.callback(self._start_service(service, stop, errors).join)
            stack.callback(stop.set)
            self._keep_beating(heartbeats, errors)
        if errors:
            raise errors[0]

    def _start_service(self, service: Service, stop: Event, errors: list[BaseException]) -> Thread:
        def run() -> None:
            try:
                service.run(self._host.registry.engine, stop)
            except BaseException as error:
                errors.append(error)

        thread = Thread(target=run, name=f"whyflow-{service.name}")
        thread.start()
        return thread

    def _keep_beating(self, heartbeats: list[Heartbeat], errors: list[BaseException]) -> None:
        while not self._host.stops and not errors:
            # A sleep, since a signal handler that set an event here could deadlock on its lock.
            time.sleep(0.2)
            with contextlib.suppress(StoreError):
                for heartbeat in heartbeats:
                    heartbeat.beat()

    def work(self, stop: Event) -> None:
        """The body of the `worker` service. Only under `serve` do commands know that it is alive."""
        self._import_all()
        work(self._host, stop)

    def _import_all(self) -> None:
        """So that no run waits for an import, and a broken plugin is known before runs are claimed for it."""
        lazy.import_all()
        self._host.registry.load_all()

    def status(self) -> reports.StatusReport:
        """The home, the database, the services that are alive, and how many runs are unfinished."""
        alive = live_services(self._host)
        services: list[reports.ServiceReport] = [
            {
                "service": each["service"],
                "machine": each["machine"],
                "pid": int(each["holder"].partition("-")[0]),
                "since": time_text(each["since"]),
                "labels": list(labels_in(each.get("has", ()))),
            }
            for each in alive
        ]
        return {
            "home": str(self._host.home),
            "database": self._store.location,
            "services": services,
            "workers": sum(each["service"] == "worker" for each in services),
            "scheduler": any(each.get("schedules") for each in alive),
            "unfinished": sum(self._store.count_runs(RunQuery(ended=False), "status").values()),
            "needing_a_person": self._lookup.count_needing_people(),
            "undelivered": self._troubles.undelivered(),
        }

    def announce_address(self, url: str) -> None:
        """Say where pages are served. Links in messages lead there, unless `public_url` is set."""
        self._store.commit(Change(puts=[records.ADDRESS.put("pages", url)]))

    def put_record(
        self, kind: str, key: str, value: Json, *, only_new: bool = False, deed: Deed | None = None
    ) -> bool:
        """Keep a service's own JSON value, or with None delete it. Nothing here is redacted.

        With `only_new`, a key that exists is left alone, and the result is False.
        `deed` is entered in the audit record in the same commit.
        """
        put = records.PLUGIN_VALUES.of(kind).put(dumps(key), value, if_absent=only_new)
        entries = [audit.entry(self._host, audit.placed(self._host, deed))] if deed else []
        try:
            self._store.commit(Change(puts=[put, *entries]))
        except Conflict:
            return False
        return True

    def record(self, kind: str, key: str) -> Json:
        return records.PLUGIN_VALUES.of(kind).get(self._store, dumps(key))

    def records(self, kind: str) -> dict[str, Json]:
        return {loads(key): value for key, value in records.PLUGIN_VALUES.of(kind).items(self._store)}
