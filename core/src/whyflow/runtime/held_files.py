"""The files that published projects hold: stored once by content, and unpacked into the home folder.

A *tree* lists the files of one publish, and is stored like them. Whoever stores or deletes files replaces the
project's stamp in the same commit, so that neither acts on what the other has made untrue. Whoever comes to
need a tree gives it a new mark, which stops only a sweep of that tree.
"""

from __future__ import annotations

import base64
import contextlib
import fcntl
import os
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Set
from pathlib import Path

from whyflow.contracts.store import Change, Conflict, Put, Store
from whyflow.failures import Refused
from whyflow.journal.codec import dumps, loads
from whyflow.projects import bundle
from whyflow.projects.bundle import Tree
from whyflow.runtime import records

_IDLE_SECONDS = 3600
_PIN = "/"  # Between a tree and a run that keeps it, in the key of a further record of that tree.


class HeldFiles:
    """The held files of one project, and its folders on this machine. `data` gives the lasting one."""

    def __init__(self, store: Store, project: str, own: Path, data: Callable[[], Path]) -> None:
        self._store = store
        self._project = project
        self.own = own
        self.data = data
        self._sizes = records.HELD_SIZES.of(project)
        self._contents = records.HELD_CONTENTS.of(project)
        self._trees = records.HELD_TREES.of(project)
        self._verified: set[str] = set()

    def stamp(self) -> Put:
        """Commit it with whatever rests on what is read from now on."""
        return records.PROJECT_STAMPS.read(self._store, self._project).replace(os.urandom(8).hex())

    def hashes(self) -> set[str]:
        return {hash for hash, _ in self._sizes.items(self._store)}

    def has(self, tree: str) -> bool:
        return self._trees.get(self._store, tree) is not None

    def holding(self, tree: str) -> list[Put]:
        """Commit them with what makes a version need its tree: they stop a sweep, or conflict with it."""
        # The size of its listing never changes, so any number of starts can count on it at once.
        if (size := self._sizes.read(self._store, tree)).value is None:
            raise self.gone()
        return [size.replace(size.value), self._trees.put(tree, os.urandom(8).hex())]

    def pin(self, tree: str, run: str) -> None:
        """Keep a tree for as long as a run is stored, ahead of a commit that must not meet a conflict."""
        pin = self._trees.put(f"{tree}{_PIN}{run}", "", run=run)
        try:
            self._store.commit(Change(puts=[*self.holding(tree), pin]))
        except Conflict:
            raise self.gone() from None

    def keeping(self, tree: Tree, read: Callable[[str], bytes]) -> list[Put]:
        """The records that store a tree, and those of its files that are new."""
        puts, digest = [self._trees.put(digest_of(tree), "")], digest_of(tree)
        for hash in ({digest} | {each["hash"] for each in tree.values()}) - self.hashes():
            data = _listing(tree) if hash == digest else read(hash)
            packed = base64.b64encode(zlib.compress(data)).decode()
            puts += [self._sizes.put(hash, len(data)), self._contents.put(hash, packed)]
        return puts

    def read(self, hash: str) -> bytes:
        if (packed := self._contents.get(self._store, hash)) is None:
            raise self.gone()
        return zlib.decompress(base64.b64decode(packed))

    def gone(self) -> Refused:
        message = f"The files of this version of {self._project} are no longer stored."
        return Refused(message, "Publish the project again from its commit.", code="files_pruned")

    def tree(self, digest: str) -> Tree:
        found: Tree = loads(self.read(digest).decode())
        return found

    def site(self, digest: str, staged: Path | None = None) -> TreeSite:
        return TreeSite(self, digest, staged)

    def copy(self, digest: str) -> Path:
        """Each process compares a copy with its tree once, since a loss of power may have emptied files."""
        folder = self.own / "copies" / digest
        if digest in self._verified:
            with contextlib.suppress(FileNotFoundError):
                os.utime(folder)
                return folder
        with self._locked():
            if not bundle.is_unpacked(tree := self.tree(digest), folder):
                bundle.remove(folder)
                folder.mkdir(parents=True)
                bundle.unpack(tree, self.read, folder)
            os.utime(folder)
            self._verified.add(digest)
        return folder

    def delete_all_but(self, needed: Callable[[], Set[str]]) -> None:
        """Delete the trees that aren't needed, and the files that only they list. A new need wins."""
        stamp, stored = self.stamp(), self._trees.items(self._store)
        marks = {key: mark for key, mark in stored if _PIN not in key}
        pinned = {key.partition(_PIN)[0] for key, _ in stored if _PIN in key}
        if not (doomed := marks.keys() - pinned - needed()):
            return
        kept = marks.keys() - doomed
        unused = self.hashes() - kept - {each["hash"] for one in kept for each in self.tree(one).values()}
        puts = [Put(self._trees.name, digest, None, if_value=marks[digest]) for digest in doomed]
        puts += [kind.put(hash, None) for hash in unused for kind in (self._sizes, self._contents)]
        with contextlib.suppress(Conflict):
            self._store.commit(Change(puts=[stamp, *puts]))

    def clear_copies(self, in_use: Set[str]) -> None:
        """Remove the copies that nothing has used for a while. One that is needed again is unpacked again."""
        with self._locked():
            for folder in self.own.glob("copies/*"):
                is_idle = time.time() - folder.stat().st_mtime > _IDLE_SECONDS
                if folder.name not in in_use and (is_idle or not self.has(folder.name)):
                    bundle.remove(folder)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        self.own.mkdir(parents=True, exist_ok=True)
        with (self.own / "lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


class TreeSite:
    """The `Site` of one tree. `staged` stands in for the copy of a tree that isn't stored."""

    def __init__(self, files: HeldFiles, digest: str, staged: Path | None = None) -> None:
        self._files, self._digest, self._staged = files, digest, staged

    @property
    def copy(self) -> Path:
        try:
            return self._staged or self._files.copy(self._digest)
        except OSError as error:
            message = f"The project's files can't be unpacked in {self.own}: {error.strerror}."
            raise Refused(message, code="file_unreadable") from None

    @property
    def data(self) -> Path:
        folder = self._files.data()
        # Whoever then uses the folder reports what is wrong with it.
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def own(self) -> Path:
        return self._files.own


def _listing(tree: Mapping[str, bundle.HeldFile]) -> bytes:
    return dumps({path: dict(sorted(tree[path].items())) for path in sorted(tree)}).encode()


def digest_of(tree: Tree) -> str:
    return bundle.digest(_listing(tree))
