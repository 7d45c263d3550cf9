"""The environment and the folder in which a step's process starts."""

from __future__ import annotations

import os
import re
from pathlib import Path

from whyflow import environ
from whyflow.contracts.context import Context
from whyflow.contracts.processes import Program
from whyflow.failures import Failure
from whyflow.processes.ending import MARKER
from whyflow.values import Json, to_text

# Linux's limit on one `NAME=value`. It holds everywhere, so that workflows are portable.
_LONGEST = 128 * 1024 - 1

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_OTHER_WAY = "Pass it in a field that takes any value instead, such as a script's stdin or a function's args."


def step_environment(program: Program) -> dict[bytes, bytes]:
    """The engine's variables less its own secrets, and the step's."""
    env = environ.raw().copy()
    env.pop(b"WHYFLOW_KEY", None)
    env.pop(b"WHYFLOW_DATABASE", None)
    env.pop(b"WHYFLOW_TOKEN", None)
    env.update(own_variables(program))
    return env


def own_variables(program: Program) -> dict[bytes, bytes]:
    values = {name: _variable(name, value) for name, value in program.env.items()}
    return {name.encode(): data for name, data in values.items()}


def attempt_variables(ctx: Context) -> dict[str, str]:
    return variables_of(ctx.run_id, ctx.step, ctx.attempt, ctx.idempotency_key, ctx.attempt_id)


def variables_of(run: str, step: str, attempt: int, key: str, attempt_id: str) -> dict[str, str]:
    return {
        "WHYFLOW_RUN_ID": run,
        "WHYFLOW_STEP": step,
        "WHYFLOW_ATTEMPT": str(attempt),
        "WHYFLOW_IDEMPOTENCY_KEY": key,
        MARKER: attempt_id,
    }


def folder_of(program: Program, base: Path) -> str:
    cwd = program.cwd
    return str(base) if cwd == "." else os.path.join(base, os.path.expanduser(cwd))


def folder_missing(program: Program, folder: str) -> Failure:
    field = () if program.cwd == "." else ("cwd",)
    return Failure("folder_missing", f"There is no folder {folder}.", sent=False, field=field)


def too_large() -> Failure:
    message = "Together, the variables are larger than this system allows an environment to be."
    return _invalid(message, _OTHER_WAY)


def _variable(name: str, value: Json) -> bytes:
    if not _NAME.fullmatch(name):
        message = f"env has the key {name!r}. This is not the name of a variable."
        raise _invalid(message, "Use letters, digits and _, with no digit first.")
    try:
        data = to_text(value).encode(errors="surrogateescape")
    except UnicodeEncodeError:
        message = f"env.{name} holds half of a surrogate pair, which UTF-8 can't encode."
        fix = "Mend the text where it comes from: it was probably cut inside an emoji."
        raise Failure(
            "config_invalid", message, sent=False, retry="never", fix=fix, field=("env", name)
        ) from None
    if b"\0" in data:
        raise _invalid(f"{name} holds a NUL character, which a variable can't.", _OTHER_WAY, name)
    if len(name) + len("=") + len(data) > _LONGEST:
        message = f"{name} has {len(data):,} bytes, and a variable holds less than 128 KiB."
        raise _invalid(message, _OTHER_WAY, name)
    return data


def _invalid(message: str, fix: str, *name: str) -> Failure:
    return Failure("env_invalid", message, sent=False, retry="never", fix=fix, field=("env", *name))
