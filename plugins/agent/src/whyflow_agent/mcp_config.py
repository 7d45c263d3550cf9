"""The config of an mcp connection."""

from __future__ import annotations

import attrs

import whyflow


@attrs.frozen
class McpSandbox:
    """What a server in the sandbox may use, as for a step."""

    read: list[str] = whyflow.field(attrs.Factory(list), doc="Files and folders that it may read.")
    write: list[str] = whyflow.field(attrs.Factory(list), doc="Those that it may also write.")
    network: bool = whyflow.field(False, doc="Whether it may use the network.")


@attrs.frozen
class McpConfig:
    """An MCP server: a command that speaks on stdio, or the address of one that speaks HTTP."""

    command: str | list[str] | None = whyflow.field(None, doc="The program, or a list with its arguments.")
    args: list[str] = whyflow.field(attrs.Factory(list), doc="More arguments. No shell reads them.")
    env: dict[str, str] = whyflow.field(attrs.Factory(dict), doc="It gets these, PATH, HOME and little else.")
    cwd: str | None = whyflow.field(None, doc="By default, the folder of this file.")
    url: str | None = whyflow.field(None, doc="The address of a Streamable HTTP server.")
    headers: dict[str, str] = whyflow.field(attrs.Factory(dict), doc="Sent with each request to url.")
    timeout: whyflow.Duration = whyflow.field(120.0, doc="For starting, and for one call; 2m by default.")
    sandbox: McpSandbox | bool = whyflow.field(False, doc="Runs command apart. An account always does.")

    @property
    def argv(self) -> list[str]:
        return [*([self.command] if isinstance(self.command, str) else self.command or []), *self.args]
