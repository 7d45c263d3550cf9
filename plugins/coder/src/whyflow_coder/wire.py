"""A running agent, and the protocol's messages to and from it, as plain calls on the attempt's thread."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import attrs
from acp import CLIENT_METHODS, RequestError
from acp.connection import Connection

import whyflow
from whyflow import Failure, Json

_TICK_SECONDS = 0.25
_PARTING_SECONDS = 3.0


@attrs.frozen
class Permission:
    """A request of the agent, which waits for `answer`."""

    params: Json
    _answer: asyncio.Future[Json]

    def answer(self, option: str | None) -> None:
        outcome = {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}
        if not self._answer.done():
            self._answer.set_result({"outcome": outcome})


@attrs.frozen
class SessionUpdate:
    """Something that the agent tells of its session."""

    params: Json


class Wire:
    """The event loop runs only within these methods, so nothing comes in while the step records."""

    def __init__(self, channel: socket.socket, idle_timeout: float, ctx: whyflow.Context) -> None:
        self._ctx, self._idle_timeout = ctx, idle_timeout
        self._loop = asyncio.new_event_loop()
        self._news: deque[Permission | SessionUpdate] = deque()
        self._stirred = asyncio.Event()
        self._connection = self._loop.run_until_complete(self._connect(channel))

    async def _connect(self, channel: socket.socket) -> Connection:
        self._lines = _Lines(*await asyncio.open_unix_connection(sock=channel, limit=4 * self._ctx.max_size))
        return Connection(self._handle, self._lines)

    async def _handle(self, method: str, params: Json, is_notification: bool) -> Json:
        self._stirred.set()
        if method == CLIENT_METHODS["session_request_permission"] and not is_notification:
            answer = self._loop.create_future()
            self._news.append(Permission(params, answer))
            return await answer
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == CLIENT_METHODS["session_update"]:
            self._news.append(SessionUpdate(params))
        return None

    def send(self, method: str, params: Json) -> asyncio.Task[Json]:
        request = self._loop.create_task(self._connection.send_request(method, params))
        request.add_done_callback(self._answered)
        return request

    def _answered(self, request: asyncio.Task[Json]) -> None:
        self._stirred.set()
        # Looked at, so that one which nobody waits for any more isn't logged as lost.
        if not request.cancelled():
            request.exception()

    def follow(self, request: asyncio.Task[Json]) -> Iterator[Permission | SessionUpdate | None]:
        """What the agent says until it answers the request, and None for each quiet moment."""
        heard_at = time.monotonic()
        while self._news or not request.done():
            self._ctx.raise_if_stopped()
            if self._news:
                yield self._news.popleft()
                heard_at = time.monotonic()
            elif not self._listen():
                if time.monotonic() - heard_at > self._idle_timeout:
                    raise _silent(self._idle_timeout)
                yield None

    def call(self, method: str, params: Json) -> Json:
        """For requests outside a turn. What comes meanwhile, such as a replayed history, is dropped."""
        request = self.send(method, params)
        for news in self.follow(request):
            if isinstance(news, Permission):
                news.answer(None)
        return request.result()

    def drop_late_history(self) -> None:
        """Some agents go on replaying after they have answered."""
        deadline = time.monotonic() + _PARTING_SECONDS
        while self._listen() and time.monotonic() < deadline:
            pass
        self._news.clear()

    def cancel(self, method: str, params: Json, request: asyncio.Task[Json]) -> Iterator[SessionUpdate]:
        """Ask it to end its turn, and give what it says in the short while that it gets for that."""
        with contextlib.suppress(ConnectionError):
            self._loop.run_until_complete(self._connection.send_notification(method, params))
        deadline = time.monotonic() + min(_PARTING_SECONDS, self._idle_timeout / 2)
        for news in self.follow(request):
            if isinstance(news, Permission):
                news.answer(None)
            elif news is not None:
                yield news
            if time.monotonic() > deadline:
                return

    def _listen(self) -> bool:
        self._stirred.clear()
        with contextlib.suppress(TimeoutError):
            self._loop.run_until_complete(asyncio.wait_for(self._stirred.wait(), _TICK_SECONDS))
        if self._lines.overflowed:
            message = "The agent sent a message of more than four times the limit for one value."
            raise Failure("limit_exceeded", message, fix="Raise limits.value_size.", retry="never")
        return self._stirred.is_set()

    def close(self) -> None:
        with contextlib.closing(self._loop):
            self._loop.run_until_complete(self._connection.close())
            self._loop.run_until_complete(asyncio.sleep(0))


class _Lines:
    """A transport for the SDK. Its own would take a line of any length from an agent that isn't trusted."""

    overflowed = False

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def send(self, message: dict[str, Any]) -> None:
        # Not drained, so that an agent which doesn't read is seen to be silent.
        if not self._writer.is_closing():
            self._writer.write(whyflow.json_text(message, ascii=True).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        try:
            while line := await self._reader.readline():
                # Banners and stray prints are passed over.
                with contextlib.suppress(ValueError):
                    if isinstance(message := whyflow.parse_json(line.decode(errors="replace")), dict):
                        return message
        except ValueError:
            self.overflowed = True
        except OSError:
            pass
        return None

    async def close(self) -> None:
        self._writer.transport.abort()


@contextlib.contextmanager
def running(program: whyflow.Program, idle_timeout: float, ctx: whyflow.Context) -> Iterator[Wire]:
    """Nothing that the agent started outlives the block."""
    ours, theirs = socket.socketpair()
    program = attrs.evolve(program, stdin=theirs.fileno(), stdout=theirs.fileno())
    with ours, theirs, ctx.start_process(program) as process:
        theirs.close()
        codes: list[int] = []
        waiter = threading.Thread(target=_wait, args=[process, codes], name="whyflow-coder")
        waiter.start()
        broke_off = False
        try:
            with contextlib.closing(Wire(ours, idle_timeout, ctx)) as wire:
                try:
                    yield wire
                except ConnectionError:
                    broke_off = True
            # It may still be saving its session.
            waiter.join(_PARTING_SECONDS)
        finally:
            process.stop()
            waiter.join()
    if broke_off:
        ctx.raise_if_stopped()
        raise _crashed(codes, process.masked_stderr().strip())


def _wait(process: whyflow.Process, codes: list[int]) -> None:
    # If the attempt is over, its own thread learns that as it next records.
    with contextlib.suppress(BaseException):
        codes.append(process.wait())


def _crashed(codes: list[int], stderr: str) -> Failure:
    how = f", with the exit code {codes[0]}" if codes else ""
    fix = "See its log. Check that the connection's command speaks the Agent Client Protocol."
    return Failure("coder_crashed", f"The agent ended before it answered{how}.", fix=fix, detail=stderr)


def _silent(seconds: float) -> Failure:
    message = f"The agent said nothing for {whyflow.duration_text(seconds)}, and was ended."
    return Failure(
        "coder_silent", message, fix="If it only needs longer, raise the connection's idle_timeout."
    )
