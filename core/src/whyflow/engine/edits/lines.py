"""An edit as changed lines: its patch, and whether another text has it."""

from __future__ import annotations

import difflib
import re


def patch(old: str, new: str, path: str) -> str:
    """One that `git apply` takes, to which the end of the last line matters."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    lines = difflib.unified_diff(before, after, f"a/{path}", f"b/{path}")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def has_edit(text: str, origin: str, edited: str) -> bool:
    """Whether `text` has each line that `edited` adds to `origin`, and puts back none that it took out."""
    before, after, other = map(_lines, (origin, edited, text))
    kept: set[int] = set()
    put_in: dict[int, list[str]] = {}  # By each gap between the lines of `after` that they touch.
    for kind, start, end, first, last in difflib.SequenceMatcher(None, after, other).get_opcodes():
        if kind == "equal":
            kept.update(range(start, end))
        else:
            put_in |= dict.fromkeys(range(start, end + 1), other[first:last])
    for kind, start, end, first, last in difflib.SequenceMatcher(None, before, after).get_opcodes():
        beside = {*put_in.get(first, ()), *put_in.get(last, ())}
        if kind != "equal" and not (
            kept.issuperset(range(first, last)) and beside.isdisjoint(before[start:end])
        ):
            return False
    return True


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.split("\n") if line.strip()]
