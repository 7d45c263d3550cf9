"""The engine as observers and services see it. Each method means what it does on `Engine`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import Any, Protocol

import attrs

from whyflow import reports, structs
from whyflow.contracts.accounts import Account
from whyflow.contracts.deeds import Deed
from whyflow.items import ItemChoice
from whyflow.settings import Settings
from whyflow.values import Json


@structs.frozen
class Binding:
    """One trigger of a live version.

    id: unique in the workflow, and the same in every version that has this kind with these settings.
    config: an instance of the kind's config class, with secrets resolved. None if `problem` says why not.
    since: from when it has been live and enabled without a break. Nothing earlier is its business.
    account: what bounds the paths and addresses that its service opens for it.
    """

    workflow: str
    version: int
    project: str | None
    id: str
    kind: str
    config: Any = attrs.field(repr=False)
    problem: str | None
    folder: Path
    enabled: bool
    since: float
    account: Account | None = None


@structs.frozen
class Cursor:
    """How far a trigger has got: any JSON, kept unredacted. It moves only from the value that was read."""

    value: Json
    _read: Any = attrs.field(default=None, eq=False)

    def to(self, value: Json) -> Cursor:
        return Cursor(value, self._read)


class EngineReader(Protocol):
    """The part of the engine that an observer may use: it only reads."""

    @property
    def settings(self) -> Settings: ...
    def now(self) -> float: ...
    def report(self, run: str) -> reports.RunReport: ...
    def step_report(self, run: str, step: str, item: ItemChoice = None) -> reports.StepReport: ...
    def why(self, run: str, step: str | None = None, item: ItemChoice = None) -> reports.WhyReport: ...
    def timeline(self, run: str) -> list[reports.EventReport]: ...
    def effects(self, run: str) -> list[reports.EffectReport]: ...
    def record(self, kind: str, key: str) -> Json: ...
    def records(self, kind: str) -> dict[str, Json]: ...


class ServiceEngine(EngineReader, Protocol):
    """The part of the engine that a service needs to fire triggers and to keep its place."""

    def work(self, stop: Event) -> None: ...
    def announce_address(self, url: str) -> None: ...
    def put_record(
        self, kind: str, key: str, value: Json, *, only_new: bool = False, deed: Deed | None = None
    ) -> bool: ...
    def record_deed(self, deed: Deed) -> None: ...
    def bindings(self, name: str | None = None, kinds: Sequence[str] | None = None) -> list[Binding]: ...
    def cursor(self, binding: Binding) -> Cursor: ...
    def move_cursor(self, binding: Binding, cursor: Cursor) -> bool: ...
    def run_at_work(self, binding: Binding) -> str | None: ...
    def fire_for_runs(
        self,
        binding: Binding,
        workflows: Callable[[str], bool],
        statuses: Sequence[str],
        *,
        silent_after: float | None = None,
        late_after: float | None = None,
    ) -> None: ...
    def fire(
        self,
        binding: Binding,
        event: Json,
        key: str | None = None,
        scheduled_for: float | None = None,
        *,
        cursor: Cursor | None = None,
        key_for: tuple[str, float] | None = None,
    ) -> reports.FiringReport: ...
    def record_firing(
        self,
        binding: Binding,
        reason: str,
        text: str,
        scheduled_for: float | None = None,
        *,
        run: str | None = None,
        cursor: Cursor | None = None,
    ) -> reports.FiringReport: ...
