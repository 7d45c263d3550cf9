"""From a program and what it may use to a running bubblewrap. Whatever fails here has run nothing."""

from __future__ import annotations

import contextlib
import errno
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from whyflow import structs
from whyflow.contracts.accounts import Account
from whyflow.contracts.processes import Program
from whyflow.failures import Failure
from whyflow.jsontext import parse_json
from whyflow.processes import ending, environment
from whyflow.processes.sandbox.view import TEMPORARY, SandboxView, refused
from whyflow.workflow.definition import Sandbox

if TYPE_CHECKING:
    from whyflow.processes.sandbox.gateway import Gateway

DATA = "$WHYFLOW_DATA"

_APART = ("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL")
_USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_SETUP_SECONDS = 60.0
_ENDING_MILLISECONDS = 2000
_INSTALL = (
    "Install bubblewrap 0.10 or later, as with apt install bubblewrap or dnf install bubblewrap. "
    "It needs Linux: elsewhere, run whyflow in a virtual machine."
)
_PERMIT = (
    "bubblewrap must be 0.10 or later, and be allowed to make user namespaces. On Ubuntu that takes an "
    "AppArmor profile for it. In Docker it takes --security-opt with seccomp=unconfined, apparmor=unconfined "
    "and systempaths=unconfined."
)


@structs.frozen
class Setting:
    """Where a sandbox is made, and what bounds it.

    asked: what the step's own key allows. folder: the workflow's. home: whyflow's.
    temporary: an empty folder that is removed later. own: the attempt's other folders, which it may write in.
    data: what `$WHYFLOW_DATA` stands for in a path. copy: a published project's read-only files.
    trusted: an admin chose its paths, so the account bounds only its network.
    """

    asked: Sandbox
    folder: Path
    home: Path
    account: Account | None
    temporary: Path
    own: Sequence[Path] = ()
    data: Path | None = None
    copy: Path | None = None
    trusted: bool = False

    def path(self, written: str) -> Path:
        first, _, rest = written.partition("/")
        if first == DATA:
            return (self.data or self.folder) / rest
        return self.folder / os.path.expanduser(written)


class SandboxLaunch:
    """One start of a program in a sandbox. Start `program`, call `begin`, and in the end `close`.

    bubblewrap itself gets none of the step's variables, since one such as LD_PRELOAD would run code in it.
    """

    def __init__(self, program: Program, setting: Setting, variables: Mapping[str, str]) -> None:
        bwrap = _find_bwrap()
        self.setting, self.account, self.folder = setting, setting.account, setting.folder
        self.gateway: Gateway | None = None
        self._init: int | None = None
        self._init_pid: int | None = None
        self._until_begun = contextlib.ExitStack()
        try:
            wishes = (setting.asked, program.sandbox or Sandbox())
            self.has_network = any(each.network for each in (*wishes, program.needs))
            self.view = self._view(wishes, program.needs, setting)
            self.program = self._wrap(bwrap, program, setting, variables)
        except BaseException:
            self.close()
            raise

    def _view(self, wishes: Sequence[Sandbox], needs: Sandbox, setting: Setting) -> SandboxView:
        view = SandboxView(setting.home, None if setting.trusted else setting.account, self._until_begun)
        if setting.copy and setting.data:
            view.grantable = {setting.copy.resolve(): "read", setting.data.resolve(): "write"}
        # Writing comes first, so that it also holds for what is to be read in there.
        for path in (path for wish in wishes for path in wish.write):
            view.grant(setting.path(path), "write")
        view.add_workflow(self.folder)
        for path in (path for wish in wishes for path in wish.read):
            view.grant(setting.path(path), "read")
        for path in needs.read:
            view.add_own(Path(path), "read")
        for own in (*map(Path, needs.write), *setting.own):
            view.add_own(own, "write")
        return view

    def _wrap(self, bwrap: str, program: Program, setting: Setting, variables: Mapping[str, str]) -> Program:
        self.cwd = cwd = environment.folder_of(program, self.folder)
        env = self._usual_variables() | environment.own_variables(program)
        env |= {name.encode(): os.fsencode(value) for name, value in variables.items()}
        self._check_folder(program, cwd)
        self._check_program(os.fsdecode(program.command[0]), os.fsdecode(env[b"PATH"]))
        command, options, inherited = list(program.command), [*_APART], [*program.pass_fds]
        if self.has_network and self.account and "*" not in self.account.hosts:
            from whyflow.processes.sandbox.gateway import Gateway

            self.gateway = Gateway(self.account)
            command, env = self.gateway.lead_in(command, self.view), self.gateway.variables | env
            inherited.append(self.gateway.descriptor)
        elif self.has_network:
            options.append("--share-net")
        self._gate, self._far_gate = (self._until_begun.enter_context(end) for end in socket.socketpair())
        options += [*self.view.arguments(setting.temporary), "--chdir", os.path.realpath(cwd)]
        self._info = self._in_memory([])
        options += ["--block-fd", str(self._far_gate.fileno()), "--info-fd", str(self._info)]
        file = self._in_memory([*map(os.fsencode, options), *_set_variables(env)])
        return attrs.evolve(
            program,
            command=[bwrap, "--args", str(file), "--", *command],
            pass_fds=[*inherited, *self.view.descriptors, self._far_gate.fileno(), self._info, file],
        )

    def _usual_variables(self) -> dict[bytes, bytes]:
        folders = dict.fromkeys([*os.get_exec_path(), *_USUAL_PATH])
        path = os.pathsep.join(each for each in folders if os.path.isabs(each) and self.view.shows(each))
        # A workflow that lies in /tmp itself takes that name.
        private = bytes(next((each for each in TEMPORARY if self.view.access(each) is None), TEMPORARY[0]))
        return {b"PATH": os.fsencode(path), b"HOME": private, b"TMPDIR": private, b"LANG": b"C.UTF-8"}

    def _check_folder(self, program: Program, cwd: str) -> None:
        if program.cwd != "." and not self.view.shows(cwd) and Path(cwd) not in TEMPORARY:
            if self.account and not self.setting.trusted:
                self.account.path(cwd)
            fix = f"Allow it with sandbox: {{read: [{program.cwd}]}}, or with write."
            raise refused(f"The sandbox doesn't show {cwd}, the folder to run in.", fix)
        if not os.path.isdir(cwd):
            raise environment.folder_missing(program, cwd)

    def _check_program(self, name: str, path: str) -> None:
        place = os.path.join(self.cwd, name) if "/" in name else name
        found = shutil.which(place, path=path) or shutil.which(place)
        if found is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
        for each in (
            Path(os.path.realpath(os.path.dirname(found)), os.path.basename(found)),
            Path(os.path.realpath(found)),
        ):
            if self.view.access(each) not in ("read", "write") and not self.view.links_to(Path(found)):
                if self.account and not self.setting.trusted:
                    self.account.path(found)
                fix = f"Allow it with sandbox: {{read: [{installation_of(each.parent)}]}}."
                raise refused(f"The sandbox doesn't show the program {found}.", fix)

    def _in_memory(self, arguments: Sequence[bytes]) -> int:
        """Any user can read a command line, and these hold secrets."""
        file = self._until_begun.enter_context(open(os.memfd_create("sandbox"), "w+b"))  # noqa: SIM115
        file.write(b"".join(each + b"\0" for each in arguments))
        file.seek(0)
        return file.fileno()

    def begin(self, popen: subprocess.Popen[bytes]) -> None:
        """Let the program start once the sandbox stands. If it doesn't, end it and say why."""
        with self._until_begun:
            # bubblewrap takes this byte as the last part of its setup. If it dies before, we get a reset.
            self._gate.send(b"\n")
            self._far_gate.close()
            self._gate.settimeout(_SETUP_SECONDS)
            try:
                self._gate.recv(1)
                with contextlib.suppress(ProcessLookupError):
                    self._init_pid = pid = parse_json(os.pread(self._info, 4096, 0).decode())["child-pid"]
                    self._init = os.pidfd_open(pid)
                if self.gateway:
                    self.gateway.open(_SETUP_SECONDS)
            except (OSError, ValueError):
                ending.end([popen.pid])
                said = popen.stderr.read(4096).decode(errors="replace").strip() if popen.stderr else ""
                raise _unavailable(f"The sandbox could not be made. {said}".strip(), _PERMIT) from None

    def may_print(self, pipes: Iterable[int]) -> bool:
        """Whether a process in it has one of these pipes. Its first keeps them open, but prints nothing."""
        import psutil

        ours = {f"pipe:[{os.fstat(pipe).st_ino}]" for pipe in pipes}
        try:
            others = psutil.Process(self._init_pid).children(recursive=True)
            files = (file for each in others for file in Path(f"/proc/{each.pid}/fd").iterdir())
            return any(os.readlink(file) in ours for file in files)
        except (OSError, psutil.Error):
            return True  # One has just ended and may have left another, or can't be looked into.

    def close(self) -> None:
        """The kernel ends all in a sandbox with its first process, whatever session they have moved to."""
        self._until_begun.close()
        if (init := self._init) is not None:
            self._init = None
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(init, signal.SIGKILL)
            watch = select.poll()
            watch.register(init, select.POLLIN)
            watch.poll(_ENDING_MILLISECONDS)
            os.close(init)
        if self.gateway:
            self.gateway.close()


def installation_of(folder: Path) -> Path:
    """What a program in this folder needs to run: for one in `bin`, the libraries beside that too."""
    return folder.parent if folder.name == "bin" and folder.parent != Path.home() else folder


def _set_variables(env: Mapping[bytes, bytes]) -> list[bytes]:
    return [word for name, value in env.items() for word in (b"--setenv", name, value)]


def _find_bwrap() -> str:
    if sys.platform == "linux" and (found := shutil.which("bwrap")):
        return os.path.abspath(found)
    raise _unavailable("The sandbox needs bubblewrap, and there is no bwrap on PATH.", _INSTALL)


def _unavailable(message: str, fix: str) -> Failure:
    return Failure("sandbox_unavailable", message, fix=fix, sent=False, retry="never")
