"""The entry points of installed plugins.

Importing `importlib.metadata` and asking it takes a seventh of a short command, so its answer is kept in a
file, beside a digest of all that it read. No file's time is trusted.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib
import json
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.metadata import Distribution, EntryPoint


def entry_points(memo: Path | None) -> list[tuple[str, str]]:
    """The name and the target of each. `memo` is only written if its folder exists."""
    if memo is None or (digest := _digest()) is None:
        return _found()
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        return [(name, target) for name, target in json.loads(memo.read_bytes())[digest]]
    found = _found()
    if _digest() == digest:
        _keep(memo, json.dumps({digest: found}))
    return found


def load(target: str) -> object:
    """What `module:attribute [extras]` names."""
    module, _, attributes = target.partition("[")[0].replace(" ", "").partition(":")
    return functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))


def distributions() -> dict[str, Distribution | None]:
    """By target."""
    return {target: point.dist for target, point in _by_target().items()}


def _by_target() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points

    # The bundle and its members declare the same entry points, so each target is taken once.
    return {point.value: point for point in entry_points(group="whyflow")}


def _found() -> list[tuple[str, str]]:
    # Sorted, so that the order of hooks doesn't depend on the file system.
    return sorted((point.name, target) for target, point in _by_target().items())


def _digest() -> str | None:
    """None if distributions may also come from somewhere other than folders."""
    if any(each is not PathFinder and hasattr(each, "find_distributions") for each in sys.meta_path):
        return None
    seen = []
    for folder in (each or "." for each in sys.path):
        try:
            names = os.listdir(folder)
        except FileNotFoundError:
            continue
        except OSError:
            return None
        infos = (name for name in names if name.lower().endswith(("dist-info", "egg-info")))
        seen += [(name, _content(f"{folder}/{name}/entry_points.txt")) for name in infos]
    return hashlib.sha256(repr(seen).encode()).hexdigest()


def _content(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return None


def _keep(memo: Path, text: str) -> None:
    """Each file has one writer, and one that is cut short is no JSON."""
    with contextlib.suppress(OSError):
        memo.unlink(missing_ok=True)
        with open(memo, "x", opener=functools.partial(os.open, mode=0o600)) as file:
            file.write(text)
