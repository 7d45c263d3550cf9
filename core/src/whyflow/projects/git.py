"""What git says of a project's folder."""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path

from whyflow.failures import Refused
from whyflow.loading.project_file import NAME

_LIST = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def files(root: Path) -> list[str]:
    """What git tracks or would add, with the files of submodules. Outside a repository too."""
    try:
        listed = _git(root, *_LIST)
    except FileNotFoundError:
        hint = f"Install git, or list the files that runs need under include in {NAME}."
        raise Refused("git is not installed, so the project's files can't be listed.", hint) from None
    if not listed:
        # There is no repository, or one further up ignores the whole folder.
        with tempfile.TemporaryDirectory() as empty:
            _git(Path(empty), "init", "--bare", "--quiet")
            listed = _git(root, f"--git-dir={empty}", "--work-tree=.", *_LIST)
    found = []
    for path in dict.fromkeys(each.rstrip("/") for each in (listed or "").split("\0") if each):
        inner = root / path
        if inner.is_symlink() or not inner.is_dir():
            found.append(path)
        elif (inner / ".git").exists():
            found += [f"{path}/{each}" for each in files(inner)]
    return found


def commit(root: Path) -> tuple[str | None, bool]:
    """The commit that is checked out, if it has the project, and whether the folder differs from it."""
    try:
        head = _git(root, "rev-parse", "--verify", "--quiet", "HEAD")
        if not head or not _git(root, "ls-files", "--", NAME):
            return None, False
        return head.strip(), bool(_git(root, "status", "--porcelain", "--untracked-files=normal", "."))
    except FileNotFoundError:
        return None, False


def _git(folder: Path, *arguments: str) -> str | None:
    """None outside a repository."""
    env = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    env |= {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"}
    done = subprocess.run(["git", *arguments], cwd=folder, env=env, capture_output=True, check=False)
    if done.returncode == 0:
        return os.fsdecode(done.stdout)
    if done.stderr and b"not a git repository" not in done.stderr:
        raise Refused(f"git can't read {folder}: {done.stderr.decode(errors='replace').strip()}")
    return None
