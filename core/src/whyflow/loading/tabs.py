"""Tabs on a blank line or before a comment, which YAML 1.2 allows and libyaml refuses."""

from __future__ import annotations

import bisect
import contextlib
import re
from collections.abc import Iterator
from typing import Any

import yaml

from whyflow import lazy

_IDLE = lazy.pattern(r"^( *+)\t[ \t]*+(?=(#)|$)", re.M)
_INDENT = lazy.pattern(r"^( *+)[^ \n]", re.M)


def without_idle_tabs(text: str) -> str:
    """The text with spaces for such tabs, so that nothing moves. Those that a `|` or `>` block holds stay."""
    if "\t" not in text or (spaced := _IDLE.sub(_spaces, text)) == text:
        return text
    blocks = [(0, 0, 0), *_blocks(spaced)]

    def replace(match: re.Match[str]) -> str:
        _, end, indent = blocks[bisect.bisect_right(blocks, match.start(), key=lambda block: block[0]) - 1]
        return match[0] if match.start() < end and (match[2] or len(match[1]) >= indent) else _spaces(match)

    return _IDLE.sub(replace, text)


def _spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _blocks(text: str) -> Iterator[tuple[int, int, int]]:
    """The start, end and indentation of each block of text, up to the first error."""
    with contextlib.suppress(yaml.YAMLError):
        events: Iterator[Any] = yaml.parse(text, yaml.CBaseLoader)
        for event in events:
            if getattr(event, "style", None) in ("|", ">"):
                start, end = event.start_mark.index, event.end_mark.index
                written, read = _INDENT.search(text, start + 1, end), _INDENT.search(event.value)
                yield start, end, len(written[1]) - len(read[1]) if written and read else 0
