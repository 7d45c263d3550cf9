"""A checked condition, as the journal keeps it. Reading one needs no evaluator."""

from __future__ import annotations

from whyflow import structs


@structs.frozen
class Part:
    """A leaf of a condition, with any `!` that applies to it. `result` is None if it wasn't checked."""

    source: str
    result: bool | None
    text: str


@structs.frozen
class Condition:
    """A checked condition. `near_misses` tells of each guarded key that is absent and looks misspelt."""

    source: str
    result: bool
    parts: tuple[Part, ...]
    near_misses: tuple[str, ...] = ()
