"""What a `bash` step may say, and the checks on it."""

from __future__ import annotations

import json
import re
from typing import Literal, TypeAlias

import attrs

import whyflow

# Narrower than Json: an unquoted 1.10 keeps its spelling, and null is refused rather than spelt out.
Value: TypeAlias = str | list[whyflow.Json] | dict[str, whyflow.Json]

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TAKEN = re.compile(r"PATH|HOME|USER|SHELL|LANG|TERM|ENV|IFS|PWD|UID|GROUPS|SECONDS|LINES|RANDOM|BASH.*")
_RUN_AS_CODE = ("BASH_ENV", "PS4")


@attrs.frozen
class Bash:
    """Run a script under `bash -euo pipefail`. The output is its stdout, trimmed."""

    script: str = whyflow.field(doc="The script. Values reach it through env and stdin only.")
    env: dict[str, Value] = whyflow.field(
        attrs.Factory(dict),
        doc="Variables to add. An artifact arrives as a path, and other objects and lists as JSON.",
    )
    stdin: Value = whyflow.field("", doc="What the script reads: text, an artifact's bytes, or else JSON.")
    cwd: str = whyflow.field(".", doc="The folder to run in, from that of the workflow's file.")
    workspace_of: str = whyflow.field(None, doc="A step in whose workspace it runs, in the sandbox.")
    parse: Literal["json", "lines"] | None = whyflow.field(
        None, doc="Read stdout as one JSON value, or as a list of lines."
    )
    encoding: str = whyflow.field("utf-8", doc="The encoding of stdout, such as latin-1 or cp1252.")

    def __attrs_post_init__(self) -> None:
        try:
            b"-".decode(self.encoding, "replace")
        except (LookupError, ValueError):
            raise ValueError(
                f"{self.encoding} is not a text encoding. Try utf-8, latin-1 or cp1252."
            ) from None


def check(config: whyflow.Json, checker: whyflow.Checker) -> None:
    if isinstance(script := config.get("script"), str):
        _check_script(script, checker)
    if isinstance(step := config.get("workspace_of"), str):
        checker.check_workspace_of(step, ("workspace_of",))
    for name in env if isinstance(env := config.get("env"), dict) else ():
        if fault := name_fault(name):
            checker.problem("env_invalid", *fault, field=("env", name))


def name_fault(name: str) -> tuple[str, str] | None:
    """Why `env` can't have this name, and what to do instead."""
    if name in _RUN_AS_CODE:
        return f"bash would run the value of {name} as code.", "Do that in the script itself."
    if not _NAME.fullmatch(name):
        return "This is not the name of a variable.", "Use letters, digits and _, with no digit first."
    return None


def _check_script(script: str, checker: whyflow.Checker) -> None:
    if sources := checker.templates(script):
        message = "A script can't hold ${{ }}, since the value would be run as shell code."
        checker.problem("template_in_script", message, _env_form(list(sources)), ("script",))
    if not script.strip():
        checker.problem("config_invalid", "The script is empty.", "Write the commands to run.", ("script",))
    if "\0" in script:
        hint = r"Have the script print one, with printf '\0' in single quotes or a | block."
        checker.problem("config_invalid", "A script can't hold a NUL character.", hint, ("script",))


def _env_form(sources: list[str]) -> str:
    names: dict[str, str] = {}
    for source in dict.fromkeys(" ".join(source.split()) for source in sources[:5]):
        name = _variable_for(source)
        names[f"{name}_{len(names) + 1}" if name in names else name] = "${{ " + source + " }}"
    entries = ", ".join(f"{name}: {json.dumps(text, ensure_ascii=False)}" for name, text in names.items())
    uses = " and ".join(f'"${name}"' for name in names)
    return f"Put env: {{{entries}}} beside script, and write {uses} in the script."


def _variable_for(source: str) -> str:
    """A name after the last key of a plain path, kept apart from those that the shell relies on."""
    words = [word for word in _NAME.findall(source) if word != "output"]
    name = words[-1].upper() if words and re.fullmatch(r"[\w.\[\]]+", source) else "VALUE"
    return f"THE_{name}" if _TAKEN.fullmatch(name) else name
