"""Items: the part of a unit's address that says where in its loops and groups it stands.

It is None outside any loop, and an index in one. Deeper down it is text, outermost first: `3.1` is item 1
of a loop within item 3, and `3#2` is round 2 of a group that repeats within item 3.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias, TypedDict

Item: TypeAlias = int | str | None
ItemChoice: TypeAlias = int | str | Sequence[int] | None
"""An item as people name it: `3`, `"3.1"` or `[3, 1]`. Without its round, it means the last."""

ITEM_PATTERN = r"#?[0-9]{1,12}(?:[.#][0-9]{1,12}){0,63}"
_PART = "#?-?[0-9]+"


class ItemFields(TypedDict):
    item: int | None
    item_path: list[int]


class RoundField(TypedDict, total=False):
    item_with_rounds: str


def within(item: Item, index: int) -> Item:
    return index if item is None else f"{item}.{index}"


def in_round(item: Item, number: int) -> Item:
    return f"{'' if item is None else item}#{number}"


def from_text(text: str) -> Item:
    return int(text) if text.isdecimal() else text or None


def last_index(item: int | str) -> tuple[Item, int]:
    """Of an item of a loop: where the loop stands, and the index."""
    if isinstance(item, int):
        return None, item
    outer, _, index = item.rpartition(".")
    return from_text(outer), int(index)


def prefixes(item: Item) -> Iterator[Item]:
    """None, then each address on the way down to this one, and itself."""
    yield None
    if isinstance(item, int):
        yield item
    elif item is not None:
        yield from (from_text(item[: part.end()]) for part in re.finditer(_PART, item))


def path_of(item: Item) -> list[int]:
    """Its indexes, without the rounds."""
    if isinstance(item, str):
        return [int(part) for part in re.findall(_PART, item) if part[0] != "#"]
    return [] if item is None else [item]


def index_of(item: Item) -> int | None:
    """Its index in the innermost loop."""
    return next(reversed(path_of(item)), None) if isinstance(item, str) else item


def item_fields(item: Item) -> ItemFields:
    """An item as reports give it."""
    path = path_of(item)
    return {"item": path[-1] if path else None, "item_path": path}


def round_field(item: Item) -> RoundField:
    """For the reports that list a step once for each round, which `item_path` can't tell apart."""
    return {"item_with_rounds": item} if isinstance(item, str) and "#" in item else {}


def of_path(path: Sequence[int]) -> Item:
    """What `--item` takes for an `item_path`."""
    return ".".join(map(str, path)) if len(path) > 1 else path[0] if path else None


def chosen(choice: ItemChoice) -> Item:
    """Raises ValueError for what names no item."""
    if choice is None or isinstance(choice, int):
        return choice
    text = choice if isinstance(choice, str) else ".".join(map(str, choice))
    if text and not re.fullmatch(ITEM_PATTERN, text):
        raise ValueError(f"{text[:40]} is not an item. Write its index, as in 3, or 3.1 in nested loops.")
    return from_text(re.sub("[0-9]+", lambda number: str(int(number[0])), text))


def fits(choice: Item, item: Item) -> bool:
    """Whether an item is the chosen one, or lies within it."""
    if choice is None or choice == item:
        return True
    if "#" in str(choice):
        return choice in prefixes(item)
    wanted = path_of(choice)
    return path_of(item)[: len(wanted)] == wanted


def item_words(item: Item) -> str:
    """Such as `item 3.1`, or `item 3, round 2`. Empty for None."""
    path, rounds = path_of(item), re.findall("#([0-9]+)", item) if isinstance(item, str) else []
    return ", ".join([f"item {of_path(path)}"] * bool(path) + [f"round {'.'.join(rounds)}"] * bool(rounds))
