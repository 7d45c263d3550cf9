"""A project as it travels to an engine: an outline in JSON, and its files by content."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import TypeAlias, TypedDict

import attrs

from whyflow import schemas, structs
from whyflow.failures import Refused
from whyflow.loading import file_schema
from whyflow.loading.project_file import NAME
from whyflow.loading.source import raise_limit
from whyflow.settings import Limits
from whyflow.words import listing, size_text

_NEVER_HELD = (".env", ".git", ".git-credentials", ".netrc", ".pgpass")


class HeldFile(TypedDict):
    hash: str
    size: int
    executable: bool


Tree: TypeAlias = dict[str, HeldFile]


class Outline(TypedDict):
    """`workflows` are the paths to publish, or None for all. `dirty`: the files differ from the commit."""

    project: str
    target: str | None
    commit: str | None
    dirty: bool
    workflows: list[str] | None
    files: Tree


@structs.frozen
class ProjectBundle:
    """A project that is ready to be published. `contents` has bytes by SHA-256.

    It may leave out what the engine has already. The engine trusts no part of it.
    """

    outline: Outline
    contents: Mapping[str, bytes] = attrs.field(repr=False)


def _object(**members: object) -> dict[str, object]:
    return {"type": "object", "properties": members, "required": list(members), "additionalProperties": False}


_FILE = _object(
    hash={"type": "string", "pattern": "^[0-9a-f]{64}$"},
    size={"type": "integer", "minimum": 0},
    executable={"type": "boolean"},
)
_OUTLINE = _object(
    project={"type": "string"},
    target={"type": ["string", "null"], "maxLength": 100},
    commit={"type": ["string", "null"], "pattern": "^[0-9a-f]{40,64}$"},
    dirty={"type": "boolean"},
    workflows={"type": ["array", "null"], "items": {"type": "string"}},
    files={"type": "object", "additionalProperties": _FILE},
)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def is_never_held(path: str) -> bool:
    """Secrets, and git's own folder."""
    return any(part in _NEVER_HELD or part.startswith(".env.") for part in path.lower().split("/"))


def check_outline(outline: Outline, limits: Limits) -> None:
    for fault in schemas.faults(_OUTLINE, outline, ("outline",)):
        raise malformed(f"Its {fault.message}")
    if not re.fullmatch(file_schema.WORKFLOW_NAME.pattern, outline["project"]):
        raise malformed("Its project has no valid name.")
    files = outline["files"]
    check_size({path: each["size"] for path, each in files.items()}, limits)
    for path in files:
        if not path.isprintable() or {"", ".", ".."} & set(path.split("/")) or len(path) > 1000:
            raise malformed(f"{path[:200]!r} is not a plain path inside the project.")
        if is_never_held(path) or any(str(each) in files for each in PurePosixPath(path).parents):
            raise malformed(f"It can't hold {path}.")
    if absent := [path for path in (NAME, *(outline["workflows"] or ())) if path not in files]:
        raise malformed(f"It lacks {listing(absent, most=5)}.")


def check_size(sizes: Mapping[str, int], limits: Limits) -> None:
    advice = f"Leave files out with .gitignore, or list what runs need under include in {NAME}."
    if len(sizes) > limits.project_files:
        message = f"The project has {len(sizes):,} files, and the limit is {limits.project_files:,}."
        raise Refused(message, f"{advice} {raise_limit('project_files')}", code="limit_exceeded")
    if (total := sum(sizes.values())) > limits.project_size:
        largest = [
            f"{path} ({size_text(sizes[path])})" for path in sorted(sizes, key=lambda p: -sizes[p])[:3]
        ]
        message = (
            f"The project's files take {size_text(total)}, and the limit is {size_text(limits.project_size)}."
        )
        hint = f"The largest: {listing(largest)}. {advice} {raise_limit('project_size')}"
        raise Refused(message, hint, code="limit_exceeded")


def malformed(why: str) -> Refused:
    return Refused(f"This is not a project's bundle. {why}", code="bundle_invalid")


def unpack(tree: Tree, read: Callable[[str], bytes], folder: Path) -> None:
    """Write the files into an empty folder, and take away the right to write there."""
    for path, held in tree.items():
        if len(data := read(held["hash"])) != held["size"] or digest(data) != held["hash"]:
            raise malformed(f"The bytes of {path} are not those that it lists.")
        (file := folder / path).parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as new:
            new.write(data)
        file.chmod(0o555 if held["executable"] else 0o444)
    for inner, _, _ in os.walk(folder):
        os.chmod(inner, 0o555)


def is_unpacked(tree: Tree, folder: Path) -> bool:
    """Whether the folder has these files and no others."""
    found = {os.path.join(inner, name) for inner, _, names in os.walk(folder) for name in names}
    return found == {os.path.join(folder, path) for path in tree} and all(
        digest((folder / path).read_bytes()) == held["hash"] for path, held in tree.items()
    )


def remove(folder: Path) -> None:
    for inner, _, _ in os.walk(folder):
        os.chmod(inner, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
