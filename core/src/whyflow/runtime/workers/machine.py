"""The name by which a run is tied to the machine that has its workspace."""

from __future__ import annotations

import fcntl
import os
from pathlib import Path


def machine_of(home: Path) -> str:
    """It stays with the home folder, since a container's host name changes. Raises `OSError`."""
    import socket

    with (home / "machine").open("a+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (name := file.read().strip()):
            file.write(name := f"{''.join(socket.gethostname().split())}-{os.urandom(4).hex()}")
        return name
