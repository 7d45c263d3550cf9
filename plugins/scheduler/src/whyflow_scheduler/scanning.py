"""Listing the files that patterns match."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_WILD = re.compile(r"[*?[]")


class Stamp(NamedTuple):
    """`touched` also moves when a file is renamed or its mode is changed, which `written` doesn't."""

    size: int
    written: int
    touched: int


def scan(folder: Path, patterns: Sequence[str]) -> dict[str, Stamp]:
    """By path, which is relative if its pattern is."""
    return dict(itertools.chain.from_iterable(_scan(folder, pattern) for pattern in patterns))


def unreadable_folders(folder: Path, patterns: Sequence[str]) -> list[Path]:
    places = (folder / _split(pattern)[0] for pattern in patterns)
    return [place for place in places if not (os.path.isdir(place) and os.access(place, os.R_OK | os.X_OK))]


def _split(pattern: str) -> tuple[Path, list[str]]:
    """The folder that stands before any wildcard, and the rest. A pattern for folders means their files."""
    parts = list(Path(os.path.expanduser(pattern)).parts)
    if pattern.endswith("/") or parts[-1] == "**":
        parts.append("*")
    fixed = list(itertools.takewhile(lambda part: not _WILD.search(part), parts[:-1]))
    return Path(*fixed), parts[len(fixed) :]


def _scan(folder: Path, pattern: str) -> Iterator[tuple[str, Stamp]]:
    base, rest = _split(pattern)
    if not any(map(_WILD.search, rest)) and os.path.isdir(folder.joinpath(base, *rest)):
        base, rest = base.joinpath(*rest), ["*"]
    top = folder / base
    # Editors and rsync write to a hidden name first, and rename the file when it is whole.
    hidden_too = any(part.startswith(".") for part in rest)
    for path in top.glob("/".join(rest)):
        below = path.parts[len(top.parts) :]
        if hidden_too or not any(part.startswith(".") for part in below):
            with contextlib.suppress(OSError):
                status = path.stat()
                if stat.S_ISREG(status.st_mode):
                    stamp = Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                    yield str(base.joinpath(*below)), stamp
