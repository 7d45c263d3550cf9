"""One request on the network, under a total deadline, a stop and a size cap.

The library's timeouts count each read alone, and nothing interrupts a name lookup. So a request runs on
a thread of its own, and the caller waits for it, the deadline or a stop, whichever comes first.
"""

from __future__ import annotations

import contextlib
import re
import socket
import ssl
import threading
import time
import urllib.request
from collections.abc import Iterator
from typing import Any, Literal

import attrs
import httpx2

from whyflow import Account, Context, Failure
from whyflow_http_toolkit.addresses import Unsendable, origin
from whyflow_http_toolkit.messages import OCTETS, Answer, Request, essence
from whyflow_http_toolkit.tls import Tls

Kind = Literal["timeout", "stopped", "network", "certificate", "unwelcome", "too_large", "undecodable"]

_MOST_IDLE = 16
# The alerts with which a server ends a handshake over the client's certificate.
_UNWELCOME = re.compile(r"ALERT_(\w*CERTIFICATE\w*|UNKNOWN_CA|ACCESS_DENIED|DECRYPT_ERROR)$")
_DEFAULT_HEADERS = {"accept": "*/*", "accept-encoding": "gzip, deflate", "user-agent": "whyflow"}


class Broken(Exception):
    """No whole answer came. `left`: some of the request may have left. `head`: the answer up to its body."""

    def __init__(self, kind: Kind, reason: str = "", left: bool = False, head: Answer | None = None) -> None:
        super().__init__(reason)
        self.kind: Kind = kind
        self.reason = reason
        self.left = left
        self.head = head


class Deadline:
    """The time that one call has for all its requests. `stop` ends it early, from any thread."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds
        self._stopped = False
        self._wake = threading.Event()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def remaining(self) -> float:
        """Raises Broken once there is none. Time comes first: the engine's own timeout is a stop too."""
        seconds = self._end - time.monotonic()
        if seconds <= 0 or self._stopped:
            raise Broken("timeout" if seconds <= 0 else "stopped")
        return min(seconds, 1e6)

    def wait_for(self, done: threading.Event) -> None:
        while not done.is_set():
            self._wake.wait(self.remaining())
            self._wake.clear()

    def wake(self) -> None:
        self._wake.set()


class _Lane:
    """A transport that serves one request at a time, so that its socket is known and can be cut."""

    def __init__(self, url: httpx2.URL, context: ssl.SSLContext, account: Account | None) -> None:
        self.account = account
        self.route = origin(str(url)), context
        self.socket: socket.socket | None = None
        try:
            # A proxy would choose the address itself.
            self.transport = httpx2.HTTPTransport(verify=context, proxy=None if account else _proxy_for(url))
        except (ValueError, ImportError, httpx2.InvalidURL):
            message = "The proxy that the environment names can't be used."
            raise Unsendable(
                message, "Give HTTP_PROXY, HTTPS_PROXY or ALL_PROXY an http:// address."
            ) from None

    def send(self, request: httpx2.Request) -> httpx2.Response:
        """Under an account, to the very address that was checked."""
        if self.account is None:
            return self.transport.handle_request(request)
        url, host = request.url, request.url.raw_host.decode()
        *others, last = self.account.addresses(host, url.port or (443 if url.scheme == "https" else 80))
        request.extensions["sni_hostname"] = host
        for address in others:
            request.url = url.copy_with(host=address)
            with contextlib.suppress(httpx2.ConnectError):
                return self.transport.handle_request(request)
        request.url = url.copy_with(host=last)
        return self.transport.handle_request(request)

    def cut(self) -> None:
        if self.socket is not None:
            with contextlib.suppress(OSError):
                # The TLS socket's own shutdown would let a write under way go on unencrypted.
                socket.socket.shutdown(self.socket, socket.SHUT_RDWR)


class _Exchange:
    """A request under way. Once it is abandoned, `left` is final: nothing leaves afterwards.

    unread: a response whose body is to be saved, which the caller reads.
    """

    def __init__(self, lane: _Lane, request: Request, url: httpx2.URL, max_size: int) -> None:
        self.lane = lane
        self.request = request
        self.url = url
        self.max_size = max_size
        self.done = threading.Event()
        self.left = False
        self.head: Answer | None = None
        self.unread: httpx2.Response | None = None
        self.result: Answer | Exception = Broken("stopped")
        self._abandoned = False
        self._lock = threading.Lock()

    def run(self, seconds: float, deadline: Deadline) -> None:
        try:
            self.result = self._perform(seconds)
        except Exception as error:
            self.result = error
        with self._lock:
            self.done.set()
        if self._abandoned:
            self.lane.transport.close()
        deadline.wake()

    def abandon(self) -> bool:
        """False if it ended first."""
        with self._lock:
            self._abandoned = not self.done.is_set()
            if self._abandoned:
                self.lane.cut()
            return self._abandoned

    def _perform(self, seconds: float) -> Answer:
        body, headers = self.request.body, dict(_DEFAULT_HEADERS)
        if body is not None:
            headers |= {"content-type": body.media_type, "content-length": str(body.size)}
        headers |= self.request.headers
        request = httpx2.Request(
            self.request.method,
            self.url,
            headers=[
                (name.title().encode(), text.encode(errors="replace")) for name, text in headers.items()
            ],
            content=body.chunks() if body else None,
            extensions={"timeout": httpx2.Timeout(seconds).as_dict(), "trace": self._trace},
        )
        response = self.lane.send(request)
        self.head = Answer(response.status_code, dict(response.headers.items()))
        if self.request.reading.save is not None and response.is_success:
            self.unread = response
            return self.head
        with contextlib.closing(response):
            return attrs.evolve(self.head, content=self._read(response))

    def _read(self, response: httpx2.Response) -> bytes:
        content = bytearray()
        # The chunks are decompressed, and the library bounds the size of each.
        for chunk in response.iter_bytes():
            content += chunk
            if len(content) > self.max_size:
                raise Broken("too_large")
        return bytes(content)

    def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self.lane.socket = info["return_value"].get_extra_info("socket")
        elif event.endswith("send_request_headers.started"):
            with self._lock:
                if self._abandoned:
                    raise Broken("stopped")
                # Asking a proxy for a tunnel sends nothing of the request itself.
                self.left = self.left or info["request"].method != b"CONNECT"


class Wire:
    """Sends requests, and keeps connections open between them. It holds no cookies. Threads may share it."""

    def __init__(self, tls: Tls, account: Account | None = None) -> None:
        self._account = account
        self._tls = tls
        self._idle: list[_Lane] = []
        self._lock = threading.Lock()

    def send(self, request: Request, deadline: Deadline, ctx: Context, *, fresh: bool) -> Answer:
        """Raises Unsendable, Broken, or the Failure of an artifact.

        fresh: use a new connection. A server may close an idle one just as a request sets out, which
        looks the same as a request that arrived and got no answer.
        """
        url, seconds = parse(request.address), deadline.remaining()
        context = self._tls.context(anonymous=request.anonymous)
        lane = (None if fresh else self._take(url, context)) or _Lane(url, context, self._account)
        exchange = _Exchange(lane, request, url, ctx.max_size)
        limits = seconds, deadline
        threading.Thread(target=exchange.run, args=limits, name="whyflow-http", daemon=True).start()
        try:
            deadline.wait_for(exchange.done)
        except Broken as ended:
            if exchange.abandon():
                raise Broken(ended.kind, "", exchange.left, exchange.head) from None
        if exchange.unread is not None and exchange.head is not None:
            with (
                contextlib.closing(lane.transport),
                contextlib.closing(exchange.unread),
                _cut_in_time(lane, deadline),
            ):
                return _save(request.reading.save or "", exchange.head, exchange.unread, deadline, ctx)
        if isinstance(exchange.result, Answer):
            self._keep(lane)
            return exchange.result
        lane.transport.close()
        if isinstance(exchange.result, Failure):
            # It was refused, or its body was cut short of the stated length, which makes it no request.
            exchange.result.sent = False
            raise exchange.result
        kind, reason = _diagnose(exchange.result)
        # In TLS 1.3 a request sets out before the server has judged our certificate, and is then not read.
        raise Broken(kind, reason, exchange.left and kind != "unwelcome", exchange.head)

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for lane in idle:
            lane.transport.close()

    def _take(self, url: httpx2.URL, context: ssl.SSLContext) -> _Lane | None:
        wanted = origin(str(url)), context
        with self._lock:
            lane = next((lane for lane in reversed(self._idle) if lane.route == wanted), None)
            if lane is not None:
                self._idle.remove(lane)
            return lane

    def _keep(self, lane: _Lane) -> None:
        with self._lock:
            self._idle.append(lane)
            oldest = self._idle.pop(0) if len(self._idle) > _MOST_IDLE else None
        if oldest is not None:
            oldest.transport.close()


@contextlib.contextmanager
def _cut_in_time(lane: _Lane, deadline: Deadline) -> Iterator[None]:
    """Cut the connection at the deadline or a stop, for a caller that reads from it itself."""
    done = threading.Event()

    def watch() -> None:
        try:
            deadline.wait_for(done)
        except Broken:
            lane.cut()

    watcher = threading.Thread(target=watch, name="whyflow-http", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        deadline.wake()
        watcher.join()


def _save(name: str, head: Answer, response: httpx2.Response, deadline: Deadline, ctx: Context) -> Answer:
    """On the attempt's own thread, so that half a file is gone by the time that the attempt ends."""

    def chunks() -> Iterator[bytes]:
        try:
            try:
                yield from response.iter_bytes()
            except httpx2.HTTPError:
                deadline.remaining()
                raise
            # A cut looks like a hang-up, or even like the end of a body with no stated length.
            deadline.remaining()
        except (Broken, httpx2.HTTPError) as error:
            raise Broken(*_diagnose(error), True, head) from None

    length = head.headers.get("content-length", "")
    size = int(length) if length.isdecimal() and "content-encoding" not in head.headers else 0
    media_type = None if essence(head.media_type) in ("", OCTETS) else head.media_type
    return attrs.evolve(head, saved=ctx.keep_artifact(name, chunks(), media_type, size=size))


def parse(address: str) -> httpx2.URL:
    """An address as the network will see it. Raises Unsendable."""
    try:
        url = httpx2.URL(address.strip())
    except (httpx2.InvalidURL, ValueError):
        # The library's message quotes a part of the address, which may be a part of a secret.
        url = None
    if url is None or origin(str(url)) is None or b"%" in url.raw_host:
        fix = "Write it like https://example.com/path. Only a template that opens url may hold : or /."
        raise Unsendable(f"{address} is not a valid http or https address.", fix)
    return url


def _proxy_for(url: httpx2.URL) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _diagnose(error: Exception) -> tuple[Kind, str]:
    if isinstance(error, Broken):
        return error.kind, error.reason
    if isinstance(error, httpx2.TimeoutException):
        return "timeout", ""
    if isinstance(error, httpx2.DecodingError):
        return "undecodable", str(error).rstrip(".")
    if isinstance(error, httpx2.RemoteProtocolError):
        # The library's message may quote a cut-off line of the answer, which can't be redacted.
        hung_up = "disconnected" in str(error) or "closed connection" in str(error)
        return "network", "the server closed the connection" if hung_up else "the answer was not HTTP"
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return "certificate", cause.verify_message.rstrip(".")
    if isinstance(cause, ssl.SSLError) and (alert := _UNWELCOME.search(cause.reason or "")):
        return "unwelcome", alert[1].lower().replace("_", " ")
    if isinstance(cause, ssl.SSLError):
        return "network", f"TLS failed ({cause.reason or 'the server closed the connection'})"
    if isinstance(cause, socket.gaierror):
        return "network", "its host name was not found"
    return "network", (cause and cause.strerror and cause.strerror.lower()) or str(error).rstrip(".")
