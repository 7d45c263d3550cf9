"""The settings of a home folder. The loader is imported only if it has a file of them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from whyflow.failures import Invalid, Problem
from whyflow.registry import Registry
from whyflow.settings import Settings

_NUMBERS = ("lease", "grace", "retention", "runs_at_once", "steps_at_once")


def load_settings(home: Path, registry: Registry, overrides: Mapping[str, Any] | None = None) -> Settings:
    """The settings of a home folder, or the defaults if it has no file. Raises Invalid."""
    added = {name: getattr(cls(), name) for name, cls in registry.settings.items()}
    foreign = [*added, *(name for kind, name in registry.hints if kind == "setting")]
    path, own = os.path.join(home, "settings.yaml"), dict(overrides or {})
    settings = Settings()
    if os.path.lexists(path):
        from whyflow.loading.settings_file import read_settings

        settings = read_settings(path, registry, foreign)
    given = {name: own.pop(name) for name in foreign if name in own}
    for name in _NUMBERS:
        if isinstance(own.get(name), str):
            hint = "In Python, a duration is a number of seconds."
            raise Invalid(
                [Problem("config_invalid", f"The setting {name} must be a number, not text.", hint)]
            )
    return attrs.evolve(settings, **own, added=added | settings.added | given)
