"""How an agent is started: its command, its variables, and what the sandbox must show of its installation."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

import whyflow
from whyflow_coder.config import AcpConnection

_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


def program_of(
    connection: AcpConnection, env: Mapping[str, str], workspace: whyflow.Workspace, home: Path
) -> whyflow.Program:
    config, place = connection.config, connection.surroundings
    name, *args = [config.command] if isinstance(config.command, str) else config.command
    found = shutil.which(place.folder / os.path.expanduser(name) if "/" in name else name)
    if found is None:
        message = f"The connection {connection.name} runs {name}, which is not installed on this worker."
        fix = "Install it, or give its whole path as command."
        raise whyflow.Failure("coder_missing", message, fix=fix, retry="never")
    command, own = Path(found).resolve(), {"HOME": str(home)}
    shown = [_installation(command)]
    if "node_modules" in command.parts and (node := shutil.which("node")):
        shown.append(Path(node).resolve())
        own["PATH"] = os.pathsep.join([str(shown[-1].parent), *_SYSTEM_PATH])
    shown = [path for path in shown if not path.is_relative_to("/usr")]
    read = tuple(map(str, [*shown, *(place.folder / os.path.expanduser(each) for each in config.read)]))
    # What an admin's connection names is granted with it. Other paths are checked.
    granted = read if place.account and place.trusted else ()
    return whyflow.Program(
        [str(command), *args, *config.args],
        env={**own, **config.env, **env},
        sandbox=whyflow.Sandbox(read=() if granted else read, network=True),
        needs=whyflow.Sandbox(read=granted, write=(str(home),)),
        workspace=workspace,
    )


def _installation(command: Path) -> Path:
    """A program from npm needs the packages beside it."""
    return next((each for each in reversed(command.parents) if each.name == "node_modules"), command)
