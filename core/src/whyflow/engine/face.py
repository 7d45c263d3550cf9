"""The engine's public face. The work is done by services, each of which is given what it needs."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import platformdirs
import pluggy

from whyflow.contracts.store import Store
from whyflow.engine.accounts import AccountAdmin
from whyflow.engine.alerts.listeners import Listeners
from whyflow.engine.alerts.raising import Alerts
from whyflow.engine.alerts.troubles import Troubles
from whyflow.engine.artifacts import Artifacts
from whyflow.engine.audit import Audit
from whyflow.engine.backfill.service import Backfills
from whyflow.engine.backtest.service import Backtests
from whyflow.engine.catalog import Catalog
from whyflow.engine.daemon import Daemon
from whyflow.engine.decisions.recipients import Recipients
from whyflow.engine.decisions.service import Decisions
from whyflow.engine.edits.service import Edits
from whyflow.engine.emitting import Emitter
from whyflow.engine.following import Following
from whyflow.engine.housekeeping import Housekeeping
from whyflow.engine.lookup import Lookup
from whyflow.engine.once import Once
from whyflow.engine.projects.service import Projects
from whyflow.engine.pruning import Pruner
from whyflow.engine.publishing import Publisher
from whyflow.engine.reading import Reports
from whyflow.engine.retry.cause_retries import CauseRetries
from whyflow.engine.retry.causes import Causes
from whyflow.engine.retry.service import Retries
from whyflow.engine.starting import Starter
from whyflow.engine.stopping import Stops
from whyflow.engine.test_cases import TestCases
from whyflow.engine.triggers.bindings import Bindings
from whyflow.engine.triggers.firing import Firings
from whyflow.engine.triggers.listing import TriggerReports
from whyflow.engine.triggers.news import NewsDesk
from whyflow.engine.triggers.run_events import RunEvents
from whyflow.engine.undo.service import Undos
from whyflow.engine.workflows import Workflows
from whyflow.runtime.host import Clock, Host
from whyflow.runtime.outbox.courier import Courier
from whyflow.settings import Settings

P = ParamSpec("P")
R = TypeVar("R")


def _services(host: Host) -> dict[str, Any]:
    services = [
        lookup := Lookup(host),
        courier := Courier(host),
        following := Following(host, lookup, courier),
        workflows := Workflows(host),
        starter := Starter(host, lookup, following, workflows),
        reading := Reports(host, lookup),
        Artifacts(host, lookup),
        Catalog(host),
        Edits(host, lookup, workflows),
        Audit(host),
        Emitter(host),
        Once(host),
        stops := Stops(host, lookup, following),
        AccountAdmin(host, following, stops),
        decisions := Decisions(host, lookup, following),
        Recipients(host, lookup, reading, decisions),
        retries := Retries(host, lookup, following, workflows, starter, decisions),
        Undos(host, lookup, following),
        causes := Causes(host, lookup),
        CauseRetries(host, lookup, following, causes, retries),
        cases := TestCases(host, lookup, workflows, starter),
        backtests := Backtests(host, workflows),
        Publisher(host, lookup, workflows, cases, backtests),
        Projects(host, cases, backtests),
        pruner := Pruner(host, lookup),
        bindings := Bindings(host),
        firings := Firings(host, lookup, workflows, bindings),
        Backfills(host, lookup, following, workflows, bindings),
        desk := NewsDesk(host, lookup),
        listeners := Listeners(host),
        alerts := Alerts(host, lookup, causes, desk, listeners),
        troubles := Troubles(host, lookup, desk, listeners, courier),
        RunEvents(host, lookup, firings, desk),
        TriggerReports(host, bindings, firings, troubles),
        housekeeping := Housekeeping(host, following, stops, pruner, bindings),
        Daemon(host, housekeeping, courier, alerts, troubles),
    ]
    return {type(each).__name__: each for each in services}


def _by(method: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Engine, P], R]:
    """A method of the engine that has the signature and the docstring of the service's, and calls it."""
    service, name = method.__qualname__.split(".")

    @functools.wraps(method)
    def call(self: Engine, /, *arguments: P.args, **options: P.kwargs) -> R:
        result: R = getattr(self._services[service], name)(*arguments, **options)
        return result

    return call


def default_home() -> Path:
    """`WHYFLOW_HOME`, or else the user's data folder."""
    folder = os.environ.get("WHYFLOW_HOME") or platformdirs.user_data_dir("whyflow")
    return Path(folder).expanduser().absolute()


class Engine:
    """Runs workflows and answers questions about them. Threads may share one.

    Wherever a run is named, it may be by id, a unique prefix of one, `last` or `last:NAME`. Whatever an
    engine declines raises `Refused`, and changes nothing. Reports are plain JSON values, redacted.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        database: str | Store | None = None,
        plugins: Iterable[object] = (),
        installed_plugins: bool = True,
        settings: Mapping[str, Any] | None = None,
        clock: Clock | None = None,
    ) -> None:
        """Nothing is created until something is written.

        home: by default `WHYFLOW_HOME`, or else the user's data folder.
        database: an address or a store; by default `WHYFLOW_DATABASE`, or else SQLite in the home folder.
        settings: values that overrule `settings.yaml`, with durations in seconds.
        """
        database = os.environ.get("WHYFLOW_DATABASE") if database is None else database
        self.home = Path(home).expanduser().absolute() if home else default_home()
        self._host = Host(
            self.home, database, plugins, installed_plugins, clock or Clock(), dict(settings or {})
        )
        self._host.registry.engine = self
        self._services = _services(self._host)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._host.close()

    def stop(self) -> None:
        """Start nothing new, let steps under way finish within the grace, and hand the runs on.

        A second call skips the grace. Safe in a signal handler. It is final, so that a stop which comes
        just before a start isn't lost: to drive runs again, open another engine.
        """
        self._host.stop()

    @property
    def settings(self) -> Settings:
        return self._host.settings

    def now(self) -> float:
        return self._host.clock.now()

    @property
    def plugin_manager(self) -> pluggy.PluginManager:
        """For a host, such as the command line, that declares hooks of its own."""
        return self._host.registry.manager

    load = _by(Workflows.load)
    load_edit = _by(Workflows.load_edit)
    check = _by(Workflows.check)
    workflow = _by(Workflows.workflow)
    read_inputs = _by(Workflows.read_inputs)

    run = _by(Starter.run)
    uploads = _by(Starter.uploads)

    follow = _by(Following.follow)
    glance = _by(Following.glance)

    resume = _by(Stops.resume)
    cancel = _by(Stops.cancel)
    kill = _by(Stops.kill)

    approve = _by(Decisions.approve)
    reject = _by(Decisions.reject)
    answer = _by(Decisions.answer)
    resolve = _by(Decisions.resolve)
    check_resolve = _by(Decisions.check_resolve)
    forget = _by(Decisions.forget)

    emit = _by(Emitter.emit)
    call_back = _by(Emitter.call_back)

    pending_for = _by(Recipients.pending_for)
    request_outcome = _by(Recipients.request_outcome)
    link = _by(Recipients.link)
    decide_by_link = _by(Recipients.decide_by_link)

    retry_plan = _by(Retries.retry_plan)
    retry = _by(Retries.retry)
    rerun_plan = _by(Retries.rerun_plan)
    rerun = _by(Retries.rerun)
    workflow_of = _by(Retries.workflow_of)

    runs_by_cause = _by(Causes.runs_by_cause)
    undo_plan = _by(Undos.undo_plan)
    undo = _by(Undos.undo)
    retry_cause_plan = _by(CauseRetries.retry_cause_plan)
    retry_cause = _by(CauseRetries.retry_cause)

    get = _by(Lookup.get)

    runs = _by(Reports.runs)
    count_runs = _by(Reports.count_runs)
    pending = _by(Reports.pending)
    report = _by(Reports.report)
    step_report = _by(Reports.step_report)
    why = _by(Reports.why)
    source = _by(Reports.source)
    timeline = _by(Reports.timeline)
    logs = _by(Reports.logs)
    effects = _by(Reports.effects)
    effect_with_key = _by(Reports.effect_with_key)
    conversation = _by(Reports.conversation)
    calls = _by(Reports.calls)
    call = _by(Reports.call)
    compare = _by(Reports.compare)
    evaluate = _by(Reports.evaluate)
    watch = _by(Reports.watch)

    artifacts = _by(Artifacts.artifacts)
    open_artifact = _by(Artifacts.open_artifact)

    test = _by(TestCases.test)
    case_from_run = _by(TestCases.case_from_run)

    backtest = _by(Backtests.backtest)

    check_edit = _by(Edits.check_edit)
    save_edit = _by(Edits.save_edit)
    evaluate_at = _by(Edits.evaluate_at)

    publish = _by(Publisher.publish)
    workflows = _by(Publisher.workflows)
    versions = _by(Publisher.versions)
    version = _by(Publisher.version)
    diff = _by(Publisher.diff)
    delete_workflow = _by(Publisher.delete_workflow)

    publish_project = _by(Projects.publish_project)
    missing_files = _by(Projects.missing_files)

    delete_run = _by(Pruner.delete_run)
    prune = _by(Pruner.prune)

    bindings = _by(Bindings.bindings)
    enable = _by(Bindings.enable)
    disable = _by(Bindings.disable)

    fire = _by(Firings.fire)
    record_firing = _by(Firings.record_firing)
    cursor = _by(Firings.cursor)
    move_cursor = _by(Firings.move_cursor)
    run_at_work = _by(Firings.run_at_work)

    backfill_plan = _by(Backfills.backfill_plan)
    backfill = _by(Backfills.backfill)

    fire_for_runs = _by(RunEvents.fire_for_runs)

    triggers = _by(TriggerReports.triggers)
    why_not_started = _by(TriggerReports.why_not_started)

    create_account = _by(AccountAdmin.create_account)
    accounts = _by(AccountAdmin.accounts)
    disable_account = _by(AccountAdmin.disable_account)
    enable_account = _by(AccountAdmin.enable_account)

    audit = _by(Audit.audit)
    record_deed = _by(Audit.record_deed)
    acting_as = _by(Audit.acting_as)

    once = _by(Once.once)

    troubles = _by(Troubles.troubles)
    undelivered = _by(Troubles.undelivered)
    health = _by(Troubles.health)

    serve = _by(Daemon.serve)
    work = _by(Daemon.work)
    status = _by(Daemon.status)
    announce_address = _by(Daemon.announce_address)
    put_record = _by(Daemon.put_record)
    record = _by(Daemon.record)
    records = _by(Daemon.records)

    plugins = _by(Catalog.plugins)
    node_types = _by(Catalog.node_types)
    schema = _by(Catalog.schema)
    tools = _by(Catalog.tools)
