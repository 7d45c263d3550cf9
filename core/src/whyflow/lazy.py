"""Names that are imported when they are first used, so that a command pays only for its own.

No lock is held here but Python's own for each module, and no module of core takes another as it is imported.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any

_exported: list[tuple[str, str]] = []


def exports(
    owner: str, names: Mapping[str, str], package: str | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of a module. Type checkers are given the same imports, written out.

    `names` has, for each module of `package`, the names to take from it, or none to take the module itself.
    The package is by default the owner.
    """
    homes = {name: module for module, some in names.items() for name in some.split() or [module]}
    found = vars(sys.modules[owner])
    _exported.extend((owner, name) for name in homes)

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {owner!r} has no attribute {name!r}")
        module = importlib.import_module(f"{package or owner}.{homes[name]}")
        found[name] = getattr(module, name) if names[homes[name]] else module
        return found[name]

    return get, lambda: sorted({*found, *homes})


def import_all() -> None:
    """For a process that lives long. The list grows on the way, as packages are met."""
    for owner, name in _exported:
        getattr(sys.modules[owner], name)
