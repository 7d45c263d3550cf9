"""The engine's public face. The work is done by services, each of which is given what it needs."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

import pluggy

from whyflow.contracts.store import Store
from whyflow.engine import services
from whyflow.runtime.host import Clock, Host
from whyflow.settings import Settings

P = ParamSpec("P")
R = TypeVar("R")


class _Method:
    """Stands for a method of the engine until it is first read, which imports its service."""

    def __init__(self, find: Callable[[], Callable[..., Any]]) -> None:
        self._find = find

    def __get__(self, engine: Engine | None, owner: type) -> Any:
        method = self._find()
        service, name = method.__qualname__.split(".")

        @functools.wraps(method)
        def call(self: Engine, /, *arguments: Any, **options: Any) -> Any:
            return getattr(self._services[service], name)(*arguments, **options)

        setattr(Engine, name, call)
        return call.__get__(engine, owner)


def _by(find: Callable[[], Callable[Concatenate[Any, P], R]]) -> Callable[Concatenate[Engine, P], R]:
    """A method of the engine that has the signature and the docstring of the service's, and calls it."""
    return cast("Any", _Method(find))  # type: ignore[no-any-return]


def default_home() -> Path:
    """`WHYFLOW_HOME`, or else the user's data folder."""
    if not (folder := os.environ.get("WHYFLOW_HOME")):
        import platformdirs

        folder = platformdirs.user_data_dir("whyflow")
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
        self._services = services.Services(self._host)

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

    load = _by(lambda: services.Workflows.load)
    load_edit = _by(lambda: services.Workflows.load_edit)
    check = _by(lambda: services.Workflows.check)
    workflow = _by(lambda: services.Workflows.workflow)
    read_inputs = _by(lambda: services.Workflows.read_inputs)

    run = _by(lambda: services.Starter.run)
    uploads = _by(lambda: services.Starter.uploads)

    follow = _by(lambda: services.Following.follow)
    glance = _by(lambda: services.Following.glance)

    resume = _by(lambda: services.Stops.resume)
    cancel = _by(lambda: services.Stops.cancel)
    kill = _by(lambda: services.Stops.kill)

    approve = _by(lambda: services.Decisions.approve)
    reject = _by(lambda: services.Decisions.reject)
    answer = _by(lambda: services.Decisions.answer)
    resolve = _by(lambda: services.Decisions.resolve)
    check_resolve = _by(lambda: services.Decisions.check_resolve)
    forget = _by(lambda: services.Decisions.forget)

    emit = _by(lambda: services.Emitter.emit)
    call_back = _by(lambda: services.Emitter.call_back)

    pending_for = _by(lambda: services.Recipients.pending_for)
    request_outcome = _by(lambda: services.Recipients.request_outcome)
    link = _by(lambda: services.Recipients.link)
    decide_by_link = _by(lambda: services.Recipients.decide_by_link)

    retry_plan = _by(lambda: services.Retries.retry_plan)
    retry = _by(lambda: services.Retries.retry)
    rerun_plan = _by(lambda: services.Retries.rerun_plan)
    rerun = _by(lambda: services.Retries.rerun)
    workflow_of = _by(lambda: services.Retries.workflow_of)

    runs_by_cause = _by(lambda: services.Causes.runs_by_cause)
    undo_plan = _by(lambda: services.Undos.undo_plan)
    undo = _by(lambda: services.Undos.undo)
    retry_cause_plan = _by(lambda: services.CauseRetries.retry_cause_plan)
    retry_cause = _by(lambda: services.CauseRetries.retry_cause)

    get = _by(lambda: services.Lookup.get)

    runs = _by(lambda: services.Reports.runs)
    count_runs = _by(lambda: services.Reports.count_runs)
    pending = _by(lambda: services.Reports.pending)
    report = _by(lambda: services.Reports.report)
    step_report = _by(lambda: services.Reports.step_report)
    why = _by(lambda: services.Reports.why)
    source = _by(lambda: services.Reports.source)
    timeline = _by(lambda: services.Reports.timeline)
    logs = _by(lambda: services.Reports.logs)
    effects = _by(lambda: services.Reports.effects)
    effect_with_key = _by(lambda: services.Reports.effect_with_key)
    conversation = _by(lambda: services.Reports.conversation)
    calls = _by(lambda: services.Reports.calls)
    call = _by(lambda: services.Reports.call)
    compare = _by(lambda: services.Reports.compare)
    evaluate = _by(lambda: services.Reports.evaluate)
    watch = _by(lambda: services.Reports.watch)

    artifacts = _by(lambda: services.Artifacts.artifacts)
    open_artifact = _by(lambda: services.Artifacts.open_artifact)

    test = _by(lambda: services.TestCases.test)
    case_from_run = _by(lambda: services.TestCases.case_from_run)

    backtest = _by(lambda: services.Backtests.backtest)

    check_edit = _by(lambda: services.Edits.check_edit)
    save_edit = _by(lambda: services.Edits.save_edit)
    evaluate_at = _by(lambda: services.Edits.evaluate_at)

    publish = _by(lambda: services.Publisher.publish)
    workflows = _by(lambda: services.Publisher.workflows)
    versions = _by(lambda: services.Publisher.versions)
    version = _by(lambda: services.Publisher.version)
    diff = _by(lambda: services.Publisher.diff)
    delete_workflow = _by(lambda: services.Publisher.delete_workflow)

    publish_project = _by(lambda: services.Projects.publish_project)
    missing_files = _by(lambda: services.Projects.missing_files)

    delete_run = _by(lambda: services.Pruner.delete_run)
    prune = _by(lambda: services.Pruner.prune)

    bindings = _by(lambda: services.Bindings.bindings)
    enable = _by(lambda: services.Bindings.enable)
    disable = _by(lambda: services.Bindings.disable)

    fire = _by(lambda: services.Firings.fire)
    record_firing = _by(lambda: services.Firings.record_firing)
    cursor = _by(lambda: services.Firings.cursor)
    move_cursor = _by(lambda: services.Firings.move_cursor)
    run_at_work = _by(lambda: services.Firings.run_at_work)

    backfill_plan = _by(lambda: services.Backfills.backfill_plan)
    backfill = _by(lambda: services.Backfills.backfill)

    fire_for_runs = _by(lambda: services.RunEvents.fire_for_runs)

    triggers = _by(lambda: services.TriggerReports.triggers)
    why_not_started = _by(lambda: services.TriggerReports.why_not_started)

    create_account = _by(lambda: services.AccountAdmin.create_account)
    accounts = _by(lambda: services.AccountAdmin.accounts)
    disable_account = _by(lambda: services.AccountAdmin.disable_account)
    enable_account = _by(lambda: services.AccountAdmin.enable_account)

    audit = _by(lambda: services.Audit.audit)
    record_deed = _by(lambda: services.Audit.record_deed)
    acting_as = _by(lambda: services.Audit.acting_as)

    once = _by(lambda: services.Once.once)
    provided = _by(lambda: services.Once.provided)

    restored = _by(lambda: services.Restoring.restored)

    troubles = _by(lambda: services.Troubles.troubles)
    undelivered = _by(lambda: services.Troubles.undelivered)
    health = _by(lambda: services.Troubles.health)

    serve = _by(lambda: services.Daemon.serve)
    work = _by(lambda: services.Daemon.work)
    status = _by(lambda: services.Daemon.status)
    announce_address = _by(lambda: services.Daemon.announce_address)
    put_record = _by(lambda: services.Daemon.put_record)
    record = _by(lambda: services.Daemon.record)
    records = _by(lambda: services.Daemon.records)

    plugins = _by(lambda: services.Catalog.plugins)
    node_types = _by(lambda: services.Catalog.node_types)
    schema = _by(lambda: services.Catalog.schema)
    tools = _by(lambda: services.Catalog.tools)
