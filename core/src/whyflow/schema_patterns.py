"""The limit on what the patterns of a JSON Schema may cost.

Most run in linear time. One with a look-around or a back-reference backtracks, and the validator holds the
GIL meanwhile, so that nothing else in the process moves.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from whyflow import lazy
from whyflow.jsontext import from_stored
from whyflow.values import Json

MOST_BACKTRACKS = 1 << 20
# Characters that the patterns may read in one check, which takes about half a second.
_WORK = 1 << 27
_BACKTRACKING = lazy.pattern(r"\(\?<?[=!>]|\\[1-9kbB]|[*+?}]\+")
_PIECE = lazy.pattern(r"\\.|\[(?:[^\]\\]|\\.)*+\]?|\(\?<?=|\)[*+{]?|.", re.DOTALL)


def backtracks(schema_text: str, value: Json) -> int:
    """How often a pattern may backtrack in each text of a value, or 0 if the value is too large to try.

    It is a power of two, so that few validators serve for all sizes.
    """
    if not (patterns := _backtracking(schema_text)):
        return MOST_BACKTRACKS
    lengths = list(map(len, _texts(value)))
    power = 1 + max(map(_repeated_scans, patterns))
    passes = _WORK // (1 + sum(length**power for length in lengths))
    return min(MOST_BACKTRACKS, 1 << passes.bit_length() >> 1)


@functools.lru_cache(maxsize=512)
def _backtracking(schema_text: str) -> tuple[str, ...]:
    return tuple(filter(_BACKTRACKING.search, _patterns(from_stored(schema_text))))


def _patterns(schema: Json) -> Iterator[str]:
    if isinstance(schema, dict):
        if isinstance(pattern := schema.get("pattern"), str):
            yield pattern
        if isinstance(named := schema.get("patternProperties"), dict):
            yield from named
    for each in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from _patterns(each)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(each)


@functools.lru_cache(maxsize=512)
def _repeated_scans(pattern: str) -> int:
    """How deeply it repeats a look-around that reads on, as `((?=.*x).)*` does without ever backtracking."""
    # For each open group: whether it looks around, its depth of loops, and that of its look-arounds.
    groups = [[0, 0, 0]]
    for piece in _PIECE.findall(pattern):
        if piece.startswith("("):
            groups.append([piece != "(", 0, 0])
        elif piece in "*+{":
            groups[-1][1] = max(groups[-1][1], 1)
        elif piece.startswith(")") and len(groups) > 1:
            (looks, loops, scans), outer = groups.pop(), groups[-1]
            scans = loops if looks else scans
            if piece != ")":
                loops = scans + 1
            outer[1:] = max(outer[1], loops), max(outer[2], scans)
    return max(0, groups[0][1] - 1)
