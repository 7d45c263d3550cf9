"""Parts of a plugin whose code is imported when one of them is first used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from whyflow import structs

T = TypeVar("T")


@structs.frozen
class Deferred(Generic[T]):
    """Stands for node types, connectors or triggers in a hook's list. `load()` gives those of the `names`."""

    names: Sequence[str]
    load: Callable[[], Sequence[T]]
