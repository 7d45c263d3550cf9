"""What a sandboxed process sees of the file system, and the arguments that tell bubblewrap so."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from whyflow.contracts.accounts import Account, is_dotenv, path_of
from whyflow.failures import Failure

Access: TypeAlias = Literal["read", "write", "hidden"]

TEMPORARY = (Path("/tmp"), Path("/var/tmp"))

_PROGRAMS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
# What programs need of /etc. The rest may hold keys and passwords.
_SETTINGS = """
    alternatives ca-certificates crypto-policies fonts gai.conf group host.conf hosts ld.so.cache ld.so.conf
    ld.so.conf.d locale.alias localtime magic mime.types nsswitch.conf os-release passwd pki/ca-trust
    pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf protocols resolv.conf services ssl/cert.pem ssl/certs
    ssl/openssl.cnf terminfo timezone
""".split()  # noqa: SIM905
_SETTINGS_BY_VERSION = ("java-*", "python3*")
# Images keep applications and their data here.
_NOT_PROGRAMS = ("/usr/src", "/usr/local/src", "/usr/local/var", "/usr/local/etc", "/usr/home")
_KERNELS = (Path("/proc"), Path("/dev"))


class SandboxView:
    """The folders of one sandbox. The deepest entry above a path says what can be done with it.

    Each folder is opened once, and then checked and mounted by its descriptor, so no link can be swapped in.
    grantable: a published project's folders, with the most that may be asked. They may lie in whyflow's home.
    """

    def __init__(self, home: Path, account: Account | None, stack: contextlib.ExitStack) -> None:
        self._account, self._stack = account, stack
        self._home, self._users_home = Path(os.path.realpath(home)), Path(os.path.realpath(Path.home()))
        self.grantable: dict[Path, Access] = {}
        self._access: dict[Path, Access] = {}
        self._descriptors: dict[Path, int] = {}
        self._links: dict[Path, Path] = {}
        self._secret_files: set[Path] = set()
        self._add_system()

    @property
    def descriptors(self) -> list[int]:
        return list(self._descriptors.values())

    def access(self, path: Path) -> Access | None:
        """For a path that holds no link. None if nothing that is mounted covers it."""
        if path in self._secret_files:
            return "hidden"
        return next((self._access[each] for each in (path, *path.parents) if each in self._access), None)

    def shows(self, path: str | Path) -> bool:
        return self.access(Path(os.path.realpath(path))) in ("read", "write")

    def links_to(self, written: Path) -> bool:
        """Whether this very path is a link that leads into the sandbox."""
        return written in self._links

    def can_be_granted(self, path: Path, access: Access) -> bool:
        try:
            self._check(Path(os.path.realpath(path)), path, access)
        except Failure:
            return False
        return True

    def add_own(self, path: Path, access: Access) -> None:
        """A folder of the engine or the node type, which needs no check."""
        self._add(path, self._open(path), access)

    def add_workflow(self, folder: Path) -> None:
        """One that is a home stays empty, and the others in there stay hidden."""
        with contextlib.suppress(FileNotFoundError):
            descriptor = self._open(folder)
            if (real := path_of(descriptor)) not in (self._home, self._users_home, Path("/")):
                if self._account:
                    self._account.check_real_path(real, str(folder))
                self._add(folder, descriptor, "read")
                self._hide_secret_files(real)
            else:
                self._access[real] = "hidden"

    def grant(self, path: Path, access: Access) -> None:
        """A path that a workflow asks for. A missing one to write in is made, as a folder."""
        self._check(Path(os.path.realpath(path)), path, access)
        try:
            if access == "write" and not os.path.lexists(path):
                path.mkdir(parents=True, exist_ok=True)
            descriptor = self._open(path)
        except OSError as error:
            raise refused(f"{path} can't be put in the sandbox: {error.strerror}.", "Correct it.") from None
        self._check(real := path_of(descriptor), path, access)
        self._add(path, descriptor, access)
        self._hide_secret_files(real)
        if access == "write":
            self._pin_ways_to_hidden(real)

    def _pin_ways_to_hidden(self, top: Path) -> None:
        """A mount can't be renamed. Else a home could be moved to where the next sandbox doesn't hide it."""
        hidden = [path for path, access in self._access.items() if access == "hidden"]
        for folder in {each for path in hidden for each in path.parents if top in each.parents}:
            if folder not in self._access and self.access(folder) == "write":
                self._access[folder], self._descriptors[folder] = "write", self._open(folder)

    def _check(self, real: Path, written: Path, access: Access) -> None:
        most = next((most for top, most in self.grantable.items() if real.is_relative_to(top)), None)
        if self._account:
            self._account.check_real_path(real, str(written), write=access == "write")
        elif real in (self._users_home, Path("/")) or any(map(real.is_relative_to, _KERNELS)):
            raise refused(f"The sandbox never shows {written}.", "Name the folders that the step needs.")
        elif most == "read" and access == "write":
            raise refused(f"{written} is in the project's read-only copy.", "Write in $WHYFLOW_DATA.")
        elif most is None and real.is_relative_to(self._home) and self.access(real) not in (access, "write"):
            raise refused(f"{written} is in whyflow's home, which the sandbox never shows.", "Move it out.")
        elif is_dotenv(real.name) and not real.is_dir():
            fix = "Pass each secret through env, as ${{ secrets.NAME }}."
            raise refused(f"The sandbox never shows {written}, which holds secrets.", fix)

    def _open(self, path: Path) -> int:
        descriptor = os.open(path, os.O_PATH)
        self._stack.callback(os.close, descriptor)
        return descriptor

    def _add(self, written: Path, descriptor: int, access: Access) -> None:
        real = path_of(descriptor)
        if real in (self._home, self._users_home):
            return
        if self.access(real) not in (access, "write"):
            self._access[real], self._descriptors[real] = access, descriptor
        if (written := Path(os.path.abspath(written))) != real:
            self._links[written] = real

    def _add_system(self) -> None:
        versioned = (path for pattern in _SETTINGS_BY_VERSION for path in Path("/etc").glob(pattern))
        for path in (*map(Path, _PROGRAMS), *(Path("/etc", name) for name in _SETTINGS), *versioned):
            with contextlib.suppress(OSError):
                self.add_own(path, "read")
        closed = (self._home, self._users_home, *map(Path, _NOT_PROGRAMS))
        for path in (*closed, *(self._account.hidden if self._account else ())):
            if path.is_dir() and not path.is_symlink() and path != Path("/"):
                self._access[path] = "hidden"

    def _hide_secret_files(self, top: Path) -> None:
        for folder, folders, files in os.walk(top):
            folders[:] = [name for name in folders if self._access.get(Path(folder, name)) != "hidden"]
            found = (Path(os.path.realpath(Path(folder, name))) for name in files if is_dotenv(name))
            self._secret_files.update(path for path in found if path.is_file())

    def arguments(self, temporary: Path) -> Iterator[str]:
        """`temporary` is the private folder. All that isn't mounted for writing ends up read-only."""
        yield from ("--proc", "/proc", "--dev", "/dev")
        for path in TEMPORARY:
            yield from ("--bind", str(temporary), str(path))
        frames = self._frames()
        for path in sorted({*self._descriptors, *frames}):
            if path in frames:
                yield from ("--tmpfs", str(path))
            else:
                option = "--bind-fd" if self._access[path] == "write" else "--ro-bind-fd"
                yield from (option, str(self._descriptors[path]), str(path))
        for written, real in self._unseen_links():
            yield from ("--symlink", str(real), str(written))
        for path in sorted(self._secret_files):
            if self.access(path.parent) in ("read", "write") or path in self._descriptors:
                yield from ("--ro-bind", "/dev/null", str(path))
        for path in (*frames, Path("/")):
            yield from ("--remount-ro", str(path))

    def _frames(self) -> set[Path]:
        """Empty folders: over what is hidden, and on the way from the private folder to a mount in it.

        Without the latter, a write beside a workflow that lies in /tmp would succeed, and be thrown away.
        """
        hidden = {path for path, access in self._access.items() if access == "hidden"} - {Path("/")}
        ways = _first_steps(TEMPORARY, (*self._descriptors, *self._links, *hidden))
        return hidden | {path for path in ways if self.access(path) is None and path not in self._links}

    def _unseen_links(self) -> Iterator[tuple[Path, Path]]:
        """A path must work as it was written, also if the link in it lies outside the sandbox."""
        for written, real in sorted(self._links.items()):
            is_below_link = any(parent in self._links for parent in written.parents)
            if not is_below_link and self.access(written) in (None, "hidden"):
                yield written, real


def _first_steps(tops: Iterable[Path], paths: Iterable[Path]) -> set[Path]:
    return {each for path in paths for each in path.parents if each.parent in tops}


def refused(message: str, fix: str) -> Failure:
    return Failure("sandbox_refused", message, fix=fix, sent=False, retry="never")
