"""All that commands may ask of an engine, so that the client of a server can stand in for it.

Each method means what it does on `whyflow.Engine`, and has only the parameters that a command uses.
A new one needs a function of the same name in the web plugin's `cli_calls`, and seldom anything in `remote`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias

import whyflow
from whyflow_cli import shipped
from whyflow_cli.where import named_server, prints_json

if TYPE_CHECKING:
    from whyflow import Json, Problem, Run, Workflow, reports
    from whyflow.access import Caller

Resolution: TypeAlias = Literal["done", "resend", "fail", "keep"]
OnStart: TypeAlias = Callable[[str], None]


def connect() -> AbstractContextManager[Client]:
    """The client for a command: that of the server which it names, or else this machine's engine."""
    if (named := named_server()) is None:
        return open_engine()
    from whyflow_cli.remote.addresses import choose_server
    from whyflow_cli.remote.client import RemoteClient

    # Chosen late, since a command may turn out to need no server.
    return RemoteClient(lambda: choose_server(*named), legible=not prints_json())


def open_engine() -> AbstractContextManager[Client]:
    """This is where mypy proves that the engine is a client."""
    return whyflow.Engine(plugins=[shipped])


def caller_of(client: Client) -> Caller | None:
    """Whose token a server's client has. Whoever has the engine itself may do anything."""
    return getattr(client, "caller", None)


class Settings(Protocol):
    @property
    def grace(self) -> float | None: ...


class Watch(Protocol):
    """A live view of one run."""

    @property
    def ended(self) -> bool: ...
    @property
    def behind(self) -> bool: ...
    def refresh(self, *, part: bool = False) -> bool: ...
    def progress(self) -> reports.ProgressReport: ...
    def new_timeline(self) -> list[reports.EventReport]: ...
    def new_logs(self, step: str | None, item: int | str | None) -> list[reports.LogReport]: ...


class Client(Protocol):
    """An engine, as commands see it. Paths are those of the machine on which the command is typed."""

    # Files and workflows

    def load(self, path: str, *, target: str | None) -> Workflow: ...
    def check(self, path: str, *, target: str | None) -> list[Problem]: ...
    def workflow(self, name: str) -> Workflow: ...
    def workflow_of(self, run: str, version: str | None) -> Workflow: ...
    def read_inputs(
        self, workflow: Workflow, typed: Sequence[tuple[str, str]], file: str | None
    ) -> dict[str, Json]: ...
    def test(self, workflow: Workflow | str) -> list[reports.CaseReport]: ...
    def case_from_run(self, workflow: Workflow | str, run: str) -> str: ...

    # Starting, following and stopping runs

    def run(
        self,
        workflow: Workflow | str,
        inputs: Mapping[str, Json],
        *,
        test: bool,
        key: str | None,
        on_behalf_of: str | None,
        detach: bool,
        on_start: OnStart | None,
    ) -> Run: ...
    def retry_plan(
        self, run: str, from_step: str | None, version: str | None, *, outputs: Mapping[str, Json]
    ) -> reports.PlanReport: ...
    def retry(
        self,
        run: str,
        from_step: str | None,
        version: str | None,
        *,
        outputs: Mapping[str, Json],
        consent: str | None,
        detach: bool,
        on_start: OnStart | None,
    ) -> Run: ...
    def runs_by_cause(self, *, workflow: str | None, since: float | None) -> list[reports.FailureGroup]: ...
    def undo_plan(
        self, run: str, *, pending: bool, done: Sequence[str], leave: Sequence[str]
    ) -> reports.UndoPlan: ...
    def undo(
        self,
        run: str,
        *,
        pending: bool,
        done: Sequence[str],
        leave: Sequence[str],
        consent: str | None,
        detach: bool,
    ) -> Run: ...
    def retry_cause_plan(
        self, cause: str, from_step: str | None, version: str | None
    ) -> reports.CausePlan: ...
    def retry_cause(
        self,
        cause: str,
        from_step: str | None,
        version: str | None,
        *,
        consent: str | None,
        detach: bool,
        on_retry: Callable[[reports.Retried], None],
    ) -> reports.CauseOutcome: ...
    def rerun_plan(
        self, run: str, inputs: Mapping[str, Json], test: bool | None, version: str | None
    ) -> reports.PlanReport: ...
    def rerun(
        self,
        run: str,
        inputs: Mapping[str, Json],
        test: bool | None,
        version: str | None,
        *,
        consent: str | None,
        detach: bool,
        on_start: OnStart | None,
    ) -> Run: ...
    def backfill_plan(
        self, name: str, first: str, last: str, *, parallel: int, newest_first: bool, again: bool
    ) -> reports.BackfillPlan: ...
    def backfill(
        self,
        name: str,
        first: str,
        last: str,
        *,
        parallel: int,
        newest_first: bool,
        again: bool,
        consent: str | None,
        detach: bool,
    ) -> reports.BackfillReport: ...
    def follow(self, run: str) -> Run: ...
    def resume(self, run: str, *, detach: bool) -> Run: ...
    def cancel(self, run: str, *, stopped: bool, detach: bool, follow: bool = ...) -> Run: ...
    def kill(self, run: str, step: str | None, *, detach: bool) -> Run: ...

    def stop(self) -> None:
        """End whatever follows a run, within `settings.grace`. It is called in a signal handler."""

    @property
    def settings(self) -> Settings: ...

    # Deciding

    def pending(self) -> list[reports.PendingReport]: ...
    def approve(
        self,
        run: str,
        step: str | None = ...,
        *,
        item: int | str | None = ...,
        request: str | None,
        comment: str | None = ...,
        follow: bool = ...,
        detach: bool = ...,
    ) -> Run: ...
    def reject(
        self,
        run: str,
        step: str | None = ...,
        *,
        item: int | str | None = ...,
        request: str | None,
        comment: str | None = ...,
        follow: bool = ...,
        detach: bool = ...,
    ) -> Run: ...
    def answer(
        self,
        run: str,
        step: str | None = ...,
        *,
        value: Json,
        item: int | str | None = ...,
        request: str | None,
        follow: bool = ...,
        detach: bool = ...,
    ) -> Run: ...
    def check_resolve(
        self,
        run: str,
        step: str | None,
        *,
        choice: Resolution,
        item: int | str | None,
        entry: str | None,
        doubt: str | None,
    ) -> reports.EffectReport | None: ...
    def resolve(
        self,
        run: str,
        step: str | None = ...,
        *,
        choice: Resolution,
        output: Json,
        item: int | str | None = ...,
        entry: str | None = ...,
        doubt: str | None,
        follow: bool = ...,
        detach: bool = ...,
    ) -> Run: ...
    def forget(self, key: str) -> reports.KeyReport: ...
    def emit(self, key: str, data: Json, *, project: str | None) -> reports.EmitReport: ...

    # Reading runs

    def get(self, run: str, *, whole: bool = ...) -> Run: ...
    def watch(self, run: str) -> Watch: ...
    def runs(
        self,
        *,
        workflow: str | None = ...,
        statuses: Sequence[str],
        mode: str | None = ...,
        since: float | None = ...,
        before: str | None = ...,
        with_inputs: Mapping[str, Json] | None = ...,
        key: str | None = ...,
        limit: int,
        whole: bool,
    ) -> list[reports.Summary]: ...
    def report(self, run: str, *, reveal: bool = ...) -> reports.RunReport: ...
    def step_report(
        self, run: str, step: str, item: int | str | None, *, reveal: bool
    ) -> reports.StepReport: ...
    def why(self, run: str, step: str | None = ..., item: int | str | None = ...) -> reports.WhyReport: ...
    def source(self, run: str, step: str, path: str, item: int | str | None) -> reports.SourceReport: ...
    def timeline(self, run: str) -> list[reports.EventReport]: ...
    def logs(self, run: str, step: str | None, item: int | str | None) -> list[reports.LogReport]: ...
    def artifacts(
        self, run: str, step: str | None, item: int | str | None, *, reveal: bool
    ) -> list[reports.ArtifactReport]: ...
    def open_artifact(
        self, run: str, step: str, name: str, item: int | str | None, *, reveal: bool
    ) -> whyflow.Artifact: ...
    def effects(self, run: str) -> list[reports.EffectReport]: ...
    def effect_with_key(self, key: str) -> reports.KeyReport | None: ...
    def calls(
        self, run: str | None, *, tool: str | None, failed: bool, limit: int | None
    ) -> list[reports.CallReport]: ...
    def call(self, id: str, *, reveal: bool) -> reports.CallReport: ...
    def conversation(
        self, run: str, step: str, item: int | str | None, *, reveal: bool
    ) -> reports.ConversationReport: ...
    def evaluate(
        self, run: str, expression: str, step: str | None, item: int | str | None
    ) -> reports.Evaluation: ...
    def compare(self, a: str, b: str | None) -> reports.ComparisonReport: ...

    # Operating

    def backtest(self, workflow: Workflow | str, last: int, *, reveal: bool) -> reports.BacktestReport: ...
    def publish(
        self, workflow: Workflow | str, note: str, *, backtest: bool, drop_edits: bool
    ) -> reports.PublishReport: ...
    def publish_project(
        self,
        bundle: whyflow.ProjectBundle,
        note: str,
        *,
        plan: bool,
        delete_missing: bool,
        backtest: bool,
        drop_edits: bool,
    ) -> reports.ProjectReport: ...
    def workflows(self, *, deleted: bool = ...) -> list[reports.WorkflowReport]: ...
    def versions(self, name: str) -> list[reports.VersionEntry]: ...
    def diff(self, name: str, n: int, m: int) -> reports.DiffReport: ...
    def delete_workflow(self, name: str) -> reports.DeletionReport: ...
    def delete_run(self, run: str) -> list[str]: ...
    def prune(self, older_than: float, *, dry_run: bool = ...) -> reports.PruneReport: ...
    def audit(
        self,
        *,
        actions: Sequence[str],
        by: str | None,
        workflow: str | None,
        run: str | None,
        since: float | None,
        until: float | None,
        before: str | None,
        projects: Sequence[str] | None,
        limit: int,
    ) -> list[reports.AuditEntry]: ...
    def create_account(
        self,
        project: str,
        *,
        secrets: Sequence[str],
        connections: Sequence[str],
        hosts: Sequence[str],
        replace: bool,
    ) -> reports.AccountReport: ...
    def accounts(self) -> list[reports.AccountReport]: ...
    def disable_account(self, project: str) -> reports.AccountReport: ...
    def enable_account(self, project: str) -> reports.AccountReport: ...
    def status(self) -> reports.StatusReport: ...
    def triggers(self, name: str | None, start: float | None, count: int) -> list[reports.TriggerReport]: ...
    def why_not_started(self, name: str) -> reports.WhyNotStarted: ...
    def enable(self, name: str) -> reports.SwitchReport: ...
    def disable(self, name: str) -> reports.SwitchReport: ...

    # What is installed

    def plugins(self) -> list[reports.PluginReport]: ...
    def node_types(self, name: str | None = ...) -> list[reports.NodeTypeReport]: ...
    def tools(self, workflow: Workflow) -> list[reports.ToolReport]: ...
    def schema(self, *, project: bool = ...) -> Json: ...
