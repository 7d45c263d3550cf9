"""The entry points of the installed plugins.

They are read afresh each time, as `importlib.metadata` would read them. That module takes longer to import
and to search than a short command takes in all, so it is asked only where the layout is unusual.
"""

from __future__ import annotations

import functools
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_GROUP = "whyflow"


class EntryPoint(NamedTuple):
    """`value` is `MODULE` or `MODULE:OBJECT`, perhaps with extras in brackets."""

    name: str
    value: str
    distribution: Callable[[], Distribution | None]

    def load(self) -> object:
        module, _, inside = self.value.partition("[")[0].partition(":")
        path = filter(None, inside.strip().split("."))
        return functools.reduce(getattr, path, importlib.import_module(module.strip()))


def entry_points() -> list[EntryPoint]:
    has_finder = any(each is not PathFinder and hasattr(each, "find_distributions") for each in sys.meta_path)
    if has_finder or any(os.path.isfile(each) or str(each).endswith(".egg") for each in sys.path):
        from importlib import metadata

        found = metadata.entry_points(group=_GROUP)
        return [EntryPoint(each.name, each.value, functools.partial(getattr, each, "dist")) for each in found]
    return [point for folder in _metadata_folders() for point in _declared(folder)]


def _metadata_folders() -> Iterator[str]:
    """Of a distribution that is on the path twice, the first."""
    seen = set()
    for place in sys.path:
        try:
            entries = os.listdir(place or ".")
        except OSError:
            continue
        for entry in entries:
            stem, _, ending = entry.lower().rpartition(".")
            if ending in ("dist-info", "egg-info"):
                name = re.sub(r"[_.]+", "_", stem.partition("-")[0])
                if name not in seen:
                    seen.add(name)
                    yield os.path.join(place, entry)


def _declared(folder: str) -> Iterator[EntryPoint]:
    try:
        with open(os.path.join(folder, "entry_points.txt"), "rb") as file:
            text = file.read().decode(errors="replace")
    except OSError:
        return
    section = None
    for line in map(str.strip, text.splitlines() if _GROUP in text else ()):
        if line.startswith("[") and line.endswith("]"):
            section = line.strip("[]")
        elif section == _GROUP and line and not line.startswith("#"):
            name, _, value = line.partition("=")
            yield EntryPoint(name.strip(), value.strip(), functools.partial(_distribution, folder))


def _distribution(folder: str) -> Distribution:
    from importlib.metadata import Distribution

    return Distribution.at(folder)
