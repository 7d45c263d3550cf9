"""Numbered, immutable versions of workflows, kept as records."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import attrs

from whyflow.contracts.store import Change, Conflict, Put, Store
from whyflow.failures import NotFound
from whyflow.runtime import records
from whyflow.runtime.records import Head, Version
from whyflow.words import suggestion
from whyflow.workflow.definition import Workflow

if TYPE_CHECKING:
    from whyflow.runtime.held_files import HeldFiles

_CACHED = 64


class Versions:
    """The stored versions and heads of all workflows. `data_of` gives a project's lasting folder."""

    def __init__(self, store: Store, home: Path, data_of: Callable[[str], Path]) -> None:
        self._home, self._data_of = home, data_of
        self._held: dict[str, HeldFiles] = {}
        self._store = store
        self._digests: WeakKeyDictionary[Workflow, str] = WeakKeyDictionary()
        # The head, as it is stored, that last had this content as its latest version, and that number.
        self._latest: WeakKeyDictionary[Workflow, tuple[str | None, int]] = WeakKeyDictionary()
        self._by_number: dict[tuple[str, int], str] = {}  # A version's digest never changes.
        self._definitions: dict[str, Workflow] = {}
        self._lock = threading.Lock()

    def save(
        self,
        workflow: Workflow,
        at: float,
        author: str | None,
        *,
        any_match: bool = False,
        edit_of: int | None = None,
        note: str = "",
        beside: Callable[[int], Put] | None = None,
    ) -> int:
        """The number of this content: the latest version's if it is the same, or else a new one.

        With `any_match` an older version will do, so that an old parent's child makes no new version.
        `beside` gives a record to commit with a new one, for its number.
        """
        latest = self._latest.get(workflow)
        if latest and self._store.record(records.HEADS.name, workflow.name) == latest[0]:
            return latest[1]
        # One that hasn't been seen is most likely about to be stored, and is dear to write out twice.
        text = None if workflow in self._digests else records.DEFINITIONS.dump(workflow)
        digest = self.digest(workflow, text)
        self._cache(digest, workflow)
        while True:
            stored = records.HEADS.read(self._store, workflow.name)
            head = stored.value or Head(workflow.name, 0, "")
            if head.digest == digest and head.deleted_at is None:
                self._latest[workflow] = stored.text, head.latest
                return head.latest
            if any_match and (same := [each for each in self.all(workflow.name) if each.digest == digest]):
                return same[-1].number
            tree = workflow.within.tree if workflow.within else None
            version = Version(
                workflow.name,
                head.latest + 1,
                digest,
                workflow.path,
                at,
                author,
                note,
                tree=tree,
                edit_of=edit_of,
            )
            # Once a version is live, only a publish moves the workflow to another project.
            project = workflow.project if head.live is None else head.project
            head = attrs.evolve(head, latest=version.number, digest=digest, project=project, deleted_at=None)
            definition = Put(records.DEFINITIONS.name, digest, text or records.DEFINITIONS.dump(workflow))
            puts = [stored.replace(head), definition, _put(version)]
            if self._commit(*puts, *([beside(version.number)] if beside else [])):
                return version.number

    def number_of(self, workflow: Workflow) -> int | None:
        """The latest version's number, if saving this content would give it."""
        head = self.find_head(workflow.name)
        return head.latest if head and head.digest == self.digest(workflow) else None

    def update(
        self, name: str, change: Callable[[Head], Head], version: Version | None = None, *others: Put
    ) -> Head:
        """Change a workflow's head, and with it perhaps a version's note and other records."""
        while True:
            stored = records.HEADS.read(self._store, name)
            head = change(stored.value or self.head(name))
            if self._commit(stored.replace(head), *([_put(version)] if version else []), *others):
                return head

    def _commit(self, *puts: Put) -> bool:
        try:
            self._store.commit(Change(puts=puts))
        except Conflict:
            return False
        return True

    def heads(self) -> list[Head]:
        return records.HEADS.values(self._store)

    def find_head(self, name: str) -> Head | None:
        return records.HEADS.get(self._store, name) if name.isprintable() else None

    def head(self, name: str) -> Head:
        if (head := self.find_head(name)) is None:
            names = [each.name for each in self.heads() if each.deleted_at is None]
            raise NotFound(f"There is no workflow named {name}.", suggestion(name, names))
        return head

    def all(self, name: str) -> list[Version]:
        return records.VERSIONS.of(name).values(self._store)

    def version(self, name: str, number: int) -> Version:
        stored = records.VERSIONS.of(name).get(self._store, f"{number:09}") if name.isprintable() else None
        if stored is None:
            raise NotFound(f"{name} has no version {number}.", f"Its latest is {self.head(name).latest}.")
        return stored

    def workflow(self, name: str, number: int) -> Workflow:
        if (digest := self._by_number.get((name, number))) is None:
            if len(self._by_number) > _CACHED:
                self._by_number.clear()
            digest = self._by_number[name, number] = self.version(name, number).digest
        if (workflow := self._definitions.get(digest)) is None:
            if (workflow := records.DEFINITIONS.get(self._store, digest)) is None:
                raise NotFound(f"The definition of {name} v{number} is missing from the database.")
            if workflow.within and workflow.within.tree:
                workflow.place(self.held_files(workflow.project or "").site(workflow.within.tree))
            self._digests[workflow] = digest
            self._cache(digest, workflow)
        return workflow

    def holding_files(self, workflow: Workflow) -> list[Put]:
        """To commit with a run or a publish of a version, whose files a prune may be deleting."""
        tree = workflow.within and workflow.within.tree
        return self.held_files(workflow.project or "").holding(tree) if tree else []

    def held_files(self, project: str) -> HeldFiles:
        from whyflow.runtime.held_files import HeldFiles

        own = self._home / "projects" / project
        return self._held.setdefault(
            project, HeldFiles(self._store, project, own, lambda: self._data_of(project))
        )

    def digest(self, workflow: Workflow, text: str | None = None) -> str:
        if (digest := self._digests.get(workflow)) is None:
            text = text or records.DEFINITIONS.dump(workflow)
            digest = self._digests[workflow] = hashlib.sha256(text.encode()).hexdigest()
        return digest

    def _cache(self, digest: str, workflow: Workflow) -> None:
        with self._lock:
            self._definitions[digest] = self._definitions.pop(digest, workflow)
            if len(self._definitions) > _CACHED:
                del self._definitions[next(iter(self._definitions))]


def _put(version: Version) -> Put:
    return records.VERSIONS.of(version.name).put(f"{version.number:09}", version)
