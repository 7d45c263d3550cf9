"""What `settings.yaml` can say, with the defaults. Durations are seconds and sizes are bytes."""

from __future__ import annotations

import attrs

from whyflow.workflow.definition import ConnectionDefinition

_MIB = 1 << 20


@attrs.frozen
class Limits:
    file_size: int = 5 * _MIB
    nesting: int = 64
    nodes: int = 1_000_000
    steps: int = 10_000
    items: int = 100_000
    child_depth: int = 10
    value_size: int = 16 * _MIB
    log_size: int = _MIB


@attrs.frozen
class Settings:
    """`files` and `secrets` aren't keys of the file: they are what its connections hold and name."""

    limits: Limits = Limits()
    connections: dict[str, ConnectionDefinition] = attrs.Factory(dict)
    retention: float | None = None
    runs_at_once: int = 32
    steps_at_once: int = 256
    lease: float = 30.0
    grace: float = 20.0
    host: str = "127.0.0.1"
    port: int = 8642
    allowed_hosts: tuple[str, ...] = ()
    files: dict[str, str] = attrs.Factory(dict)
    secrets: tuple[str, ...] = ()
