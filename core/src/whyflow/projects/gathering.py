"""From a checkout to a bundle."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from whyflow.failures import Refused
from whyflow.loading.project_file import NAME, ProjectFile, find_project
from whyflow.projects import git, listing
from whyflow.projects.bundle import Outline, ProjectBundle, Tree, check_size, digest, is_never_held
from whyflow.settings import Limits

# No engine can be set to take more, so more isn't read into memory.
_MOST = Limits(project_size=512 << 20, project_files=100_000)


def gather_project(paths: Sequence[str | os.PathLike[str]] = (), target: str | None = None) -> ProjectBundle:
    """The current project, or the one that these workflow files and folders lie in. It needs no engine.

    With paths, only those workflows are to be published. The bundle has all files of the project either way.
    """
    project = listing.project_here(target, os.fspath(paths[0]) if paths else ".")
    every = [_inside(project, each) for each in listing.of_project(project)]
    chosen = [_chosen(project, each) for each in listing.workflow_files(paths)] if paths else every
    files = dict(_sources(project, [NAME, *every, *chosen, *_listed(project)]))
    try:
        check_size({path: file.stat().st_size for path, file in files.items()}, _MOST)
        tree, contents = _read(files)
    except OSError as error:
        raise Refused(f"{error.filename} can't be read: {error.strerror}.", code="file_unreadable") from None
    commit, dirty = git.commit(project.root)
    outline: Outline = {
        "project": project.name,
        "target": target,
        "commit": commit,
        "dirty": dirty,
        "workflows": None if set(chosen) == set(every) else chosen,
        "files": tree,
    }
    return ProjectBundle(outline, contents)


def _read(files: dict[str, Path]) -> tuple[Tree, dict[str, bytes]]:
    tree: Tree = {}
    contents: dict[str, bytes] = {}
    for path, file in sorted(files.items()):
        data = file.read_bytes()
        contents[hash := digest(data)] = data
        tree[path] = {"hash": hash, "size": len(data), "executable": bool(file.stat().st_mode & 0o100)}
    return tree, contents


def _inside(project: ProjectFile, file: Path) -> str:
    return file.relative_to(project.root).as_posix()


def _chosen(project: ProjectFile, path: str) -> str:
    if not os.path.isfile(path):
        raise Refused(f"There is no file {path}.", code="file_missing")
    if (own := find_project(path)) is None or own.root != project.root:
        raise Refused(f"{path} is not part of the project {project.name}.", "Publish it by itself.")
    return _inside(project, Path(os.path.realpath(path)))


def _listed(project: ProjectFile) -> Iterator[str]:
    if project.include is None:
        yield from git.files(project.root)
        return
    for path in listing.matching(project, "include", project.include):
        if path.is_symlink() or not path.is_dir():
            yield _inside(project, path)
            continue
        for inner, folders, names in os.walk(path):
            folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
            links = [name for name in folders if Path(inner, name).is_symlink()]
            yield from (_inside(project, Path(inner, name)) for name in (*names, *links))


def _sources(project: ProjectFile, listed: Iterable[str]) -> Iterator[tuple[str, Path]]:
    """Each path to hold, with the file that has its bytes. A link is held as a copy of what it leads to."""
    root, listed = project.root, list(dict.fromkeys(listed))
    homes = _homes(root, listed)
    paths = [path for path in listed if not is_never_held(path) and not path.startswith(homes)]
    for path in paths:
        real = Path(os.path.realpath(root / path))
        if not path.isprintable():
            raise Refused(f"The name {path!r} has a character that can't be held.", "Rename the file.")
        if not real.is_relative_to(root):
            hint = "Replace the link by a copy, or leave it out with .gitignore or include."
            raise Refused(f"{path} is a link that leads out of the project, so it can't be held.", hint)
        own = _inside(project, real)
        if real.is_file() and not is_never_held(own) and not own.startswith(homes):
            yield path, real
        elif real.is_dir():
            inner = (each for each in paths if each.startswith(f"{own}/") and (root / each).is_file())
            yield from (
                (path + each.removeprefix(own), root / each)
                for each in inner
                if not (root / each).is_symlink()
            )


def _homes(root: Path, paths: Sequence[str]) -> tuple[str, ...]:
    """The home folders of whyflow that lie in the project. Each has the key to all that is masked."""
    homes = [(root / path).parent for path in paths if os.path.basename(path) == "whyflow.db"]
    if named := os.environ.get("WHYFLOW_HOME"):
        homes.append(Path(os.path.realpath(os.path.expanduser(named))))
    if root in homes:
        message = "The project's folder is also whyflow's home, whose key and database can't be published."
        raise Refused(message, "Set WHYFLOW_HOME to another folder.")
    return tuple(f"{home.relative_to(root).as_posix()}/" for home in homes if home.is_relative_to(root))
