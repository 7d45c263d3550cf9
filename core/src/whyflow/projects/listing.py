"""Which files in a folder or a project are workflows."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from whyflow.failures import Refused
from whyflow.loading.project_file import NAME, ProjectFile, find_project, has_top_key, is_root

_ENDINGS = (".yaml", ".yml", ".json")


def workflow_files(paths: Sequence[str | os.PathLike[str]] = ()) -> list[str]:
    """The workflow files that files and folders stand for, or with none those of the current project."""
    found: list[str] = []
    for path in [os.fspath(each) for each in paths] or [str(project_here(None).root)]:
        folder = os.path.dirname(path) or "." if os.path.basename(path) == NAME else path
        if not os.path.isdir(folder) or (folder != path and not is_root(Path(folder))):
            found.append(path)
            continue
        real, project = Path(os.path.realpath(folder)), find_project(folder)
        inside = [each for each in (of_project(project) if project else ()) if each.is_relative_to(real)]
        if not (inside := inside or list(_under(real, "steps"))):
            raise Refused(
                f"There is no workflow in {folder}.", "To write one: whyflow init", code="no_workflows"
            )
        found += [os.path.relpath(each) for each in inside]
    return list(dict.fromkeys(found))


def project_here(target: str | None, path: str = ".") -> ProjectFile:
    if (project := find_project(path, target)) is None:
        message = f"There is no {NAME} at or above {os.path.abspath(path)}."
        raise Refused(
            message, "Name a workflow file, or start a project: whyflow init --project", code="no_project"
        )
    return project


def of_project(project: ProjectFile) -> list[Path]:
    """In a folder that `workflows` lists, a `name` is enough, so that a misspelt `steps` hides no file."""
    if project.workflows is None:
        return list(_under(project.root, "steps"))
    found: list[Path] = []
    for path in matching(project, "workflows", project.workflows):
        found += _under(path, "steps", "name") if path.is_dir() else [path]
    return [each for each in dict.fromkeys(found) if each != project.root / NAME]


def matching(project: ProjectFile, key: str, patterns: Sequence[str]) -> Iterator[Path]:
    """The files and folders that a key of the project's file names."""
    root = project.root
    for pattern in patterns:
        if os.path.isabs(pattern) or ".." in Path(pattern).parts:
            raise Refused(f"{key} in {NAME} names {pattern}, which is not inside the project.")
        is_literal = os.path.lexists(root / pattern)
        paths = [pattern] if is_literal else sorted(glob.glob(pattern, root_dir=root, recursive=True))
        if not paths:
            raise Refused(f"{key} in {NAME} names {pattern}, which matches nothing.", code="file_missing")
        yield from (root / path for path in paths)


def _under(folder: Path, *keys: str) -> Iterator[Path]:
    for inner, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _is_foreign(Path(inner, name)))
        for name in sorted(names):
            may_be = (
                name.endswith(_ENDINGS) and not name.startswith(".") and not name.endswith(".schema.json")
            )
            # Many JSON files have a name, and few workflows are JSON.
            if may_be and has_top_key(Path(inner, name), *(keys[:1] if name.endswith(".json") else keys)):
                yield Path(inner, name)


def _is_foreign(folder: Path) -> bool:
    """A hidden folder, installed packages, or a project of its own."""
    name = folder.name
    return (
        name.startswith(".") or name == "node_modules" or (folder / "pyvenv.cfg").exists() or is_root(folder)
    )
