"""The transport to an MCP server in the sandbox. The SDK's own would start the process itself."""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

import whyflow
from whyflow_agent.mcp_config import McpConfig, McpSandbox


@contextlib.asynccontextmanager
async def sandboxed_server(
    config: McpConfig, surroundings: whyflow.Surroundings, keep_stderr: Callable[[int], None]
) -> AsyncIterator[Any]:
    """`keep_stderr` gets a descriptor to read to its end and close."""
    allowed = config.sandbox if isinstance(config.sandbox, McpSandbox) else McpSandbox()
    ours, theirs = socket.socketpair()
    with ours, theirs, contextlib.ExitStack() as afterwards:
        program = whyflow.Program(
            config.argv,
            env=config.env,
            cwd=config.cwd or ".",
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            sandbox=whyflow.Sandbox(allowed.read, allowed.write, allowed.network),
        )
        with surroundings.start_sandboxed(program) as stderr:
            theirs.close()
            reader = threading.Thread(target=keep_stderr, args=[os.dup(stderr)], daemon=True)
            reader.start()
            # Its last words tell why it didn't start.
            afterwards.callback(reader.join, 1.0)
            async with _messages(ours, longest=4 * surroundings.max_size) as streams:
                yield streams


@contextlib.asynccontextmanager
async def _messages(channel: socket.socket, longest: int) -> AsyncIterator[Any]:
    reader, writer = await asyncio.open_unix_connection(sock=channel, limit=longest)
    heard, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_say = anyio.create_memory_object_stream[SessionMessage]()

    async def hear() -> None:
        with heard, contextlib.suppress(OSError, ValueError, anyio.BrokenResourceError):
            while line := await reader.readline():
                await heard.send(_parsed(line))

    async def say() -> None:
        with to_say, contextlib.suppress(OSError):
            async for each in to_say:
                writer.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                await writer.drain()

    tasks = [asyncio.create_task(hear()), asyncio.create_task(say())]
    try:
        with incoming, outgoing:
            yield incoming, outgoing
    finally:
        for task in tasks:
            task.cancel()
        writer.transport.abort()
        await asyncio.wait(tasks)


def _parsed(line: bytes) -> SessionMessage | Exception:
    try:
        return SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False))
    except ValueError as error:
        return error
