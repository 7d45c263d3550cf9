"""A running process, followed from its step's own thread. Its contracts are stated on `Process`."""

from __future__ import annotations

import contextlib
import os
import selectors
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from whyflow.contracts.context import Context
from whyflow.processes import ending
from whyflow.processes.keeping import Started
from whyflow.processes.streams import Stderr, Stream
from whyflow.processes.watchdog import Watchdog

_CHUNK = 64 * 1024
_LARGEST_PIPE = 1024 * 1024

# How long output is awaited after the exit. The `tee` of `exec > >(tee log)` needs a moment.
_LINGER = 1.0
_LULL = 0.02  # After so long without any, a sandbox is asked whether more can come.

# Without pidfd, how often to see whether the process has exited while a child of it holds the pipes.
_GLANCE = 0.2

# poll needs no descriptor of its own, and unlike select has no ceiling on their numbers.
_Selector = getattr(selectors, "PollSelector", selectors.DefaultSelector)


class RunningProcess:
    """One attempt's hold on a process. `hand_on` leaves it to a later attempt.

    Without `hand_on`, as in a sandbox, nothing of it outlives the hold.
    `on_success` is called as soon as it has exited with 0, unless something that it left holds its pipes.
    """

    on_success: Callable[[], None] | None = None

    def __init__(
        self,
        started: Started,
        ctx: Context,
        variables: dict[str, str],
        watchdog: Watchdog,
        hand_on: Callable[[], None] | None,
    ) -> None:
        self.variables = variables
        self._started, self._popen, self._ctx = started, started.popen, ctx
        self._watchdog, self._hand_on = watchdog, hand_on
        self._stdout, self._stderr = Stream("stdout", ctx), Stderr(ctx)
        pipes = ((self._popen.stdout, self._stdout), (self._popen.stderr, self._stderr))
        self._open: dict[int, Stream] = {pipe.fileno(): stream for pipe, stream in pipes if pipe}
        self._selector: selectors.BaseSelector = _Selector()
        for pipe in self._open:
            self._selector.register(pipe, selectors.EVENT_READ, self._read)
        self._chunks: Iterator[bytes] = iter(())
        self._unsent = memoryview(b"")
        self._answer = bytearray()
        self._is_kept = False
        self._ender: threading.Thread | None = None
        self._lock = threading.Lock()

    @property
    def stopped(self) -> bool:
        return self._ender is not None

    @property
    def stderr(self) -> bytes:
        return bytes(self._stderr.kept)

    def masked_stderr(self) -> str:
        return self._stderr.masked()

    def wait(self, stdin: Iterable[bytes] = (), stdout: Callable[[bytes], None] | None = None) -> int:
        self._stdout.listener = stdout
        pipe = self._popen.stdin
        if self._started.channel:
            self._started.channel.close()
        if pipe and not pipe.closed:
            self._send(pipe.fileno(), stdin)
        with self._ctx.on_stop(self.stop):
            self._exchange_while(lambda: bool(self._open or (pipe and not pipe.closed)))
            self._popen.wait()
        self._linger()
        if self.on_success and not (self._popen.returncode or self._open):
            self.on_success()
        return self._popen.returncode

    def ask(self, request: bytes) -> bytes | None:
        assert self._started.channel is not None, "Only a program whose stdin is a socket can be asked."
        channel, self._answer = self._started.channel.fileno(), bytearray()
        self._send(channel, [request])
        with self._ctx.on_stop(self.stop):
            self._exchange_while(lambda: not self._answer.endswith(b"\n"))
        # It may have answered and exited since the last look.
        while not self._answer.endswith(b"\n") and self._hear(channel):
            pass
        self._forget(channel)
        self._read_what_is_there()
        return bytes(self._answer) if self._answer.endswith(b"\n") else None

    def keep(self) -> None:
        if self._hand_on:
            self._is_kept = True
        else:
            self.wait()

    def stop(self) -> None:
        """Ending takes a thread of its own, so that what the process prints as it ends is still read."""
        with self._lock:
            if self._ender is None and self._popen.returncode is None:
                targets = ([self._popen.pid], [self._ctx.attempt_id])
                self._ender = threading.Thread(target=ending.end, args=targets, name="whyflow-process-stop")
                self._ender.start()

    def __enter__(self) -> RunningProcess:
        return self

    def __exit__(self, *error: object) -> None:
        is_whole = len(self._open) == 2 and self._popen.returncode is None
        is_kept = self._is_kept and is_whole and not (self.stopped or error[0])
        try:
            if is_kept:
                self._end_streams()
            else:
                self._end()
        finally:
            self._watchdog.sign_out(self._popen.pid)
            self._selector.close()
            (self._hand_on if is_kept and self._hand_on else self._started.close)()

    def _end(self) -> None:
        self.stop()
        if self._ender:
            self._ender.join()
        elif self._popen.returncode or not self._hand_on:
            ending.end([self._popen.pid])
        if self._popen.wait() == 0 and self._open and self._hand_on and not self.stopped:
            self._leave_running()

    def _exchange_while(self, is_busy: Callable[[], bool]) -> None:
        """Returns early if the process exits."""
        with contextlib.ExitStack() as stack:
            if (pidfd := _pidfd(self._popen.pid)) is not None:
                stack.callback(os.close, pidfd)
                self._selector.register(pidfd, selectors.EVENT_READ, lambda _: None)
                stack.callback(self._selector.unregister, pidfd)
            while is_busy() and self._popen.poll() is None:
                self._exchange(_GLANCE if pidfd is None else None)

    def _exchange(self, timeout: float | None) -> bool:
        """False if nothing was ready in time."""
        ready = self._selector.select(timeout)
        for key, _ in ready:
            key.data(key.fd)
        return bool(ready)

    def _linger(self) -> None:
        """Read what is left, without waiting long for a background process that holds the pipes."""
        deadline, may_print = time.monotonic() + _LINGER, self._started.may_print
        while self._open and (left := deadline - time.monotonic()) > 0:
            if not self._exchange(min(left, _LULL)) and may_print and not may_print(self._open):
                break
        self._read_what_is_there()
        self._end_streams()

    def _read_what_is_there(self) -> None:
        """However slow this thread was, all that the process itself wrote is in the pipes by now."""
        for key, _ in self._selector.select(0) if self._open else ():
            if key.fd in self._open:
                self._read(key.fd, _LARGEST_PIPE)

    def _end_streams(self) -> None:
        for stream in self._open.values():
            stream.feed(b"")

    def _read(self, pipe: int, size: int = _CHUNK) -> None:
        data = os.read(pipe, size)
        self._open[pipe].feed(data)
        if not data:
            del self._open[pipe]
            self._forget(pipe)

    def _send(self, pipe: int, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        os.set_blocking(pipe, False)
        self._selector.register(pipe, selectors.EVENT_WRITE, self._write)

    def _write(self, pipe: int) -> None:
        with contextlib.suppress(BlockingIOError):
            try:
                self._unsent = self._unsent or memoryview(next(self._chunks))
                self._unsent = self._unsent[os.write(pipe, self._unsent[:_CHUNK]) :]
                self._unsent = self._unsent or memoryview(next(self._chunks))
            except (StopIteration, BrokenPipeError, ConnectionResetError):
                self._sent(pipe)

    def _sent(self, pipe: int) -> None:
        if self._popen.stdin:
            self._forget(pipe)
            self._popen.stdin.close()
        else:
            self._selector.modify(pipe, selectors.EVENT_READ, self._hear)

    def _hear(self, channel: int) -> bool:
        """Whether there was more of the answer."""
        try:
            data = os.read(channel, _CHUNK)
        except BlockingIOError:
            return False
        except ConnectionResetError:
            data = b""
        self._answer += data
        if not data:
            self._forget(channel)
        return bool(data)

    def _forget(self, pipe: int) -> None:
        with contextlib.suppress(KeyError):
            self._selector.unregister(pipe)

    def _leave_running(self) -> None:
        """Give the pipes a reader that outlives this process, or a daemon's next write would kill it."""
        remark = "The step left a process running in the background. What that prints later is dropped."
        self._ctx.note(f"background:{self._ctx.attempt}", "remark", remark)
        for pipe in self._open:
            with contextlib.suppress(OSError):
                subprocess.run(
                    ["/bin/sh", "-c", "exec 3<&0; cat <&3 &"],
                    stdin=pipe,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    env={"PATH": os.environ.get("PATH", os.defpath)},
                    start_new_session=True,
                )


def _pidfd(pid: int) -> int | None:
    """A descriptor that becomes readable when the process exits, where the system has those."""
    try:
        return os.pidfd_open(pid)
    except (AttributeError, OSError):
        return None
