"""The built-in places to look for a secret. Each gives None for one that is unset or empty."""

from __future__ import annotations

import io
import os
import re
from functools import lru_cache
from pathlib import Path

from whyflow import lazy
from whyflow.failures import Failure

_NAME = lazy.pattern(r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=", re.MULTILINE)


def from_environment(name: str, folder: Path) -> str | None:
    """The environment variable of that name."""
    return os.environ.get(name) or None


def from_dotenv(name: str, folder: Path) -> str | None:
    """The entry of that name in the folder's `.env`, as typed: `$` is not expanded."""
    path = folder / ".env"
    try:
        # A folder of that name is a virtual environment. Comparing content, unlike times, misses no edit.
        entries, unread = _entries(path.read_text(encoding="utf-8-sig"))
        if name not in unread:
            return entries.get(name) or None
        cause = f"line {unread[name]} has a quote that is not closed, or text after a closing quote"
        fix = "Mend that line. A value with a quote in it goes in quotes of the other kind."
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    except OSError as error:
        cause, fix = str(error.strerror), "Make the file readable for the user who runs whyflow."
    except UnicodeDecodeError:
        cause, fix = "it is not UTF-8 text", "Save the file as UTF-8."
    raise Failure(
        "secret_missing", f"{path} can't be read for the secret {name}: {cause}.", fix=fix, retry="never"
    )


@lru_cache(maxsize=64)
def _entries(content: str) -> tuple[dict[str, str | None], dict[str, int]]:
    """The values by name, and for each name that a faulty line swallows, the number of that line."""
    from dotenv.parser import parse_stream

    entries: dict[str, str | None] = {}
    unread: dict[str, int] = {}
    for each in parse_stream(io.StringIO(content)):
        text = each.original.string.lstrip()
        line = each.original.line + each.original.string.removesuffix(text).count("\n")
        if each.error:
            unread |= dict.fromkeys(_NAME.findall(text), line)
        elif each.key is not None:
            # A quote that is left open may also be closed by chance, some entries later.
            unread |= dict.fromkeys(set(_NAME.findall(text)) - entries.keys(), line)
            entries[each.key] = each.value
            unread.pop(each.key, None)
    return entries, unread
