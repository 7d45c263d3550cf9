"""Keeping Apprise to an account.

Its services connect and read files in many ways, and none takes a transport. Python's audit events show
each of those as it happens, with the very address that is used.
"""

from __future__ import annotations

import contextlib
import functools
import ipaddress
import mimetypes
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import apprise

import whyflow

# They speak to this machine, or through compiled code, which raises no events.
_LOCAL_SERVICES = ("blink1", "dbus", "glib", "gnome", "macosx", "syslog", "windows")
_WAYS_OUT = frozenset({"subprocess.Popen", "os.system", "os.posix_spawn", "_thread.start_new_thread"})
_WAYS_OUT |= {"_thread.start_joinable_thread"}
_CODE = [str(Path(apprise.__file__).parents[1]), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))]


class Watch:
    """What one delivery may touch. `refusal` is the last thing that it was kept from."""

    def __init__(self, account: whyflow.Account) -> None:
        self.account = account
        self.readable = [Path(each).resolve() for each in _CODE]
        self.refusal: whyflow.Failure | None = None
        self._host = ""

    def check_service(self, name: str) -> None:
        if name in _LOCAL_SERVICES:
            raise self._cant_bound()

    def see(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Apprise expects an `OSError`, and words that as a failure to connect or to read."""
        try:
            if event == "socket.getaddrinfo":
                self._host = str(arguments[0])
            elif event in ("socket.connect", "socket.sendto", "socket.sendmsg") and arguments[1]:
                self._check_address(arguments[1])
            elif event in _WAYS_OUT:
                raise self._cant_bound()
        except whyflow.Failure as refusal:
            self.refusal = refusal
            raise PermissionError(refusal.message) from None
        if event == "open" and not isinstance(arguments[0], int):
            self._check_file(Path(os.path.realpath(os.fsdecode(arguments[0]))))

    def _check_address(self, address: Any) -> None:
        try:
            ipaddress.ip_address(address[0])
        except ValueError:
            raise self._cant_bound() from None
        self.account.check_address(self._host or address[0], address[0], address[1])

    def _check_file(self, path: Path) -> None:
        """A refusal here need not end the delivery: requests looks for a .netrc, and does without."""
        if not any(map(path.is_relative_to, self.readable)):
            try:
                self.account.path(path)
            except whyflow.Failure as refusal:
                raise PermissionError(refusal.message) from None

    def _cant_bound(self) -> whyflow.Failure:
        fix = "Use mail or a service that speaks HTTP, or have an admin share the connection."
        return self.account.refusal("connection_refused", "can't bound this kind of notifier", fix)


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextlib.contextmanager
def watching(account: whyflow.Account | None) -> Iterator[Watch | None]:
    if account is not None:
        _begin()
    token = _watch.set(watch := Watch(account) if account else None)
    try:
        yield watch
    finally:
        _watch.reset(token)


@functools.cache
def _begin() -> None:
    """A hook can't be removed, so only a process that needs it gets it."""
    mimetypes.init()
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if (watch := _watch.get()) is not None:
        watch.see(event, arguments)
