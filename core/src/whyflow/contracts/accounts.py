"""An execution account, as the plugins that honour it see it."""

from __future__ import annotations

import fnmatch
import os
import stat
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import attrs

from whyflow import structs
from whyflow.failures import Failure

if TYPE_CHECKING:
    import socket


@structs.frozen
class Account:
    """What a project's runs may use. Each method raises a `Failure` for what they may not.

    secrets: patterns of names. connections: names of those in the settings.
    hosts: the local and private addresses that are granted. Public ones need no grant.
    folders: the project's own, with no link in them. It may write only in `writable`.
    hidden: folders that are closed to it, unless one of `folders` lies deeper.
    """

    project: str
    secrets: tuple[str, ...] = ()
    connections: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    folders: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()

    def has_secret(self, name: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in self.secrets)

    def holds(self, real: Path) -> bool:
        """Whether a path that has no link in it lies in the project's folders."""
        nearest = next((each for each in (real, *real.parents) if each in self.folders + self.hidden), None)
        return nearest is not None and nearest not in self.hidden

    def path(self, path: str | os.PathLike[str], *, write: bool = False) -> Path:
        """An absolute path with its links followed, if that lies in the project's folders."""
        real = Path(os.path.realpath(path))
        self.check_real_path(real, str(path), write=write)
        return real

    def check_real_path(self, real: Path, written: str, *, write: bool = False) -> None:
        """As `path`, for one that is known to hold no link. `written` is for the message."""
        if is_dotenv(real.name) and not real.is_dir():
            cause, fix = "is a file of secrets", "Read a secret as ${{ secrets.NAME }}."
        elif not self.holds(real):
            cause, fix = "leads outside its folders", _use("Keep the file in", self.folders)
        elif write and not any(map(real.is_relative_to, self.writable)):
            cause, fix = "is read-only for it", _use("Write in", self.writable)
        else:
            return
        raise self.refusal("path_refused", f"may not use {written}, which {cause}", fix)

    def open(self, path: str | os.PathLike[str]) -> BinaryIO:
        """A regular file of the project, to read. Unlike `path`, it holds while a script swaps links."""
        file = open(self.path(path), "rb", opener=_without_waiting)  # noqa: SIM115
        try:
            self.check_real_path(path_of(file.fileno()), str(path))
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise self.refusal("path_refused", f"may not use {path}, which is no regular file", "")
        except BaseException:
            file.close()
            raise
        return file

    def addresses(self, host: str, port: int) -> list[str]:
        """The addresses of a host that it may connect to. Use these, and don't look the name up again.

        Raises `OSError` if the name is unknown.
        """
        import socket

        found = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if allowed := [each for each in dict.fromkeys(found) if self._may_reach(host, each, port)]:
            return allowed
        raise self._address_refused(host, port)

    def check_address(self, host: str, address: str, port: int) -> None:
        """For a library that has itself found `address` for `host`, and is about to connect to it."""
        if not self._may_reach(host, address, port):
            raise self._address_refused(host, port)

    def granting(self, host: str, port: int) -> Account:
        """The account with one more address, such as that of a connection which an admin shares."""
        from whyflow.addresses import parse_pattern

        try:
            parse_pattern(_place(host, port))
        except ValueError:
            return self
        return attrs.evolve(self, hosts=(*self.hosts, _place(host, port)))

    def _may_reach(self, host: str, address: str, port: int) -> bool:
        from whyflow.addresses import is_granted, is_public

        is_open = is_public(address) and not _is_this_machine(address)
        return is_open or is_granted(self.hosts, host, address, port)

    def _address_refused(self, host: str, port: int) -> Failure:
        what = f"may not connect to {_place(host, port)}, which is a local or private address"
        return self.refusal("address_refused", what, self.to_grant(f"--host {_place(host, port)}"))

    def connect(self, host: str, port: int, timeout: float | None = None) -> socket.socket:
        """A connection to the first of `addresses` that takes one."""
        import socket

        *others, last = self.addresses(host, port)
        for address in others:
            try:
                return socket.create_connection((address, port), timeout)
            except OSError:
                continue
        return socket.create_connection((last, port), timeout)

    def refusal(self, code: str, what: str, fix: str) -> Failure:
        return Failure(code, f"The account of {self.project} {what}.", fix=fix, sent=False, retry="never")

    def to_grant(self, option: str) -> str:
        return f"An admin can allow it, by adding {option} to the account of {self.project}."


def is_dotenv(name: str) -> bool:
    """Whether a file of this name holds secrets, as `.env` and `.env.local` do."""
    is_sample = name.endswith((".example", ".sample", ".template", ".dist"))
    return name == ".env" or (name.startswith(".env.") and not is_sample)


def path_of(descriptor: int) -> Path:
    """Where an open file really is."""
    return Path(os.readlink(f"/proc/self/fd/{descriptor}"))


def _without_waiting(path: str, flags: int) -> int:
    """Opening a pipe would wait for a writer."""
    return os.open(path, flags | os.O_NONBLOCK)


def _place(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _use(words: str, folders: tuple[Path, ...]) -> str:
    return f"{words} {' or '.join(map(str, folders))}, or use an artifact." if folders else "Use an artifact."


def _is_this_machine(address: str) -> bool:
    """A public address may be the machine's own. Only those can be bound to, which sends nothing."""
    import socket

    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True
