"""From what a failed process said to what its sandbox would have to allow."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from whyflow.contracts.accounts import is_dotenv
from whyflow.jsontext import json_text
from whyflow.processes.sandbox.launch import DATA, SandboxLaunch, installation_of
from whyflow.processes.sandbox.view import TEMPORARY, Access

_LINES, _LONGEST_LINE = 80, 1000
_READ_ONLY = re.compile(r"read-only file system|EROFS", re.I)
_UNSEEN = re.compile(r"no such file|permission denied|cannot access|can't open|does not exist|ENOENT", re.I)
_NO_COMMAND = re.compile(r"([^\s:]+): (?:command )?not found")
_NETWORK = re.compile(
    r"could(?: not|n't) (?:resolve|connect)|failed to (?:connect|fetch)|network is unreachable"
    r"|connection refused|name resolution|name or service not known|dns error"
    r"|ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH",
    re.I,
)
_QUOTED = re.compile(r"(?<!\w)['\"‘`]([^'\"’`]+)['\"’]")
_PLACE = re.compile(r"line \d+|\d+|\[Errno \d+\].*|\w*Error")


def advice(launch: SandboxLaunch, said: str) -> str | None:
    """Later lines count first, since the last complaint is most often the one that ended it."""
    if launch.gateway and (refusal := launch.gateway.refusal):
        return f"{refusal.message} {refusal.fix}"
    lines = (line[:_LONGEST_LINE] for line in reversed(said.splitlines()[-_LINES:]))
    return next(filter(None, (_for_line(launch, line) for line in lines)), None)


def _for_line(launch: SandboxLaunch, line: str) -> str | None:
    if _READ_ONLY.search(line):
        return _for_write(launch, list(_paths(launch, line)))
    if command := _NO_COMMAND.search(line):
        found = shutil.which(command[1])
        if found and not launch.view.shows(found) and not launch.account:
            installation = installation_of(Path(os.path.realpath(found)).parent)
            return f"The sandbox doesn't show {found}. {_allow(launch, installation, 'read')}"
    elif _UNSEEN.search(line):
        return next(filter(None, (_for_read(launch, path) for path in _paths(launch, line))), None)
    elif _NETWORK.search(line) and launch.gateway:
        return "Under an account, the network is reached only through the proxy that $HTTPS_PROXY names."
    elif _NETWORK.search(line) and not launch.has_network:
        return "The sandbox has no network, not even this machine's. Allow it with sandbox: {network: true}."
    return None


def _paths(launch: SandboxLaunch, line: str) -> Iterator[Path]:
    """Programs quote a path, or else put it between colons, after their own name."""
    words = _QUOTED.findall(line) or [each.strip() for each in line.split(": ")[1:]]
    for word in reversed(words):
        word = re.sub(r"^cannot \w+ |^Failed to open the file ", "", word)
        is_prose = _READ_ONLY.search(word) or _UNSEEN.search(word) or _PLACE.fullmatch(word)
        if word and "\0" not in word and not is_prose:
            yield Path(os.path.abspath(os.path.join(launch.cwd, word)))


def _for_write(launch: SandboxLaunch, paths: list[Path]) -> str:
    words = "The sandbox lets it write only in $TMPDIR, $WHYFLOW_ARTIFACTS and what sandbox.write names."
    folders = [path if os.path.isdir(path) else path.parent for path in paths]
    grantable = [each for each in folders if launch.view.can_be_granted(each, "write")]
    return f"{words} {_allow(launch, grantable[0], 'write')}" if grantable else words


def _for_read(launch: SandboxLaunch, path: Path) -> str | None:
    view = launch.view
    if is_dotenv(path.name):
        return "The sandbox never shows a .env. Pass each secret through env, as ${{ secrets.NAME }}."
    if view.shows(path):
        return None
    if view.can_be_granted(path, "read"):
        real = Path(os.path.realpath(path))
        if os.path.exists(real):
            return f"The sandbox doesn't show {real}. {_allow(launch, real, 'read')}"
        folder = real.parent
        if os.path.isdir(folder) and folder not in TEMPORARY and view.can_be_granted(folder, "write"):
            return f"The sandbox doesn't show {folder}. {_allow(launch, folder, 'write')}"
        return None
    # Whether it exists is not for an account to learn.
    if launch.account:
        return f"The account of {launch.account.project} can't be shown {path}, which is outside its folders."
    return f"The sandbox never shows {path}." if os.path.exists(path) else None


def _allow(launch: SandboxLaunch, path: Path, access: Access) -> str:
    text = str(path.relative_to(launch.folder) if path.is_relative_to(launch.folder) else path)
    if (data := launch.setting.data) and launch.setting.copy and path.is_relative_to(data):
        text = str(DATA / path.relative_to(data))
    written = text if re.fullmatch(r"[\w./$-]+", text) else json_text(text)
    return f"To let it {access} there, add sandbox: {{{access}: [{written}]}} to the step."
