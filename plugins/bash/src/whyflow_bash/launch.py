"""Starting a script. Whatever fails here has run nothing."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

import whyflow
from whyflow_bash.config import Bash, Value, name_fault
from whyflow_bash.strictness import strictness

# Linux's limit on one argument. It holds everywhere, so that workflows are portable.
LONGEST_STRING = 128 * 1024 - 1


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
    # Names are checked again here, since all of `env` may come from one template.
    for name in config.env:
        if fault := name_fault(name):
            message = f"env has the key {name!r}. {fault[0]}"
            raise whyflow.Failure(
                "env_invalid", message, sent=False, retry="never", fix=fault[1], field=("env",)
            )
    env = {name: ctx.with_paths(value) for name, value in config.env.items()}
    env["WHYFLOW_ARTIFACTS"] = str(artifacts)
    workspace = None if config.workspace_of is None else ctx.workspace(config.workspace_of)
    try:
        with contextlib.ExitStack() as stack:
            gate, opener = os.pipe()
            stack.callback(os.close, gate)
            stack.callback(os.close, opener)
            process = ctx.start_process(_program(config, env, ctx.step, workspace, gate, stack))
            os.write(opener, b"\n")
            return process
    except (OSError, ValueError) as error:
        fix = "Check that bash can be run, the folder entered, and the limits on processes and open files."
        raise whyflow.Failure(
            "script_not_started", f"The system said: {error}", sent=False, fix=fix
        ) from None


def _program(
    config: Bash,
    env: dict[str, Value],
    step: str,
    workspace: whyflow.Workspace | None,
    gate: int,
    stack: contextlib.ExitStack,
) -> whyflow.Program:
    """The script waits for a line from `gate`, so it does nothing unless the engine lived to watch it."""
    # The prelude shares the script's first line, so that bash counts lines as the author does.
    prelude = f"read -ru {gate} _; exec {gate}<&-; {strictness(config.script)}".encode()
    script, inherited = encoded(config.script, "script"), [gate]
    if len(prelude) + len(script) > LONGEST_STRING:
        inherited.append(file := _spilled(script, stack))
        script = b"IFS= read -rd '' _script <&%d || :; exec %d<&-; eval \"$_script\"" % (file, file)
    return whyflow.Program(
        # Without --norc, bash reads ~/.bashrc when it finds itself under ssh.
        [find_bash(), "--norc", "-eo", "pipefail", "-c", prelude + script, step],
        env=env,
        cwd=config.cwd,
        stdin="empty" if config.stdin == "" else "pipe",
        pass_fds=inherited,
        workspace=workspace,
    )


def _spilled(script: bytes, stack: contextlib.ExitStack) -> int:
    """A descriptor from which to read a script that is too long for an argument."""
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(script)
    file.seek(0)
    return file.fileno()
