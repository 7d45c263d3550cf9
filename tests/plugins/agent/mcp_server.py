"""A real MCP server for the tests: on stdio, or with `http` on a free port, which it prints."""

import os
import socket
import sys
import threading
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("notes", log_level="ERROR")
READ_ONLY = ToolAnnotations(read_only_hint=True)


@server.tool(annotations=READ_ONLY)
def about() -> dict[str, object]:
    """Describe this process."""
    return {"pid": os.getpid(), "names": sorted(os.environ), "cwd": os.getcwd()}


@server.tool(annotations=ToolAnnotations(idempotent_hint=True, destructive_hint=False))
def append(text: str) -> dict[str, int]:
    """Add a line."""
    if text == "refuse":
        raise ToolError("That line is not allowed")
    with Path("notes.txt").open("a") as notes:
        print(text, file=notes)
    if text == "die":
        os._exit(1)
    return {"length": len(text)}


@server.tool(structured_output=False)
def plain() -> str:
    return '{"email": "ada@example.com"}'


@server.tool()
def hang() -> None:
    threading.Event().wait(60)


def guarded(app):
    async def guard(scope, receive, send):
        if scope["type"] != "http" or (b"authorization", b"Bearer let-me-in") in scope["headers"]:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 401})
        return await send({"type": "http.response.body"})

    return guard


if sys.argv[1:] == ["http"]:
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(guarded(server.streamable_http_app()), log_level="error")).run([listener])
else:
    server.run()
