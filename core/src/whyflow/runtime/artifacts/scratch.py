"""Scratch folders, which hold files in the clear and so must not outlive their use, even after a crash."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path


class Scratch:
    """An engine's folder under `root`. It is locked while the engine lives, so others can clear it after."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._own = root / os.urandom(8).hex()
        self._descriptor: int | None = None
        self._removed: deque[int] = deque()
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    def unused_path(self) -> Path:
        with self._lock:
            return self._own / str(next(self._numbers))

    def new(self, path: Path | None = None) -> Path:
        """An empty folder, for its owner only. `path` is one from `unused_path`. Raises `OSError`."""
        folder = path or self.unused_path()
        with self._lock:
            try:
                folder.mkdir(mode=0o700)
            except FileNotFoundError:
                self._begin()
                folder.mkdir(mode=0o700)
        self._close_removed()
        return folder

    def close_later(self, descriptor: int) -> None:
        """The slow part of removing a folder comes as it is last closed, so that waits for the next new one.

        The next step's process is mostly loading by then.
        """
        self._removed.append(descriptor)

    def _close_removed(self) -> None:
        with contextlib.suppress(IndexError):
            while self._removed:
                os.close(self._removed.popleft())

    def _begin(self) -> None:
        self.close()
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A sweep waits for this lock, and so never meets a folder that is made and not yet locked.
        with _locked(self._root, fcntl.LOCK_SH):
            self._own.mkdir(mode=0o700)
            self._descriptor = os.open(self._own, os.O_RDONLY)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        self.sweep()

    def sweep(self) -> None:
        """Remove the folders of engines that have died."""
        folders = []
        with contextlib.suppress(OSError), _locked(self._root, fcntl.LOCK_EX):
            folders = list(self._root.iterdir())
        for folder in folders:
            with contextlib.suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                remove(folder)

    def close(self) -> None:
        self._close_removed()
        if self._descriptor is not None:
            remove(self._own)
            os.close(self._descriptor)
            self._descriptor = None


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def remove_if_empty(folder: Path) -> bool:
    try:
        os.rmdir(folder)
    except OSError:
        return False
    return True


def remove(folder: Path) -> None:
    """Whatever a script has made of it: full, read-only, or a link to somewhere else."""
    import shutil

    for plainly in (os.rmdir, os.unlink):
        with contextlib.suppress(OSError):
            plainly(folder)
            return
    with contextlib.suppress(OSError, RecursionError):
        folder.chmod(0o700)
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
