"""Which files a changed text may name. A problem quotes its file, so to name one is to read it."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

import whyflow

_START = 1024 * 1024
_MARK = re.compile(rb'^(?:steps|openapi|swagger) *:|^[ \t{]*"(?:steps|openapi|swagger)" *:', re.MULTILINE)


def readable_by(engine: whyflow.Engine, path: Path, stored_text: str) -> Callable[[Path], bool]:
    """Those that the user's own text names, stored or saved, and code and definitions in its folder."""
    named: set[Path] = set()

    def note(file: Path) -> bool:
        named.add(file)
        return True

    for text in (stored_text, None):
        engine.check(path, text, may_read=note)
    folder, home = path.resolve().parent, engine.home.resolve()

    def may_read(file: Path) -> bool:
        if file in named:
            return True
        if not file.is_relative_to(folder) or file.is_relative_to(home):
            return False
        return not any(part.startswith(".") for part in file.relative_to(folder).parts) and is_source(file)

    return may_read


def is_source(file: Path) -> bool:
    """Python, a workflow or an API's description. Any other file may be where secrets are kept."""
    try:
        if file.suffix == ".py" or not file.exists():
            return True
        if not file.is_file() or file.suffix not in (".yaml", ".yml", ".json"):
            return False
        with file.open("rb") as opened:
            return _MARK.search(opened.read(_START)) is not None
    except OSError:
        return False
