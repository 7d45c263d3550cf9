"""Small files in folders where an agent may have put links, which the engine must not follow."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_LARGEST = 1024 * 1024


def read(top: Path, name: str) -> bytes | None:
    """None unless it is a regular file of a modest size."""
    with contextlib.suppress(OSError), _folder_of(top, name) as (folder, last):
        descriptor = os.open(last, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST:
                return os.read(descriptor, _LARGEST)
        finally:
            os.close(descriptor)
    return None


def write(top: Path, name: str, data: bytes) -> None:
    """Whole or not at all, and for its owner only. Raises `OSError`."""
    with _folder_of(top, name, make=True) as (folder, last):
        draft = f".{os.urandom(6).hex()}"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, last, src_dir_fd=folder, dst_dir_fd=folder)


def remove(top: Path, name: str) -> None:
    with contextlib.suppress(OSError), _folder_of(top, name) as (folder, last):
        os.unlink(last, dir_fd=folder)


@contextlib.contextmanager
def _folder_of(top: Path, name: str, *, make: bool = False) -> Iterator[tuple[int, str]]:
    *way, last = PurePosixPath(name).parts
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, folder := os.open(top, os.O_RDONLY | os.O_DIRECTORY))
        for part in way:
            if make:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(part, 0o700, dir_fd=folder)
            folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            stack.callback(os.close, folder)
        yield folder, last
