"""Numbered, immutable versions of workflows, kept as records."""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Callable
from weakref import WeakKeyDictionary

import attrs

from whyflow.contracts.store import Change, Conflict, Put, Store
from whyflow.failures import NotFound
from whyflow.journal.codec import dumps, workflow_from_json, workflow_to_json
from whyflow.words import suggestion
from whyflow.workflow.definition import Workflow

_CACHED = 64


@attrs.frozen
class Version:
    """`digest` names its definition, which versions with the same content share."""

    name: str
    number: int
    digest: str
    path: str
    at: float
    author: str | None = None
    note: str = ""


@attrs.frozen
class Head:
    """What can change about a workflow. `digest` is that of the latest version."""

    name: str
    latest: int
    digest: str
    project: str | None = None
    live: int | None = None
    published_at: float | None = None
    enabled: bool = True
    deleted_at: float | None = None


class Versions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._digests: WeakKeyDictionary[Workflow, str] = WeakKeyDictionary()
        self._definitions: dict[str, Workflow] = {}
        self._lock = threading.Lock()

    def save(self, workflow: Workflow, at: float, author: str | None, *, any_match: bool = False) -> int:
        """The number of this content: the latest version's if it is the same, or else a new one.

        With `any_match` an older version will do, so that an old parent's child makes no new version.
        """
        text = None if workflow in self._digests else _text(workflow)
        digest = self._digest(workflow, text)
        self._cache(digest, workflow)
        while True:
            stored = self._store.record("workflow", workflow.name)
            head = Head(**json.loads(stored)) if stored else Head(workflow.name, 0, "")
            if head.digest == digest and head.deleted_at is None:
                return head.latest
            if any_match and (same := [each for each in self.all(workflow.name) if each.digest == digest]):
                return same[-1].number
            version = Version(workflow.name, head.latest + 1, digest, workflow.path, at, author)
            # Once a version is live, only a publish moves the workflow to another project.
            project = workflow.project if head.live is None else head.project
            head = attrs.evolve(head, latest=version.number, digest=digest, project=project, deleted_at=None)
            definition = Put("definition", digest, text or _text(workflow))
            if self._commit(head, stored, definition, _put(version)):
                return version.number

    def number_of(self, workflow: Workflow) -> int | None:
        """The latest version's number, if saving this content would give it."""
        head = self.find_head(workflow.name)
        return head.latest if head and head.digest == self._digest(workflow) else None

    def update(
        self, name: str, change: Callable[[Head], Head], version: Version | None = None, *others: Put
    ) -> Head:
        """Change a workflow's head, and with it perhaps a version's note and other records."""
        while True:
            stored = self._store.record("workflow", name)
            head = change(Head(**json.loads(stored)) if stored else self.head(name))
            if self._commit(head, stored, *([_put(version)] if version else []), *others):
                return head

    def _commit(self, head: Head, stored: str | None, *others: Put) -> bool:
        put = Put("workflow", head.name, dumps(attrs.asdict(head)), if_absent=stored is None, if_value=stored)
        try:
            self._store.commit(Change(puts=[put, *others]))
        except Conflict:
            return False
        return True

    def heads(self) -> list[Head]:
        return [Head(**json.loads(value)) for _, value in self._store.records("workflow")]

    def find_head(self, name: str) -> Head | None:
        stored = self._store.record("workflow", name) if name.isprintable() else None
        return Head(**json.loads(stored)) if stored else None

    def head(self, name: str) -> Head:
        if (head := self.find_head(name)) is None:
            names = [each.name for each in self.heads() if each.deleted_at is None]
            raise NotFound(f"There is no workflow named {name}.", suggestion(name, names))
        return head

    def all(self, name: str) -> list[Version]:
        return [Version(**json.loads(value)) for _, value in self._store.records(f"version:{name}")]

    def version(self, name: str, number: int) -> Version:
        stored = self._store.record(f"version:{name}", f"{number:09}") if name.isprintable() else None
        if stored is None:
            raise NotFound(f"{name} has no version {number}.", f"Its latest is {self.head(name).latest}.")
        return Version(**json.loads(stored))

    def workflow(self, name: str, number: int) -> Workflow:
        digest = self.version(name, number).digest
        if (workflow := self._definitions.get(digest)) is None:
            workflow = workflow_from_json(json.loads(self._store.record("definition", digest) or ""))
            self._digests[workflow] = digest
            self._cache(digest, workflow)
        return workflow

    def _digest(self, workflow: Workflow, text: str | None = None) -> str:
        if (digest := self._digests.get(workflow)) is None:
            digest = self._digests[workflow] = hashlib.sha256((text or _text(workflow)).encode()).hexdigest()
        return digest

    def _cache(self, digest: str, workflow: Workflow) -> None:
        with self._lock:
            self._definitions[digest] = self._definitions.pop(digest, workflow)
            if len(self._definitions) > _CACHED:
                del self._definitions[next(iter(self._definitions))]


def _text(workflow: Workflow) -> str:
    return dumps(workflow_to_json(workflow))


def _put(version: Version) -> Put:
    return Put(f"version:{version.name}", f"{version.number:09}", dumps(attrs.asdict(version)))
