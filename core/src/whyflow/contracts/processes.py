"""The processes that a node starts through its context."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, Protocol

import attrs

from whyflow import structs
from whyflow.contracts.workspaces import Workspace
from whyflow.values import Json
from whyflow.workflow.definition import Sandbox


@structs.frozen
class Program:
    """What to start. `env` and `cwd` are as the step's fields of those names, which failures point at.

    env: variables to add to the engine's own. Lists and objects arrive as JSON.
    cwd: the folder to run in, from that of the workflow's file.
    stdin: `pipe` is for the input of `Process.wait`, and `socket` for `Process.ask`. Or a descriptor.
    stdout: a descriptor to print to, in place of the log.
    pass_fds: descriptors that it inherits. All descriptors stay the caller's to close.
    gated: it first reads a line from the descriptor in `WHYFLOW_GATE`, and exits if none comes.
        So it does nothing unless the engine has lived to watch it.
    sandbox: it is always sandboxed, with this added to what the step allows. An account bounds both.
    needs: the node type's own files, which it sees whenever it is sandboxed. These paths are not checked, so
        no user and no sandboxed process may be able to choose one, or to put a link in its place.
    workspace: it is always sandboxed, may write in that folder, and has `cwd` lead from there.
    """

    command: Sequence[str | bytes]
    env: Mapping[str, Json] = attrs.field(factory=dict, kw_only=True)
    cwd: str = attrs.field(default=".", kw_only=True)
    stdin: Literal["empty", "pipe", "socket"] | int = attrs.field(default="empty", kw_only=True)
    stdout: int | None = attrs.field(default=None, kw_only=True)
    pass_fds: Sequence[int] = attrs.field(default=(), kw_only=True)
    gated: bool = attrs.field(default=False, kw_only=True)
    sandbox: Sandbox | None = attrs.field(default=None, kw_only=True)
    needs: Sandbox = attrs.field(factory=Sandbox, kw_only=True)
    workspace: Workspace | None = attrs.field(default=None, kw_only=True)


class Process(Protocol):
    """A process with a session of its own, whose stdout and stderr go to the attempt's log.

    Use it in a `with` block at once. When the block is left, all that it started is ended, unless it exited
    with 0 or was kept. A timeout, kill or shutdown ends it too, as does the death of the engine.
    Nothing in a sandbox outlives the block, and there a signal gives the exit code 128 plus its number.
    """

    @property
    def stopped(self) -> bool:
        """Whether it was ended by the engine or by `stop`. If so, call `Context.raise_if_stopped`."""

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that belong to this attempt. Tell them to a process that was kept."""

    @property
    def stderr(self) -> bytes:
        """The end of what it wrote there in this attempt. It may hold secrets."""

    def masked_stderr(self) -> str:
        """The same as people may see it, and so safe to cut further."""

    def wait(self, stdin: Iterable[bytes] = (), stdout: Callable[[bytes], None] | None = None) -> int:
        """Feed it and read it until it exits. Gives the exit code, or minus the signal."""

    def ask(self, request: bytes) -> bytes | None:
        """Send bytes over its socket, and give the line that it answers there. None if it exits first."""

    def keep(self) -> None:
        """Leave it running for the next `start_process` of this run with an equal `Program`.

        It must exit when its socket is closed, and must not pass `WHYFLOW_KEPT_FOR` on to its children.
        """

    def stop(self) -> None:
        """End it with all that it started. This doesn't block."""

    def __enter__(self) -> Process: ...

    def __exit__(self, *error: object) -> None: ...
