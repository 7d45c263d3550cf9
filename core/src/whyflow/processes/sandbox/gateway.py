"""The one way out of a sandbox under an account: an HTTP proxy that applies the account's address rule.

The sandbox has a network of its own, with nothing in it. Its first process listens there, hands the socket
to the engine, and becomes the program.
"""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from whyflow.contracts.accounts import Account
from whyflow.failures import Failure
from whyflow.processes.sandbox.view import SandboxView

_PORT = 3128
_MOST_CONNECTIONS = 128
_LONGEST_HEAD = 64 * 1024
_CONNECT_SECONDS = 30.0
_OF_THIS_HOP = (b"connection:", b"proxy-connection:", b"proxy-authorization:", b"keep-alive:")

# Python ignores two signals, which the program must not inherit.
_LEAD_IN = f"""\
import os, signal, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as engine, socket.create_server(("127.0.0.1", {_PORT})) as ear:
    socket.send_fds(engine, [b"."], [ear.fileno()])
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execvp(sys.argv[2], sys.argv[2:])
"""


class Gateway:
    """The proxy of one sandbox. `refusal` is the last request that it turned down."""

    def __init__(self, account: Account) -> None:
        self._account = account
        self._near, self._far = socket.socketpair()
        self._sockets: set[socket.socket] = set()
        self._room = threading.Semaphore(_MOST_CONNECTIONS)
        self._lock = threading.Lock()
        self._is_closed = False
        self.descriptor = self._far.fileno()
        self.refusal: Failure | None = None
        names = (b"http_proxy", b"https_proxy", b"HTTP_PROXY", b"HTTPS_PROXY")
        self.variables = dict.fromkeys(names, b"http://127.0.0.1:%d" % _PORT) | {b"NODE_USE_ENV_PROXY": b"1"}

    def lead_in(self, command: Sequence[str | bytes], view: SandboxView) -> list[str | bytes]:
        view.add_own(Path(sys.base_prefix), "read")
        return [os.path.realpath(sys.executable), "-I", "-S", "-c", _LEAD_IN, str(self.descriptor), *command]

    def open(self, timeout: float) -> None:
        """Raises `OSError` if the sandbox hands nothing over."""
        self._far.close()
        self._near.settimeout(timeout)
        _, descriptors, _, _ = socket.recv_fds(self._near, 1, 1)
        if not descriptors:
            raise ConnectionError
        listener = socket.socket(fileno=descriptors[0])
        listener.set_inheritable(False)
        self._track(listener)
        threading.Thread(target=self._accept, args=[listener], name="whyflow-gateway", daemon=True).start()

    def close(self) -> None:
        self._near.close()
        self._far.close()
        with self._lock:
            self._is_closed = True
            for each in self._sockets:
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    def _track(self, each: socket.socket) -> None:
        with self._lock:
            if self._is_closed:
                each.close()
                raise ConnectionAbortedError
            self._sockets.add(each)

    def _drop(self, each: socket.socket) -> None:
        with self._lock:
            self._sockets.discard(each)
            each.close()

    def _accept(self, listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while self._room.acquire():
                self._track(client := listener.accept()[0])
                threading.Thread(target=self._serve, args=[client], name="whyflow-proxy", daemon=True).start()
        self._drop(listener)

    def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError):
            try:
                self._forward(client)
            except Failure as refusal:
                self.refusal = refusal
                _answer(client, "403 Forbidden", refusal.message)
            except ValueError:
                _answer(client, "400 Bad Request", "This is a proxy for HTTP and HTTPS.")
        self._drop(client)
        self._room.release()

    def _forward(self, client: socket.socket) -> None:
        head, rest = _read_head(client)
        first, *headers = head.split(b"\r\n")
        method, target, version = first.decode("ascii").split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if not url.hostname or not (method == "CONNECT" or target.startswith("http://")):
            raise ValueError
        try:
            server = self._account.connect(url.hostname, url.port or 80, _CONNECT_SECONDS)
        except OSError as error:
            return _answer(client, "502 Bad Gateway", f"{url.hostname} can't be reached: {error}")
        self._track(server)
        try:
            server.settimeout(None)
            if method == "CONNECT":
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                # One request for each connection, since the next may be for another host.
                line = f"{method} {url.path or '/'}{'?' * bool(url.query)}{url.query} {version}".encode()
                kept = [each for each in headers if not each.lower().startswith(_OF_THIS_HOP)]
                rest = b"\r\n".join([line, *kept, b"Connection: close", b"", rest])
            server.sendall(rest)
            sending = threading.Thread(target=_copy, args=[client, server], name="whyflow-proxy", daemon=True)
            sending.start()
            _copy(server, client)
            sending.join()
        finally:
            self._drop(server)


def _read_head(client: socket.socket) -> tuple[bytes, bytes]:
    data = b""
    while b"\r\n\r\n" not in data:
        if len(data) > _LONGEST_HEAD or not (more := client.recv(_LONGEST_HEAD)):
            raise ValueError
        data += more
    head, _, rest = data.partition(b"\r\n\r\n")
    return head, rest


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(64 * 1024):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _answer(client: socket.socket, status: str, text: str) -> None:
    body = f"{text}\n".encode()
    client.sendall(
        f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body
    )
