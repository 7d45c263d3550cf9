"""Names that are imported, and patterns that are compiled, on first use. A command pays only for its own.

No lock is held here but Python's own for each module, and no module of core takes another as it is imported.
A package that is first imported late exports in this way too. If it imported its own modules at once, two
threads could wait for each other: one in the package for a module, and one in that module for the package.
"""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, AnyStr, cast

_exported: list[tuple[str, str]] = []
_modules: list[str] = []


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
        home = importlib.import_module(f"{package or owner}.{homes[name]}")
        found[name] = getattr(home, name) if names[homes[name]] else home
        return found[name]

    return get, lambda: sorted({*found, *homes})


def import_all() -> None:
    """For a process that lives long. The lists grow on the way, as packages are met."""
    for owner, name in _exported:
        getattr(sys.modules[owner], name)
    for name in _modules:
        importlib.import_module(name)


class _Module:
    __slots__ = ("_found", "_name")

    def __init__(self, name: str) -> None:
        self._name = name
        self._found: ModuleType | None = None

    def __getattr__(self, name: str) -> Any:
        if self._found is None:
            self._found = importlib.import_module(self._name)
        return getattr(self._found, name)


def module(name: str) -> Any:
    """Stands for a module that a plain run has no use for. Type checkers are given the import itself."""
    _modules.append(name)
    return _Module(name)


class _Pattern:
    def __init__(self, text: Any, flags: int) -> None:
        self.pattern = text
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        # Kept, so that only the first use of each method comes this way.
        found = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return found


def pattern(text: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Has the members of a compiled pattern, but can't be given to the functions of `re`."""
    return cast("re.Pattern[AnyStr]", _Pattern(text, flags))
