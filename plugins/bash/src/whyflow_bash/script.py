"""A running script, followed from the step's own thread."""

from __future__ import annotations

import contextlib
import os
import selectors
import subprocess
import threading
import time
from typing import IO, cast

import whyflow
from whyflow_bash import ending
from whyflow_bash.config import Bash
from whyflow_bash.launch import encoded, find_bash, launch, not_started
from whyflow_bash.streams import Stderr, Stdout, Stream
from whyflow_bash.watchdog import watchdog

_CHUNK = 64 * 1024
_LARGEST_PIPE = 1024 * 1024

# How long output is awaited after the script's exit. The `tee` of `exec > >(tee log)` needs a moment.
_LINGER = 1.0

# Without pidfd, how often to see whether the script has exited while a child of it holds the pipes.
_GLANCE = 0.2

# poll needs no descriptor of its own, and unlike select has no ceiling on their numbers.
_Selector = getattr(selectors, "PollSelector", selectors.DefaultSelector)


class Script:
    """Making one starts it, and `follow` must then be called."""

    def __init__(self, config: Bash, ctx: whyflow.Context) -> None:
        self._ctx = ctx
        self._bash = find_bash()
        self._input = memoryview(encoded(config.stdin, "stdin"))
        try:
            self._watchdog = watchdog(self._bash)
            self._process = launch(self._bash, config, ctx, self._watchdog)
        except (OSError, ValueError) as error:
            raise not_started(error, config, ctx) from None
        self.stdout, self.stderr = Stdout(ctx), Stderr(ctx)
        pipes = cast(list[IO[bytes]], [self._process.stdout, self._process.stderr])
        self._open: dict[IO[bytes], Stream] = {pipes[0]: self.stdout, pipes[1]: self.stderr}
        self._selector: selectors.BaseSelector = _Selector()
        self._ender: threading.Thread | None = None
        self._lock = threading.Lock()

    @property
    def stopped(self) -> bool:
        """Whether it was ended from outside, rather than exiting by itself."""
        return self._ender is not None

    def follow(self) -> int:
        """The exit code, or minus the signal. Only a script that succeeded leaves anything running."""
        try:
            with self._ctx.on_stop(self._stop):
                self._until_exit()
            self._linger()
        except BaseException:
            self._stop()
            raise
        finally:
            self._finish()
        return self._process.returncode

    def _stop(self) -> None:
        """Ending takes a thread of its own, so that what the script's traps print is still read."""
        with self._lock:
            if self._ender is None and self._process.returncode is None:
                targets = ([self._process.pid], [self._ctx.attempt_id])
                self._ender = threading.Thread(target=ending.end, args=targets, name="whyflow-bash-stop")
                self._ender.start()

    def _until_exit(self) -> None:
        for pipe in self._open:
            self._selector.register(pipe, selectors.EVENT_READ)
        if stdin := self._process.stdin:
            os.set_blocking(stdin.fileno(), False)
            self._selector.register(stdin, selectors.EVENT_WRITE)
        if (pidfd := _pidfd(self._process.pid)) is None:
            self._exchange_while_alive(_GLANCE)
        else:
            try:
                self._selector.register(pidfd, selectors.EVENT_READ)
                self._exchange_while_alive(None)
            finally:
                self._selector.unregister(pidfd)
                os.close(pidfd)
        self._process.wait()

    def _exchange_while_alive(self, timeout: float | None) -> None:
        stdin = self._process.stdin
        while (self._open or (stdin and not stdin.closed)) and self._process.poll() is None:
            self._exchange(timeout)
            if self.stdout.too_large:
                self._stop()

    def _linger(self) -> None:
        """Read what is left, without waiting long for a background process that holds the pipes."""
        deadline = time.monotonic() + _LINGER
        while self._open and (left := deadline - time.monotonic()) > 0:
            self._exchange(left)
        if self._open:
            # However slow this thread was, all that the script itself wrote is in the pipes by now.
            self._exchange(0, _LARGEST_PIPE)
        for stream in self._open.values():
            stream.feed(b"")

    def _exchange(self, timeout: float | None, size: int = _CHUNK) -> None:
        for key, _ in self._selector.select(timeout):
            pipe = cast(IO[bytes], key.fileobj)
            if pipe is self._process.stdin:
                self._write(pipe)
            elif pipe in self._open:
                self._read(pipe, size)

    def _read(self, pipe: IO[bytes], size: int) -> None:
        data = os.read(pipe.fileno(), size)
        self._open[pipe].feed(data)
        if not data:
            del self._open[pipe]
            self._close(pipe)

    def _write(self, pipe: IO[bytes]) -> None:
        try:
            self._input = self._input[os.write(pipe.fileno(), self._input[:_CHUNK]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._input = memoryview(b"")
        if not self._input:
            self._close(pipe)

    def _close(self, pipe: IO[bytes]) -> None:
        self._selector.unregister(pipe)
        pipe.close()

    def _finish(self) -> None:
        if self._ender:
            self._ender.join()
        elif self._process.returncode:
            ending.end([self._process.pid])
        if self._process.wait() == 0 and self._open:
            self._leave_running()
        self._watchdog.sign_out(self._process.pid)
        for pipe in filter(None, [self._process.stdin, *self._open]):
            pipe.close()
        self._selector.close()

    def _leave_running(self) -> None:
        """Give the pipes a reader that outlives this process, or a daemon's next write would kill it."""
        remark = "The script left a process running in the background. What that prints later is dropped."
        self._ctx.note(f"background:{self._ctx.attempt}", "remark", remark)
        pipes = [pipe.fileno() for pipe in self._open]
        with contextlib.suppress(OSError):
            subprocess.run(
                [self._bash, "--norc", "-pc", " ".join(f"cat <&{pipe} &" for pipe in pipes)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={"PATH": os.environ.get("PATH", os.defpath)},
                pass_fds=pipes,
                start_new_session=True,
            )


def _pidfd(pid: int) -> int | None:
    """A descriptor that becomes readable when the process exits, where the system has those."""
    try:
        return os.pidfd_open(pid)
    except (AttributeError, OSError):
        return None
