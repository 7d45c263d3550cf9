"""Connectors: the types of connection to other systems."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import attrs

from whyflow import structs
from whyflow.contracts.accounts import Account
from whyflow.contracts.checker import Checker
from whyflow.contracts.context import Call, Connection, Tool
from whyflow.contracts.processes import Program
from whyflow.values import Json

__all__ = ["Call", "Connection", "Connector", "Surroundings", "Tool"]


def _no_sandbox(program: Program) -> AbstractContextManager[int]:
    raise RuntimeError("Only a connection that the engine has opened can start a process.")


@structs.frozen
class Surroundings:
    """What a connector may need to open a connection.

    folder: of the file that declares it. files: the texts that its check held, by the path as written.
    max_size: the limit on one value, in bytes.
    data_folder: if `folder` is a project's read-only copy, the lasting one for whatever is written.
    protect_copy: keeps the processes that the calling thread starts from writing in that copy. It is for
        good, so call it only on a thread of the connection's own.
    account: what bounds the paths and addresses that it opens. Runs of other accounts get other connections.
    trusted: it is one of the settings, so the account bounds only where it is led, as by a redirect.
    start_sandboxed: within `with`, runs a program in the sandbox, and gives the descriptor of its stderr.
        Give it descriptors for `stdin` and `stdout`. Under an account, start processes in no other way.
    """

    name: str
    folder: Path
    files: Mapping[str, str]
    max_size: int
    data_folder: Path | None = None
    protect_copy: Callable[[], None] = attrs.field(default=lambda: None, eq=False)
    account: Account | None = None
    trusted: bool = False
    start_sandboxed: Callable[[Program], AbstractContextManager[int]] = _no_sandbox

    @property
    def bounds(self) -> Account | None:
        """The account against which to check the paths and addresses in its config, if any."""
        return None if self.trusted else self.account


@structs.frozen
class Connector:
    """A type of connection.

    `open(config, surroundings)` should not yet reach the other side: test runs open connections too,
    with stand-ins for the secrets. `check(written, checker)` returns the names of the tools, or None
    if only the other side knows them. Set `remote_tools` in that case, and test runs won't ask for them.
    Set `notifies` if what it opens is a `Notifier`.
    `code_arguments` names the arguments of its tools that are run as code, so a step can't template them.
    Set `honours_account` if it keeps to `Surroundings.account`. No other can be opened under an account.
    """

    type: str
    config: Any
    open: Callable[[Any, Surroundings], Connection]
    check: Callable[[Json, Checker], Sequence[str] | None] | None = None
    remote_tools: bool = False
    notifies: bool = False
    code_arguments: Sequence[str] = ()
    honours_account: bool = False
