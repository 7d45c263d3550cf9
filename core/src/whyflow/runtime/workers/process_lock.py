"""Telling at once that a lease's holder on this machine has died."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import os
import threading
import time
from pathlib import Path

from whyflow.contracts.store import StoreError

# Long after any lease has lapsed, a dead process's file says nothing more.
_STALE_SECONDS = 86400


class ProcessLock:
    """A file that an engine locks for as long as it lives, and that the system unlocks at any death.

    Unlike a process id, that can't mistake a zombie or another container's process for the holder.
    A holder's id is the file's name and a number, one for each worker or followed run.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = f"{os.getpid()}-{os.urandom(6).hex()}"
        self._descriptor: int | None = None
        self._numbers = itertools.count(1)
        self._present: set[str] = set()
        self._left_leases = False
        self._lock = threading.Lock()

    def enter(self) -> str:
        with self._lock:
            if self._descriptor is None:
                self._descriptor = self._lock_file()
            holder = f"{self._name}.{next(self._numbers)}"
            self._present.add(holder)
            return holder

    def sign(self, holder: str) -> None:
        """Write a holder's id into the file, so that `dead_signers` can name it after a death."""
        assert self._descriptor is not None
        # Without it, its leases merely have to lapse.
        with contextlib.suppress(OSError):
            os.write(self._descriptor, f"{holder}\n".encode())

    def dead_signers(self) -> list[str]:
        dead = []
        with contextlib.suppress(OSError):
            for path in self._folder.iterdir():
                # A file that is empty may be about to be locked.
                if path.stat().st_size and _unlocked(path):
                    dead += path.read_text(errors="replace").split()
        return dead

    def leave(self, holder: str, *, left_leases: bool) -> None:
        self._present.discard(holder)
        self._left_leases |= left_leases

    def is_dead(self, holder: str) -> bool:
        """False also when that can't be told, as for another machine."""
        name = process_of(holder)
        return holder not in self._present if name == self._name else _unlocked(self._folder / name)

    def is_near(self, holder: str) -> bool:
        """Whether its process has this home folder, so that its death would show."""
        return (self._folder / process_of(holder)).exists()

    def has_died(self, holder: str) -> bool:
        """Whether its whole process is known to be gone, with every thread."""
        return _unlocked(self._folder / process_of(holder))

    def _lock_file(self) -> int:
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(mode=0o700, exist_ok=True)
            descriptor = os.open(self._folder / self._name, os.O_CREAT | os.O_RDWR, 0o600)
        except OSError as error:
            message = f"The home folder {self._folder.parent} can't be written to: {error.strerror}."
            raise StoreError(message, "Mend that, or set WHYFLOW_HOME to another folder.") from None
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        self._sweep()
        return descriptor

    def _sweep(self) -> None:
        for path in self._folder.iterdir():
            with contextlib.suppress(OSError):
                if path.stat().st_mtime < time.time() - _STALE_SECONDS and _unlocked(path):
                    path.unlink()

    def close(self) -> None:
        if self._descriptor is None:
            return
        if not (self._left_leases or self._present):
            (self._folder / self._name).unlink(missing_ok=True)
        os.close(self._descriptor)
        self._descriptor = None


def process_of(holder: str) -> str:
    return holder.rpartition(".")[0]


def _unlocked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
