"""The live side of an MCP connection. Its coroutines all run on the connection's one event loop."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import logging
import os
import threading
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import (
    CONNECTION_CLOSED,
    INTERNAL_ERROR,
    INVALID_REQUEST,
    PARSE_ERROR,
    REQUEST_TIMEOUT,
    CallToolResult,
    Tool,
)

from whyflow import Call, Failure, Json, Surroundings, status_leaves_doubt
from whyflow_agent.confinement import AccountTransport, refusal_in
from whyflow_agent.mcp_config import McpConfig
from whyflow_agent.mcp_sandbox import sandboxed_server

# Without a handler, Python prints the SDK's errors, with whatever a server sent, past all redaction.
logging.getLogger("mcp").addHandler(logging.NullHandler())

_TURNED_AWAY = (401, 403, 429)
_UNAVAILABLE = 503

# The SDK itself gives the first two for an answer that it can't read, and a relay the third when it gives up.
_NO_VERDICT = (PARSE_ERROR, INVALID_REQUEST, REQUEST_TIMEOUT)
# The protocol's own 500s. The SDK also gives the first for an HTTP error that has no message of the protocol.
_BROKE_DOWN = (INTERNAL_ERROR, CONNECTION_CLOSED)


class StatusError(httpx2.RequestError):
    """Carries a status through the SDK, which would word them all alike."""

    def __init__(self, response: httpx2.Response) -> None:
        self.status = status = response.status_code
        # Some gateways answer 503 when they time out. One that names a time to come back is a refusal.
        self.turned_away = status in _TURNED_AWAY or (
            status == _UNAVAILABLE and "retry-after" in response.headers
        )
        super().__init__(f"it answered {status}")


class Server:
    def __init__(self, name: str, config: McpConfig, surroundings: Surroundings) -> None:
        self._name = name
        self._config = config
        self._surroundings = surroundings
        self._holder: asyncio.Task[None] | None = None
        self._ready: asyncio.Future[Client | Failure] | None = None
        self._checking = asyncio.Lock()
        self._stderr: collections.deque[str] = collections.deque(maxlen=20)

    async def list_tools(self) -> list[Tool]:
        client = await self._client()
        try:
            page = await client.list_tools()
            tools = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                tools += page.tools
        except (MCPError, ValueError) as error:
            await self.close()
            raise self.unavailable(f"could not list its tools: {_reason(error)}") from None
        return tools

    async def call(self, name: str, arguments: Json, call: Call, leaving: threading.Event) -> CallToolResult:
        """`leaving` is set from the moment when the server may have the call."""
        client = await self._client()
        leaving.set()
        try:
            return await client.call_tool(name, arguments)
        except SessionNotFoundError:
            await self.close()
            raise self.unavailable("no longer has this session") from None
        except ConnectionClosedError as error:
            raise self._unanswered(error, call) from None
        except MCPError as error:
            unknown = error.code in _NO_VERDICT or (call.business_key and error.code in _BROKE_DOWN)
            sent = None if unknown else True
            message = f"{self._name}.{name} failed: {error.message}"
            raise Failure("mcp_tool_failed", message, sent=sent, retry="if_set") from None

    async def close(self) -> None:
        holder, self._holder = self._holder, None
        if holder is not None:
            holder.cancel()
            await asyncio.wait([holder])

    def unavailable(self, what: str) -> Failure:
        message = f"The MCP server of the connection {self._name} {what.rstrip('.')}."
        return Failure("mcp_unavailable", message, sent=False, detail="".join(self._stderr.copy()))

    def _unanswered(self, error: ConnectionClosedError, call: Call) -> Failure:
        failure, cause = self.unavailable(f"gave no answer: {_reason(error)}"), error.__cause__
        if _never_arrived(cause):
            failure.too_fast = isinstance(cause, StatusError) and cause.status == 429
            return failure
        if isinstance(cause, StatusError) and cause.status == _UNAVAILABLE and not call.business_key:
            failure.sent, failure.retry = True, "if_set" if call.effect == "write" else "yes"
        else:
            failure.sent = None
        return failure

    async def _client(self) -> Client:
        async with self._checking:
            if self._holder is None or self._holder.done() or await self._has_died():
                await self.close()
                self._ready = asyncio.get_running_loop().create_future()
                self._holder = asyncio.create_task(self._hold(self._ready))
            assert self._ready is not None
            try:
                client = await asyncio.shield(self._ready)
            except asyncio.CancelledError:
                # A start that hangs must not hold up the next attempt too.
                if not self._ready.done():
                    await self.close()
                raise
        if isinstance(client, Failure):
            raise client
        return client

    async def _has_died(self) -> bool:
        """A write to a process that died while idle would be in doubt for no reason. Any answer will do."""
        if self._config.url or self._ready is None or not self._ready.done():
            return False
        if isinstance(client := self._ready.result(), Failure):
            return True
        try:
            await client.session.send_ping()
        except MCPError as error:
            return isinstance(error, ConnectionClosedError)
        return False

    async def _hold(self, ready: asyncio.Future[Client | Failure]) -> None:
        """The SDK's client must be entered and left by one task, so this one keeps it until cancelled."""
        failure = self.unavailable("was closed")
        try:
            async with Client(self._transport(), validate_tool_results=False) as client:
                ready.set_result(client)
                await asyncio.Event().wait()
        except Exception as error:
            failure = self.unavailable(
                f"could not be {'reached' if self._config.url else 'started'}: {_reason(error)}"
            )
            if isinstance(error, FileNotFoundError | PermissionError | NotADirectoryError):
                failure.retry = "never"
            failure = refusal_in(error) or failure
        finally:
            if not ready.done():
                ready.set_result(failure)

    def _transport(self) -> contextlib.AbstractAsyncContextManager[Any]:
        if self._config.url:
            return self._over_http(self._config.url)
        if self._config.sandbox or self._surroundings.account:
            return sandboxed_server(self._config, self._surroundings, self._keep_stderr)
        return self._over_stdio()

    @contextlib.asynccontextmanager
    async def _over_http(self, url: str) -> AsyncIterator[Any]:
        timeout, hooks = httpx2.Timeout(None, connect=30.0), {"response": [_raise_telling_status]}
        way = AccountTransport(bounds) if (bounds := self._surroundings.bounds) else None
        async with (
            httpx2.AsyncClient(
                transport=way, headers=self._config.headers, timeout=timeout, event_hooks=hooks
            ) as http,
            streamable_http_client(
                url, http_client=http, max_sse_event_size=None, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    @contextlib.asynccontextmanager
    async def _over_stdio(self) -> AsyncIterator[Any]:
        config = self._config
        command, *args = config.argv
        server = StdioServerParameters(
            command=command, args=args, env=config.env, cwd=self._surroundings.folder / (config.cwd or "")
        )
        self._surroundings.protect_copy()
        reading, writing = os.pipe()
        reader = threading.Thread(target=self._keep_stderr, args=[reading], daemon=True)
        reader.start()
        try:
            with open(writing, "w") as stderr:
                async with stdio_client(server, stderr) as streams:
                    yield streams
        finally:
            # Its last words tell why it didn't start. A child of its own may keep the pipe open, though.
            reader.join(1.0)

    def _keep_stderr(self, descriptor: int) -> None:
        """Whole lines only: a cut could leave a part of a secret that redaction doesn't know."""
        self._stderr.clear()
        with open(descriptor, errors="replace") as pipe:
            for line in pipe:
                self._stderr.append(line)


async def _raise_telling_status(response: httpx2.Response) -> None:
    status = response.status_code
    is_telling = status in (*_TURNED_AWAY, _UNAVAILABLE) or status_leaves_doubt(status)
    if response.request.method == "POST" and is_telling:
        raise StatusError(response)


def _never_arrived(cause: BaseException | None) -> bool:
    if isinstance(cause, StatusError):
        return cause.turned_away
    # A GET that can't connect was to resume the answer to a call that had arrived.
    unconnected = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout
    return isinstance(cause, unconnected) and cause.request.method == "POST"


def _reason(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _reason(error.exceptions[0])
    if isinstance(error, MCPError):
        return _reason(error.__cause__) if error.__cause__ else error.message
    return str(error) or type(error).__name__
