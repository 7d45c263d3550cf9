"""Choosing, from what a program printed, the line to show where there is room for only one."""

from __future__ import annotations

import re

_ERROR = re.compile(r"error|fail|fatal|exception|denied|not found|no such", re.IGNORECASE)


def printed_gist(ending: str, *printed: str) -> str:
    """A failure's `gist`: the last line that looks like an error, or else the last, and then `ending`."""
    lines = [line.strip() for text in printed for line in text.splitlines() if line.strip()]
    if not lines:
        return ""
    error = next(filter(_ERROR.search, reversed(lines)), lines[-1])
    return f"{error}{'' if error.endswith(('.', '?', '!', '…')) else '.'} {ending}"
