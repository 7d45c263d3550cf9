"""Credentials in a project's files, which a publish would store in the clear."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from whyflow import lazy
from whyflow.failures import Problem
from whyflow.loading.project_file import NAME
from whyflow.secrets.credentials import evident_credentials, is_random, names_credential
from whyflow.secrets.inherited import credentials_of

# The marks by which the usual scanners are told that a line is harmless.
_ALLOWED = ("pragma: allowlist secret", "gitleaks:allow")
_VARIABLE = lazy.pattern(r"""(?m)^[ \t]*+(?:export ++)?(\w++) *+= *+["']?([^\s"'$`]++)""")
# What a vault's reference, an encrypted value or a blank to fill in looks like.
_STAND_IN = lazy.pattern(r"ENC\[|[a-z]++://[^@]*+$|[a-z-]++/[a-z0-9/_-]++$|(?i:(?:replace|change)[_-]?me)")
_SETTING = lazy.pattern(
    r"""(?<![\w-])([\w-]{3,100}+)\\?["']?\]? *+[:=] *+\\?["']?([\w/+-]{16,200}+)=*+(?![\w.(\[])"""
)
_WORDED = lazy.pattern(r"EXAMPLE|Key|Token|Secret|Password")  # As in the name of a class.


def credential_in(folder: Path, path: str) -> Problem | None:
    """The first one, if there is any. It is not quoted."""
    # Without its zeros, what matters of UTF-16 reads as ASCII.
    text = (folder / path).read_text("utf-8-sig", errors="replace").replace("\0", "")
    starts = [*(start for start, _ in evident_credentials(text)), *_in_settings(text)]
    starts += _in_variables(text) if path.lower().endswith((".env", ".envrc")) else []
    if (start := next((each for each in sorted(starts) if not _is_allowed(text, each)), None)) is None:
        return None
    message = "This looks like a credential, which would be stored with the project."
    return Problem("credential_in_file", message, _advice(path), path, text.count("\n", 0, start) + 1)


def _advice(path: str) -> str:
    others = (
        f", or leave the file out: list the others under include in {NAME}, or have git forget and ignore it"
    )
    return f"Move it to .env{others * (path != NAME)}. If it is harmless, end the line with {_ALLOWED[0]}."


def _is_allowed(text: str, start: int) -> bool:
    rest = text[start : start + 1000].partition("\n")[0]
    return any(mark in rest for mark in _ALLOWED)


def _in_settings(text: str) -> Iterator[int]:
    """A workflow's mocks and tests may hold such values, but a script's or a tool's settings are for real."""
    found = (each for each in _SETTING.finditer(text) if is_random(each[2]) and not _WORDED.search(each[2]))
    return (each.start() for each in found if names_credential(each[1]) and each[1].lower() != "key")


def _in_variables(text: str) -> Iterator[int]:
    """In a file that is there to be an environment, a variable's name tells as it does in one."""
    found = (each for each in _VARIABLE.finditer(text) if not _STAND_IN.match(each[2]))
    return (each.start() for each in found if any(credentials_of(each[1], each[2])))
