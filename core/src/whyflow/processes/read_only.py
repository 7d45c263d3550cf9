"""Starting a process that can't write in a folder, although its user could override permissions.

On Linux a mount namespace and capabilities belong to a thread. So a thread of its own gives up the right to
write, starts the process, and stays until that has exited.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from whyflow.failures import Failure

Spawned = TypeVar("Spawned", bound=tuple[subprocess.Popen[bytes], object])

_CLONE_NEWNS = 0x20000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_SLAVE = 1, 32, 4096, 16384, 1 << 19
# The same bits in `statvfs` and `mount`: nosuid, nodev and noexec. A remount has to repeat them.
_KEPT_FLAGS = 2 | 4 | 8
_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, _CAPABILITY_VERSION = 24, 1, 0x20080522


def spawn(folder: Path, start: Callable[[], Spawned]) -> Spawned:
    """Call `start` so that its process can't write in a folder whose permissions forbid that."""
    result: Future[Spawned] = Future()

    def work() -> None:
        try:
            give_up_writing(folder)
            result.set_result(spawned := start())
        except BaseException as error:
            result.set_exception(error)
            return
        # A process may have asked to die with the thread that started it.
        with contextlib.suppress(ChildProcessError):
            os.waitid(os.P_PID, spawned[0].pid, os.WEXITED | os.WNOWAIT)

    threading.Thread(target=work, name="whyflow-read-only", daemon=True).start()
    return result.result()


def give_up_writing(folder: Path) -> None:
    """For good, for the processes that this thread starts."""
    if not os.access(folder, os.W_OK):
        return
    libc = ctypes.CDLL(None)
    if sys.platform != "linux" or not (_mount_read_only(libc, folder) or _obey_permissions(libc)):
        message = "This worker may write anywhere, and can't give that up for the project's read-only copy."
        fix = "Run the worker as an ordinary user."
        raise Failure("copy_unprotected", message, fix=fix, sent=False, retry="never")


def _mount_read_only(libc: ctypes.CDLL, folder: Path) -> bool:
    """This takes nothing else away, but containers usually forbid it."""
    path, kept = os.fsencode(folder), os.statvfs(folder).f_flag & _KEPT_FLAGS

    def mount(source: bytes | None, target: bytes, flags: int) -> bool:
        return bool(libc.mount(source, target, None, ctypes.c_ulong(flags), None) == 0)

    return (
        libc.unshare(_CLONE_NEWNS) == 0
        and mount(None, b"/", _MS_REC | _MS_SLAVE)
        and mount(path, path, _MS_BIND)
        and mount(None, path, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | kept)
    )


def _obey_permissions(libc: ctypes.CDLL) -> bool:
    """A program that root starts gets the capabilities of the bounding set, and the inheritable ones."""
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    if libc.capget(header, sets) != 0:
        return False
    sets[2] &= ~(1 << _CAP_DAC_OVERRIDE)
    dropped = libc.prctl(_PR_CAPBSET_DROP, *map(ctypes.c_ulong, (_CAP_DAC_OVERRIDE, 0, 0, 0)))
    return bool(dropped == 0 and libc.capset(header, sets) == 0)
