"""From a bundle to checked workflows that hold its files."""

from __future__ import annotations

import contextlib
import functools
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import attrs

from whyflow import loading
from whyflow.contracts.store import Change, Conflict, Put
from whyflow.engine.projects import admission
from whyflow.failures import Invalid, Problem, Refused
from whyflow.loading.project_file import NAME, read_project
from whyflow.loading.projects import Project
from whyflow.loading.source import MOST_PROBLEMS, UnreadableFile
from whyflow.projects import listing
from whyflow.projects.bundle import ProjectBundle, check_outline, malformed, remove, unpack
from whyflow.projects.credentials import credential_in
from whyflow.projects.gathering import gather_project
from whyflow.runtime.held_files import digest_of
from whyflow.runtime.host import Host
from whyflow.workflow.definition import Workflow

_OF_A_PLUGIN = frozenset({"unknown_node_type", "unknown_connection_type", "unknown_trigger"})


class Staged:
    """A bundle, unpacked and checked. Until `store` is called, nothing of it is in the database.

    blocked: by path, the problems of files that lack nothing but plugins. absent: what they lack.
    """

    def __init__(self, host: Host, bundle: ProjectBundle, folder: Path) -> None:
        self._host = host
        self._bundle = bundle
        self._folder = folder
        self.outline = outline = bundle.outline
        self.files = host.versions.held_files(outline["project"])
        self.tree = digest_of(outline["files"])
        self.workflows: list[Workflow] = []
        self.blocked: dict[str, list[Problem]] = {}
        self.absent: set[str] = set()
        self._stored = self.files.hashes()
        try:
            unpack(outline["files"], self._read, folder)
        except OSError as error:
            raise Refused(f"The project's files can't be unpacked: {error.strerror}.") from None
        self._load()

    def _read(self, hash: str) -> bytes:
        if hash in self._bundle.contents:
            return self._bundle.contents[hash]
        if hash not in self._stored:
            message = "The bundle leaves out files that this server doesn't have."
            raise Refused(message, "Publish again.", code="files_missing")
        return self.files.read(hash)

    def _load(self) -> None:
        file, paths = read_project(self._folder, self.outline["target"], NAME), self.outline["workflows"]
        if file.name != self.outline["project"]:
            raise malformed(f"Its {NAME} is that of the project {file.name}.")
        if paths is None:
            paths = [each.relative_to(self._folder).as_posix() for each in listing.of_project(file)]
        registry, settings = self._host.registry, self._host.fresh_settings()
        is_held = functools.partial(_is_held, self._folder)
        with self._noting(NAME):
            project = Project(file, registry, settings, is_held, self.absent)
            for path in dict.fromkeys(paths):
                with self._noting(path):
                    found = loading.load_held(path, project, registry, settings, is_held)
                    self.workflows.append(_holding(found, self._folder, self.tree, {}))
        problems = [*self.problems(), *_name_clashes(self.workflows), *self._credentials()]
        if any(each.code not in _OF_A_PLUGIN for each in problems):
            raise Invalid(problems)
        for workflow in self.workflows:
            workflow.place(self.files.site(self.tree, self._folder))

    def _credentials(self) -> Iterator[Problem]:
        """In the files that are new to the database. Workflows have been searched as they were loaded."""
        told = {each.file for each in self.problems()} | _paths_of(self.workflows)
        new = (path for path, each in self.outline["files"].items() if each["hash"] not in self._stored)
        found = (credential_in(self._folder, path) for path in new if path not in told)
        return itertools.islice(filter(None, found), MOST_PROBLEMS)

    def problems(self) -> list[Problem]:
        return list(dict.fromkeys(problem for each in self.blocked.values() for problem in each))

    @contextlib.contextmanager
    def _noting(self, path: str) -> Iterator[None]:
        try:
            yield
        except Invalid as invalid:
            self.blocked[path] = [_explained(each) for each in invalid.problems]

    def keeping(self) -> list[Put]:
        return self.files.keeping(self.outline["files"], self._read)

    def store(self) -> None:
        """Store the files. From here on the workflows use the copy that runs do."""
        while True:
            with contextlib.suppress(Conflict):
                self._host.store.commit(Change(puts=[self.files.stamp(), *self.keeping()]))
                break
        for workflow in self.workflows:
            workflow.place(self.files.site(self.tree))


@contextlib.contextmanager
def staged(host: Host, bundle: ProjectBundle) -> Iterator[Staged]:
    """The outline has been checked."""
    folder = Path(tempfile.mkdtemp(prefix="whyflow-project-")).resolve()
    try:
        # The outer folder stays private when the inner one's permissions are set.
        (folder / "files").mkdir()
        yield Staged(host, bundle, folder / "files")
    finally:
        remove(folder)


def save_with_files(host: Host, workflow: Workflow, by: str) -> tuple[Workflow, int]:
    """Save a workflow that was loaded in its project's folder as a version that holds the files there."""
    bundle = gather_project([workflow.path], workflow.within.target if workflow.within else None)
    check_outline(bundle.outline, host.fresh_settings().limits)
    with staged(host, bundle) as checked:
        if checked.blocked:
            raise Invalid(checked.problems())
        [held] = checked.workflows
        if held.text != workflow.text:
            message = f"{workflow.path} doesn't have the text that was loaded."
            raise Refused(message, "A project is published from its files. Save it, and load it again.")
        admission.check_target(host, bundle.outline["project"], bundle.outline["target"])
        admission.check_names(host, [held], None)
        checked.store()
    number = host.versions.save(held, host.clock.now(), by)
    if (version := host.versions.version(held.name, number)).commit is None:
        version = attrs.evolve(version, commit=bundle.outline["commit"], dirty=bundle.outline["dirty"])
        host.versions.update(held.name, lambda head: head, version)
    return held, number


def edited(host: Host, stored: Workflow, text: str, may_read: Callable[[Path], bool] | None) -> Workflow:
    """A text in place of the file of a version that holds its project's files."""
    assert stored.within is not None and stored.within.tree is not None
    root, registry, settings = stored.root.resolve(), host.registry, host.fresh_settings()
    project = Project(read_project(root, stored.within.target, NAME), registry, settings)

    def may_name(path: Path) -> bool:
        return _is_held(root, path) and (may_read is None or may_read(path))

    found = loading.load_held(stored.path, project, registry, settings, may_name, text)
    workflow = _holding(found, root, stored.within.tree, {})
    workflow.place(stored.within.site)
    return workflow


def _is_held(folder: Path, path: Path) -> bool:
    if not path.is_relative_to(folder):
        message = "This file is not among the project's files, so a published version can't hold it."
        raise UnreadableFile("file_unreadable", message, "Move it into the project's folder.")
    return True


def _explained(problem: Problem) -> Problem:
    """Such a file is most likely in the checkout all the same."""
    hint = f"A version holds only what git tracks or would add, or what include in {NAME} lists."
    return attrs.evolve(problem, hint=hint) if problem.code == "file_missing" else problem


def _holding(workflow: Workflow, folder: Path, tree: str, done: dict[str, Workflow]) -> Workflow:
    """Without a trace of the folder that it was loaded in, so that equal files give an equal version."""
    if workflow.path not in done:
        assert workflow.within is not None
        done[workflow.path] = attrs.evolve(
            workflow,
            path=Path(workflow.path).relative_to(folder).as_posix(),
            within=attrs.evolve(workflow.within, root="", tree=tree),
            children={path: _holding(each, folder, tree, done) for path, each in workflow.children.items()},
        )
    return done[workflow.path]


def _paths_of(workflows: Iterable[Workflow]) -> set[str]:
    return {path for each in workflows for path in (each.path, *_paths_of(each.children.values()))}


def _name_clashes(workflows: list[Workflow]) -> Iterator[Problem]:
    paths: dict[str, str] = {}
    for each in workflows:
        if (first := paths.setdefault(each.name, each.path)) != each.path:
            message = f"{first} is also named {each.name}."
            yield Problem("duplicate_name", message, "Give each workflow its own name.", each.path)
