"""What `settings.yaml` can say, with the defaults. Durations are seconds and sizes are bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import attrs

from whyflow import structs
from whyflow.workflow.definition import AlertDefinition, ConnectionDefinition

_MIB = 1 << 20


@structs.frozen
class Limits:
    file_size: int = 5 * _MIB
    nesting: int = 64
    nodes: int = 1_000_000
    steps: int = 10_000
    items: int = 100_000
    child_depth: int = 10
    value_size: int = 16 * _MIB
    log_size: int = _MIB
    artifact_size: int = 2048 * _MIB
    artifacts: int = 1000
    run_size: int = 200 * _MIB
    project_size: int = 50 * _MIB
    project_files: int = 10_000


@structs.frozen
class Settings:
    """An engine's settings. `files` and `secrets` are no keys, but what its connections hold and name.

    added: the values of the keys that plugins add. They can be read as attributes too.
    """

    limits: Limits = Limits()
    connections: dict[str, ConnectionDefinition] = attrs.Factory(dict)
    alerts: tuple[AlertDefinition, ...] = ()
    public_url: str | None = None
    heartbeat_url: str | None = attrs.field(default=None, repr=False)
    data_folder: str | None = None
    retention: float | None = None
    labels: tuple[str, ...] = ()
    runs_at_once: int = 32
    steps_at_once: int = 256
    lease: float = 30.0
    grace: float = 20.0
    files: dict[str, str] = attrs.Factory(dict)
    secrets: tuple[str, ...] = ()
    added: dict[str, Any] = attrs.Factory(dict)

    if not TYPE_CHECKING:  # A type checker would take any misspelt name for a plugin's.

        def __getattr__(self, name):
            if name == "added" or name not in self.added:
                raise AttributeError(f"There is no setting {name}.")
            return self.added[name]
