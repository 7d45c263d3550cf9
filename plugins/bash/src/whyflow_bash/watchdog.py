"""A small process that ends this process's scripts if this process dies.

It reads a pipe until the last writer has gone. A script inherits the pipe, signs in as its first act and
only then lets go of it. So the watchdog can't see the end before it knows of every script.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import subprocess
import sys
import threading

from whyflow_bash import ending

_PROGRAM = f"""# whyflow: ends the scripts of a worker that has died
unset TMOUT {ending.MARKER}
while read -r pid attempt; do
  if [[ $attempt ]]; then scripts[pid]=$pid:$attempt; else unset 'scripts[pid]'; fi
done
export {ending.ORPHANS}="${{scripts[*]}}"
[[ -z ${ending.ORPHANS} ]] || exec "$0" -P "$1"
"""


class Watchdog:
    """`prelude` is the shell code with which a script signs in; it needs the descriptor `pipe`."""

    def __init__(self, bash: str) -> None:
        # With -p, bash takes no code or options from the environment.
        self._process = subprocess.Popen(
            [bash, "--norc", "-pc", _PROGRAM, sys.executable, ending.__file__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        assert self._process.stdin is not None
        self._writer = self._process.stdin
        self.pipe = self._writer.fileno()
        self.prelude = f'echo $$ "${ending.MARKER}" >&{self.pipe}; exec {self.pipe}>&-; '

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def sign_out(self, pid: int) -> None:
        """Leave alone whatever that script still has running."""
        # The watchdog may have been killed, or dismissed as this process exits.
        with contextlib.suppress(BrokenPipeError, ValueError):
            self._writer.write(b"%d\n" % pid)

    def dismiss(self) -> None:
        self._writer.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)


_lock = threading.Lock()
_current: Watchdog | None = None


def watchdog(bash: str) -> Watchdog:
    """The watchdog of this process, started on first use and again if it was killed."""
    global _current
    with _lock:
        if _current is None or not _current.is_alive():
            _current = Watchdog(bash)
        return _current


@atexit.register
def _dismiss() -> None:
    if _current is not None:
        _current.dismiss()


def _after_fork() -> None:
    """A forked copy must not hold the pipe open, or the watchdog would miss the death of the original."""
    global _lock, _current
    _dismiss()
    _lock, _current = threading.Lock(), None


os.register_at_fork(after_in_child=_after_fork)
