"""Making the workspace's checkout, and reading its changes. git runs only in the sandbox.

Changes are read through a second git folder that the agent never sees, so that neither its commits nor its
git settings bear on the patch.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

import whyflow
from whyflow import Failure

_ADDRESS = re.compile(r"https?://|git://")
_NEEDS_SSH = re.compile(r"ssh://|[\w.-]+@[\w.-]+:")

# --no-local, since a hard link would let the agent write in the user's objects.
_CLONE = """
git config --global safe.directory '*'
git clone --quiet --no-local --no-checkout -- "$SOURCE" .
if [ -n "$REF" ]; then
  base=$(git rev-parse --verify --quiet --end-of-options "$REF^{commit}" ||
    git rev-parse --verify --quiet --end-of-options "origin/$REF^{commit}") ||
    { echo "It has no branch, tag or commit $REF." >&2; exit 1; }
else
  base=$(git rev-parse --verify --quiet HEAD) || { echo "It has no commit yet." >&2; exit 1; }
fi
git remote remove origin
git checkout --quiet -B whyflow "$base"
git config user.name whyflow
git config user.email whyflow@localhost
git init --quiet --bare --object-format="$(git rev-parse --show-object-format)" "$OWN"
git -C "$OWN" fetch --quiet --depth 1 "$PWD" whyflow:base
printf %s "$base" > "$OWN/base.txt"
if [ -s "$OWN/changes.patch" ]; then
  git apply --index --whitespace=nowarn "$OWN/changes.patch"
  git reset --quiet
fi
rm -rf .git/logs .git/FETCH_HEAD
"""
_DIFF = """
export GIT_DIR="$OWN" GIT_WORK_TREE="$PWD" GIT_INDEX_FILE="$TMPDIR/index"
git read-tree refs/heads/base
git add --all
git diff --cached --binary refs/heads/base -- > "$OWN/changes.patch"
git diff --cached --name-only --no-renames -z refs/heads/base -- > "$OWN/changes.txt"
"""


def clone(
    source: str,
    ref: str | None,
    patch: whyflow.Artifact | None,
    workspace: whyflow.Workspace,
    ctx: whyflow.Context,
) -> str:
    """Gives the commit that it checked out, and applied the patch to."""
    if _NEEDS_SSH.match(source):
        message = "The sandbox has no SSH keys, so it can't copy this repository."
        fix = "Give its https address, or a folder that an earlier step has cloned it to."
        raise Failure("config_invalid", message, fix=fix, retry="never", field=("repository",))
    if _ADDRESS.match(source):
        sandbox = whyflow.Sandbox(network=True)
    else:
        source = str(folder := _folder(source, ctx))
        sandbox = whyflow.Sandbox(read=(source, *_main_git_folder(folder, ctx)))
    _own(workspace).mkdir()
    with patch_of(workspace).open("wb") as file:
        file.writelines(patch.chunks() if patch else ())
    try:
        _git(_CLONE, {"SOURCE": source, "REF": ref or ""}, sandbox, workspace, ctx)
    except Failure as failure:
        if failure.code == "git_failed":
            failure.message = f"The repository could not be copied. {failure.message}"
            failure.fix = "Correct repository or ref. A folder must be the top of its repository."
            failure.field, failure.retry = ("repository",), "yes" if sandbox.network else "never"
        raise
    return (_own(workspace) / "base.txt").read_text()


def was_begun(workspace: whyflow.Workspace) -> bool:
    return _own(workspace).exists()


def read_changes(workspace: whyflow.Workspace, ctx: whyflow.Context) -> list[str]:
    """The paths that differ from the first commit. The patch is then in `patch_of`."""
    _git(_DIFF, {}, whyflow.Sandbox(), workspace, ctx)
    return (_own(workspace) / "changes.txt").read_bytes().decode(errors="replace").split("\0")[:-1]


def patch_of(workspace: whyflow.Workspace) -> Path:
    return _own(workspace) / "changes.patch"


def _own(workspace: whyflow.Workspace) -> Path:
    return workspace.private / "git"


def _folder(written: str, ctx: whyflow.Context) -> Path:
    first, _, rest = written.partition("/")
    folder = ctx.data_folder / rest if first == "$WHYFLOW_DATA" else ctx.folder / os.path.expanduser(written)
    if "\0" in written or not os.path.isdir(ctx.account.path(folder) if ctx.account else folder):
        fix = "Correct repository. A relative path leads from the workflow's folder."
        raise Failure(
            "git_failed", f"There is no folder {folder}.", fix=fix, retry="never", field=("repository",)
        )
    return folder


def _main_git_folder(checkout: Path, ctx: whyflow.Context) -> list[str]:
    """A linked worktree or a submodule keeps its history elsewhere. The sandbox checks that path too."""
    if not (link := checkout / ".git").is_file():
        return []
    with ctx.account.open(link) if ctx.account else link.open("rb") as file:
        named = checkout / os.fsdecode(file.read(4096)).removeprefix("gitdir:").strip()
    return [str(named.parents[1] if named.parent.name == "worktrees" else named)]


def _git(
    script: str,
    env: dict[str, str],
    sandbox: whyflow.Sandbox,
    workspace: whyflow.Workspace,
    ctx: whyflow.Context,
) -> None:
    own = str(_own(workspace))
    program = whyflow.Program(
        ["/bin/sh", "-ec", script, "git"],
        env={**env, "OWN": own, "GIT_TERMINAL_PROMPT": "0"},
        sandbox=sandbox,
        needs=whyflow.Sandbox(write=(own,)),
        workspace=workspace,
    )
    with ctx.start_process(program) as process:
        code = process.wait()
    ctx.raise_if_stopped()
    if code == 127:
        fix = "Install it with the system's package manager."
        raise Failure("coder_missing", "The sandbox has no git.", fix=fix, retry="never")
    if code:
        said = process.masked_stderr().strip()
        raise Failure("git_failed", said.partition("\n")[0], detail=said, retry="never")
