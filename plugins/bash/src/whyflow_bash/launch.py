"""Starting a script. Whatever fails here has run nothing."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import whyflow
from whyflow_bash.config import Bash, Value, name_fault
from whyflow_bash.strictness import strictness

# Linux's limit on one argument. It holds everywhere, so that workflows are portable.
LONGEST_STRING = 128 * 1024 - 1

_AT_GATE = 'read -ru "$WHYFLOW_GATE" _ || exit; eval "exec $WHYFLOW_GATE<&-"; unset WHYFLOW_GATE; '
_LOADING_CODE = {"LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT_LIBRARIES"}


def find_bash() -> str:
    path = os.environ.get("PATH", os.defpath)
    if not os.access(_which(path), os.X_OK):
        _which.cache_clear()
    if found := _which(path):
        return found
    fix = "Install bash with the system's package manager, or add its folder to PATH."
    raise whyflow.Failure("bash_missing", f"There is no bash on PATH ({path}).", sent=False, fix=fix)


@functools.lru_cache(1)
def _which(path: str) -> str:
    found = shutil.which("bash", path=path)
    return os.path.abspath(found) if found else ""


def encoded(value: Value, *field: str) -> bytes:
    try:
        return whyflow.to_text(value).encode(errors="surrogateescape")
    except UnicodeEncodeError:
        message = f"{'.'.join(field)} holds half of a surrogate pair, which UTF-8 can't encode."
        fix = "Mend the text where it comes from: it was probably cut inside an emoji."
        raise whyflow.Failure(
            "config_invalid", message, sent=False, retry="never", fix=fix, field=field
        ) from None


def launch(config: Bash, artifacts: Path, ctx: whyflow.Context) -> whyflow.Process:
    _check_names(config)
    env = {name: ctx.with_paths(value) for name, value in config.env.items()}
    workspace = None if config.workspace_of is None else ctx.workspace(config.workspace_of)
    try:
        with contextlib.ExitStack() as stack:
            prelude, script, inherited = _prelude(config), encoded(config.script, "script"), []
            if len(prelude) + len(script) > LONGEST_STRING:
                inherited.append(file := _spilled(script, stack))
                script = b"IFS= read -rd '' _script <&%d || :; exec %d<&-; eval \"$_script\"" % (file, file)
            program = _program(config, prelude + script, env, ctx.step, artifacts, workspace, inherited)
            return ctx.start_process(program)
    except (OSError, ValueError) as error:
        fix = "Check that bash can be run, the folder entered, and the limits on processes and open files."
        raise whyflow.Failure(
            "script_not_started", f"The system said: {error}", sent=False, fix=fix
        ) from None


def early_program(config: Bash, step: str, artifacts: Path) -> whyflow.Program | None:
    """What `launch` will start, if that needs no context and none of the user's code precedes its gate."""
    _check_names(config)
    code = _prelude(config) + encoded(config.script, "script")
    has_text_only = all(isinstance(each, str) for each in config.env.values())
    if not has_text_only or config.workspace_of is not None or len(code) > LONGEST_STRING:
        return None
    if "BASH_ENV" in os.environ or not _LOADING_CODE.isdisjoint(config.env):
        return None
    return _program(config, code, config.env, step, artifacts)


def _check_names(config: Bash) -> None:
    """Again, since all of `env` may come from one template."""
    for name in config.env:
        if fault := name_fault(name):
            message = f"env has the key {name!r}. {fault[0]}"
            raise whyflow.Failure(
                "env_invalid", message, sent=False, retry="never", fix=fault[1], field=("env",)
            )


def _prelude(config: Bash) -> bytes:
    """It shares the script's first line, so that bash counts lines as the author does."""
    return (strictness(config.script) + _AT_GATE).encode()


def _program(
    config: Bash,
    code: bytes,
    env: dict[str, Value],
    step: str,
    artifacts: Path,
    workspace: whyflow.Workspace | None = None,
    inherited: Sequence[int] = (),
) -> whyflow.Program:
    return whyflow.Program(
        # Without --norc, bash reads ~/.bashrc when it finds itself under ssh.
        [find_bash(), "--norc", "-eo", "pipefail", "-c", code, step],
        env={**env, "WHYFLOW_ARTIFACTS": str(artifacts)},
        cwd=config.cwd,
        stdin="empty" if config.stdin == "" else "pipe",
        pass_fds=tuple(inherited),
        gated=True,
        workspace=workspace,
    )


def _spilled(script: bytes, stack: contextlib.ExitStack) -> int:
    """A descriptor from which to read a script that is too long for an argument."""
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(script)
    file.seek(0)
    return file.fileno()
