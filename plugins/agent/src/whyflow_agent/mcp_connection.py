"""Connections to MCP servers, whose tools any step or agent can call."""

from __future__ import annotations

import importlib.util
import json
import threading
from functools import partial
from typing import TYPE_CHECKING, Any

import whyflow
from whyflow import Failure, Json
from whyflow_agent.addresses import check_address, origin, require_sendable
from whyflow_agent.background import Background
from whyflow_agent.mcp_config import McpConfig
from whyflow_agent.media import take_images
from whyflow_agent.messages import json_or_text

if TYPE_CHECKING:
    from whyflow_agent.mcp_session import Server

_NO_SDK = "A connection of type mcp needs the Python package mcp, which is not installed."
_INSTALL = 'Install it beside whyflow: pip install "mcp>=2.4"'


def check_mcp(written: Json, checker: whyflow.Checker) -> None:
    if importlib.util.find_spec("mcp") is None:
        checker.problem("mcp_missing", _NO_SDK, _INSTALL)
    if bool(written.get("command")) == bool(written.get("url")):
        checker.problem("config_invalid", "An mcp connection needs either command or url.")
        return
    check_address(written, "url", checker)
    kind, foreign = (
        ("url", ("args", "env", "cwd", "sandbox")) if written.get("url") else ("command", ("headers",))
    )
    for key in foreign:
        if written.get(key):
            checker.problem("config_invalid", f"{key} has no effect beside {kind}.", "Remove it.", (key,))


class McpConnection(whyflow.Connection):
    """Its server starts on first use, starts again if it has died, and ends with the connection."""

    def __init__(self, config: McpConfig, surroundings: whyflow.Surroundings) -> None:
        self._config = config
        self._surroundings = surroundings
        self._background = Background()
        self._lock = threading.Lock()
        self._started: Server | None = None
        self.destination = origin(config.url) if config.url else None

    def tools(self) -> list[whyflow.Tool]:
        try:
            listed = self._background.run(self._server().list_tools, self._config.timeout)
        except TimeoutError:
            waited = whyflow.duration_text(self._config.timeout)
            raise self._server().unavailable(f"did not list its tools within {waited}") from None
        return [self._tool(each) for each in listed]

    def close(self) -> None:
        self._background.close(lambda: self._server().close())

    def _server(self) -> Server:
        if importlib.util.find_spec("mcp") is None:
            raise Failure("mcp_missing", _NO_SDK, fix=_INSTALL, sent=False, retry="never")
        from whyflow_agent.mcp_session import Server

        config = self._config
        if config.url is not None:
            require_sendable(self.name, config.url, [*config.headers, *config.headers.values()])
        with self._lock:
            self._started = self._started or Server(self.name, config, self._surroundings)
            return self._started

    def _tool(self, listed: Any) -> whyflow.Tool:
        read_only = listed.annotations is not None and listed.annotations.read_only_hint is True
        return whyflow.Tool(
            listed.name,
            partial(self._call, listed.name, read_only),
            schema=listed.input_schema,
            description=listed.description or "",
            effect="read" if read_only else "write",
            retry=whyflow.Retry(3),
            timeout=self._config.timeout,
            sends_key=False,
        )

    def _call(
        self, name: str, read_only: bool, arguments: Json, call: whyflow.Call, ctx: whyflow.Context
    ) -> Json:
        server, leaving = self._server(), threading.Event()
        call.method, call.url = "tools/call", self._config.url
        call.request = {"name": name, "arguments": arguments}
        _require_exact(arguments, f"{self.name}.{name}")
        try:
            result = self._background.run(
                lambda: server.call(name, arguments, call, leaving), call.timeout, ctx
            )
        except TimeoutError:
            message = f"{self.name}.{name} did not answer within {whyflow.duration_text(call.timeout)}."
            raise Failure("timeout", message, sent=None if leaving.is_set() else False) from None
        call.response = value = _value(result)
        if result.is_error:
            said = value if isinstance(value, str) else _error_text(ctx.mask(value))
            raise Failure("mcp_tool_failed", f"{self.name}.{name} failed: {said}", sent=True, retry="if_set")
        return value


def _error_text(masked: Json) -> str:
    return "It gave no reason." if masked is None else whyflow.to_text(take_images(masked, False)[0])


def _require_exact(arguments: Json, tool: str) -> None:
    """The SDK writes every fraction as a float, and has no way to be given its digits."""
    if whyflow.json_text(whyflow.parse_json(json.dumps(arguments))) != whyflow.json_text(arguments):
        message = f"An argument of {tool} is a number with more digits than the MCP client can send."
        fix = "Round it, or pass it as text if the tool takes that."
        raise Failure("config_invalid", message, fix=fix, sent=False, retry="never")


def _value(result: Any) -> Json:
    """JSON that came as text is parsed, so that later steps can read it and masking rules see its keys."""
    parts = [
        json_or_text(part.text)
        if part.type == "text"
        else part.model_dump(mode="json", by_alias=True, exclude_none=True)
        for part in result.content
    ]
    structured = result.structured_content
    if result.is_error:
        parts += [structured] if structured and structured not in parts else []
    elif structured is not None:
        # The SDK rounds the numbers in structured content. Servers repeat it as text, where they are exact.
        return next((part for part in parts if json.loads(whyflow.json_text(part)) == structured), structured)
    return parts[0] if len(parts) == 1 else parts or None
