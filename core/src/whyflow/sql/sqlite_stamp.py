"""Knowing, without asking SQLite, that no signal has come and no record has changed.

A transaction that does either first writes a new stamp to a small file, which every process has in memory.
A process that reads the stamp, and then writes to the database, knows that whoever made that stamp has
finished. What it reads from then on holds for as long as the stamp stays.
"""

from __future__ import annotations

import contextlib
import errno
import mmap
import os
import sqlite3
import time
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

_SIZE = 8
# A program that knows nothing of the stamp, or that deletes its file, is noticed after this long.
_TRUSTED_SECONDS = 0.2
_CODES = {
    errno.EACCES: sqlite3.SQLITE_READONLY,
    errno.EROFS: sqlite3.SQLITE_READONLY,
    errno.ENOSPC: sqlite3.SQLITE_FULL,
}


class Stamp:
    """The stamp of one database, and the answers that hold under it. Only `answers` is for any thread."""

    def __init__(self, database: Path) -> None:
        self._database = database.resolve()
        self._file, self._memory = self._open()
        self._settled: tuple[bytes, float, dict[Hashable, Any]] = b"", 0.0, {}
        self._old_at = 0.0  # From then on, a write settles the stamp anew.

    def _open(self) -> tuple[int, mmap.mmap]:
        path = Path(f"{self._database}-stamp")
        with _faults(), contextlib.ExitStack() as cleanup:
            try:
                file = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
            except PermissionError:
                path.unlink(missing_ok=True)  # It was left by the database's owner before.
                file = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
            cleanup.callback(os.close, file)
            if os.fstat(file).st_size < _SIZE:
                os.pwrite(file, os.urandom(_SIZE), 0)
                # Whoever may write the database may write this, as with SQLite's own files.
                with contextlib.suppress(OSError):
                    status = self._database.stat()
                    os.fchmod(file, status.st_mode & 0o777)
                    os.fchown(file, status.st_uid, status.st_gid)
            memory = mmap.mmap(file, _SIZE, access=mmap.ACCESS_READ)
            cleanup.pop_all()
        return file, memory

    def read(self, now: float) -> bytes:
        """Call it before a write."""
        if now > self._old_at and os.fstat(self._file).st_nlink == 0:
            deleted = self._file
            self._file, self._memory = self._open()
            os.close(deleted)
        return self._memory[:]

    def renew(self) -> None:
        """Call it inside the transaction."""
        with _faults():
            os.pwrite(self._file, os.urandom(_SIZE), 0)

    def settle(self, stamp: bytes, now: float) -> None:
        """Call it after a write, with what was read before."""
        if stamp != self._settled[0] or now > self._old_at:
            self._settled, self._old_at = (stamp, now + _TRUSTED_SECONDS, {}), now + _TRUSTED_SECONDS / 2

    def answers(self) -> dict[Hashable, Any] | None:
        """Where to find and keep what has been read, unless something may be changing."""
        stamp, until, answers = self._settled
        return answers if self._memory[:] == stamp and time.monotonic() <= until else None

    def close(self) -> None:
        """The memory stays until no thread can be reading it."""
        self._settled = b"", 0.0, {}
        os.close(self._file)


@contextlib.contextmanager
def _faults() -> Iterator[None]:
    """The file is a part of the database, so its faults are told as SQLite tells those of its own."""
    try:
        yield
    except OSError as error:
        fault = sqlite3.OperationalError(f"{error.strerror}, for its -stamp file")
        fault.sqlite_errorcode = _CODES.get(error.errno or 0, sqlite3.SQLITE_IOERR)
        raise fault from error
