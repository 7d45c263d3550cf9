"""Connections that are open, shared by every attempt that has the same config for one."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Hashable

import attrs

from whyflow.contracts.connectors import Connection, Tool

_MOST_UNUSED = 32
log = logging.getLogger("whyflow")


class Opened:
    """One connection and its tools. Only the attempts that need it wait while it opens or lists them."""

    def __init__(self) -> None:
        self.users = 0
        self._connection: Connection | None = None
        self._tools: dict[str, Tool] | None = None
        self._opening = threading.Lock()
        self._lock = threading.Lock()

    def open(self, open: Callable[[], Connection]) -> None:
        with self._opening:
            if self._connection is None:
                self._connection = open()

    @property
    def connection(self) -> Connection:
        assert self._connection is not None
        return self._connection

    def close(self) -> None:
        try:
            if self._connection is not None:
                self._connection.close()
        except Exception as error:
            log.warning("Closing the connection %s raised %s.", self.connection.name, type(error).__name__)

    def tools(self) -> dict[str, Tool]:
        connection = self.connection
        with self._lock:
            if self._tools is None:
                self._tools = {
                    tool.name: attrs.evolve(
                        tool,
                        connection=connection.name,
                        destination=connection.destination,
                        code_arguments=connection.code_arguments,
                    )
                    for tool in connection.tools()
                }
            return self._tools


class OpenConnections:
    """An engine's connections: those in use, and the most recently used of the rest."""

    def __init__(self) -> None:
        self._open: dict[Hashable, Opened] = {}
        self._lock = threading.Lock()

    def acquire(self, identity: Hashable, open: Callable[[], Connection]) -> Opened:
        with self._lock:
            opened = self._open.pop(identity, None) or Opened()
            self._open[identity] = opened
            opened.users += 1
            unused = [key for key, each in self._open.items() if not each.users]
            stale = [self._open.pop(key) for key in unused[:-_MOST_UNUSED]]
        try:
            for each in stale:
                each.close()
            opened.open(open)
        except BaseException:
            self.release(opened)
            raise
        return opened

    def release(self, opened: Opened) -> None:
        with self._lock:
            opened.users -= 1

    def close(self) -> None:
        with self._lock:
            everything, self._open = list(self._open.values()), {}
        for opened in everything:
            opened.close()
