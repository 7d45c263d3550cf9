"""The built-in places to look for a secret. Each gives None for one that is unset or empty."""

from __future__ import annotations

import io
import os
from functools import lru_cache
from pathlib import Path

from whyflow.failures import Failure


def from_environment(name: str, folder: Path) -> str | None:
    """The environment variable of that name."""
    return os.environ.get(name) or None


def from_dotenv(name: str, folder: Path) -> str | None:
    """The entry of that name in the folder's `.env`, as typed: `$` is not expanded."""
    path = folder / ".env"
    try:
        # A folder of that name is a virtual environment. Comparing content, unlike times, misses no edit.
        return _entries(path.read_text(encoding="utf-8-sig")).get(name) or None
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    except OSError as error:
        cause, fix = error.strerror, "Make the file readable for the user who runs whyflow."
    except UnicodeDecodeError:
        cause, fix = "it is not UTF-8 text", "Save the file as UTF-8."
    raise Failure(
        "secret_missing", f"{path} can't be read for the secret {name}: {cause}.", fix=fix, retry="never"
    )


@lru_cache(maxsize=64)
def _entries(content: str) -> dict[str, str | None]:
    from dotenv import dotenv_values

    return dotenv_values(stream=io.StringIO(content), interpolate=False)
