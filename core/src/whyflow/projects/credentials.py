"""Credentials in a project's files, which a publish would store in the clear."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from whyflow import lazy
from whyflow.failures import Problem
from whyflow.loading.project_file import NAME
from whyflow.secrets.credentials import evident_credentials
from whyflow.secrets.inherited import credentials_of

_VARIABLE = lazy.pattern(r"""(?m)^[ \t]*+(?:export ++)?(\w++) *+= *+["']?([^\s"'$`]++)""")


def credential_in(folder: Path, path: str) -> Problem | None:
    """The first one, if there is any. It is not quoted."""
    text = (folder / path).read_text("utf-8-sig", errors="replace")
    starts = [start for start, _ in evident_credentials(text)]
    starts += _in_variables(text) if path.lower().endswith((".env", ".envrc")) else []
    if not starts:
        return None
    message = "This looks like a credential, which would be stored with the project."
    hint = f"Move it to .env, or leave the file out with .gitignore or with include in {NAME}."
    return Problem("credential_in_file", message, hint, path, text.count("\n", 0, min(starts)) + 1)


def _in_variables(text: str) -> Iterator[int]:
    """In a file that is there to be an environment, a variable's name tells as it does in one."""
    return (each.start() for each in _VARIABLE.finditer(text) if any(credentials_of(each[1], each[2])))
