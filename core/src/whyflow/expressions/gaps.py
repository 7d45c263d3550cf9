"""Gaps: keys that no value has, and whether each is misspelt or merely absent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from whyflow import structs
from whyflow.expressions.evaluator import has
from whyflow.expressions.phrases import key_text
from whyflow.expressions.tree import Node
from whyflow.values import Json, path_text
from whyflow.words import slip_of

# Each item of a loop may look at the same object, and an object may have a million keys.
_MOST_KEYS = 2_000
_MOST_NEAR_MISSES = 5


@structs.frozen(eq=False)
class Gap:
    """A key, at `depth` of a path, that none of `holders` has. `in_list`: they come from list elements."""

    node: Node
    depth: int
    holders: list[Json]
    in_list: bool = False

    @property
    def key(self) -> str:
        return str(self.node.value[self.depth])

    @property
    def path(self) -> str:
        return path_text(self.node.value[: self.depth + 1])

    def known(self, most: int | None = None) -> list[str]:
        """The keys that there are, with at most `most` from each holder."""
        objects = {id(holder): holder for holder in self.holders if isinstance(holder, dict)}
        return list(dict.fromkeys(name for holder in objects.values() for name in islice(holder, most)))

    def meant(self, most: int | None = None) -> str | None:
        """The key that is a slip away from the missing one."""
        return slip_of(self.key, self.known(most))


def gap_in(node: Node, holders: list[Json], *, in_list: bool) -> Gap | None:
    """The first key of a path that no value has. Null and a missing index say nothing about a spelling."""
    for depth, key in enumerate(node.value):
        holders = [holder for holder in holders if holder is not None]
        found = [holder[key] for holder in holders if has(holder, key)]
        if not found:
            return Gap(node, depth, holders, in_list) if holders and isinstance(key, str) else None
        holders = found
    return None


def near_misses(gaps: Iterable[Gap]) -> Iterator[str]:
    """A sentence for each guarded gap that looks like a misspelling."""
    for gap in gaps:
        if (meant := gap.meant(_MOST_KEYS)) is not None:
            lead = "No element has" if gap.in_list else "There is no"
            yield f"{lead} {gap.path}, and a guard let that pass. Did you mean {key_text(meant)}?"


def first_few(sentences: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(sentences))[:_MOST_NEAR_MISSES]
