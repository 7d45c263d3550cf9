"""Making room in SQLite's log before it is needed.

Syncing a file that grows takes about twice as long as syncing one that is overwritten. SQLite deletes the log
as the last process closes it, so each command would pay that for its first hundreds of commits.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

PAGES = 500
"""SQLite starts the log over once it has so many."""
FEW_COMMITS = 25
"""Making the room costs about what it saves in so many commits, so a process waits for those."""

_FRAME = 4096 + 24
# Linux may cache one large write as one block, which is slow to change a page of.
_ZEROS = bytes(1 << 16)


def make_room(database: Path) -> None:
    """Only inside a transaction that writes, so that nobody else adds to the log or cuts it.

    Zeros are no frame to SQLite, which ends the log there as it does at the frames of an earlier round.
    """
    # Without the room, commits are only slower, and each tells of a full disk itself.
    with contextlib.suppress(OSError):
        log = os.open(f"{database.resolve()}-wal", os.O_WRONLY | os.O_APPEND)
        try:
            for _ in range(os.fstat(log).st_size, PAGES * _FRAME, len(_ZEROS)):
                os.write(log, _ZEROS)
        finally:
            os.close(log)
