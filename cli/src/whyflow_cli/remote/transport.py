"""Making a call over HTTP, and making it again under the same key until an answer comes."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping

import httpx2

from whyflow import Json, Refused
from whyflow.access import wire
from whyflow_cli.remote.addresses import is_this_machine

PATIENCE_SECONDS = 60.0
# A proxy's word for a server that is restarting, or the server's for a database that is.
_PASSING = (502, 503, 504)
# Publishing runs tests before it answers. After this, the call is made again, and is told to wait.
_TIMEOUT = httpx2.Timeout(120, connect=10)


class _NoAnswer(Exception):
    """`sent` is false if the request can't have arrived."""

    def __init__(self, cause: str, *, sent: bool = True) -> None:
        super().__init__(cause)
        self.sent = sent


class Transport:
    """The connection to one server. Threads may share it. Once `stopping`, no call is made again."""

    def __init__(self, address: str, token: str, stopping: Callable[[], bool], *, legible: bool) -> None:
        self._address = address
        self._stopping = stopping
        self._reached = False
        # A proxy would see a token that isn't under TLS, and a redirect could lead it anywhere.
        self._http = httpx2.Client(
            base_url=f"{address}/api/cli/",
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/octet-stream"},
            params={"legible": ""} if legible else None,
            timeout=_TIMEOUT,
            follow_redirects=False,
            trust_env=not is_this_machine(address),
            # Plain HTTP has nothing to verify, and loading the certificates takes a while.
            verify=address.startswith("https:") and httpx2.create_ssl_context(),
        )

    def close(self) -> None:
        self._http.close()

    def call(
        self, name: str, arguments: Mapping[str, Json], files: Callable[[], Iterable[bytes]] | None = None
    ) -> Json:
        """The answer, or the server's refusal. `files` gives the bytes that follow, afresh for each try."""
        key, line = os.urandom(16).hex(), wire.encode(arguments).encode() + b"\n"
        deadline, pause, sent = None, 0.1, False
        while True:
            try:
                with self._answer(name, key, self._joined(line, files()) if files else line) as response:
                    return self._read(response)
            except Refused as refused:
                if refused.code != "in_progress":
                    raise
                deadline, sent, cause = None, True, "it is still at work"
            except _NoAnswer as fault:
                sent, cause = sent or fault.sent, str(fault)
            deadline = deadline or time.monotonic() + PATIENCE_SECONDS
            # The display's daemon thread asks again by itself, and must not hold up the command's end.
            patient = (sent or self._reached) and not threading.current_thread().daemon
            if not patient or self._stopping() or time.monotonic() > deadline:
                raise self._lost(cause, sent)
            time.sleep(pause)
            pause = min(2.0, pause * 2)

    def download(self, name: str, arguments: Mapping[str, Json]) -> Iterator[bytes]:
        try:
            with self._answer(name, os.urandom(16).hex(), wire.encode(arguments).encode()) as response:
                if not response.is_success:
                    self._read(response)
                yield from response.iter_bytes()
        except _NoAnswer as fault:
            raise self._lost(str(fault), sent=False) from None

    def _joined(self, line: bytes, files: Iterable[bytes]) -> Iterator[bytes]:
        yield line
        for piece in files:
            if self._stopping():
                # The server does nothing with a request that is cut short.
                raise KeyboardInterrupt
            yield piece

    @contextlib.contextmanager
    def _answer(self, name: str, key: str, body: bytes | Iterator[bytes]) -> Iterator[httpx2.Response]:
        try:
            with self._http.stream("POST", name, content=body, headers={"Idempotency-Key": key}) as response:
                yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise _NoAnswer(str(error) or "it took too long", sent=False) from None
        except httpx2.RequestError as error:
            raise _NoAnswer(str(error) or "the connection was lost") from None

    def _read(self, response: httpx2.Response) -> Json:
        try:
            answer = wire.decode(response.read().decode())
        except ValueError:
            answer = None
        answer = answer if isinstance(answer, dict) else {}
        error = answer["error"] if isinstance(answer.get("error"), dict) else {}
        if response.status_code in _PASSING:
            raise _NoAnswer(str(error.get("message", f"it said {response.status_code}")))
        self._reached = True
        with contextlib.suppress(KeyError, TypeError):
            if response.is_success:
                return wire.run_from_json(answer["run"]) if "run" in answer else answer["result"]
            raise wire.refusal_from_json(answer["refusal"])
        if error.get("code") == "unauthorized":
            message = f"{self._address} doesn't know the token in WHYFLOW_TOKEN, or it has been revoked."
            raise Refused(message, code="unauthorized")
        if error.keys() >= {"code", "message", "hint"} and response.status_code != 404:
            raise Refused(str(error["message"]), str(error["hint"]), code=str(error["code"]))
        raise self._strange(response)

    def _strange(self, response: httpx2.Response) -> Refused:
        told = f"{self._address} answered {response.status_code}"
        if response.is_server_error:
            hint = "Its log says why. If this command changes anything, look at how things stand first."
            return Refused(f"{told}: the server failed.", hint, code="server_error")
        if response.status_code == 413:
            hint = "Raise the limit on a request's size in the proxy in front of the server."
            return Refused(f"{told}: the request is too large.", hint, code="too_large")
        if response.status_code in range(300, 400):
            hint = "A token follows no redirect. Give the server's own address."
            return Refused(f"{told}, a redirect.", hint, code="bad_server")
        hint = "Check the address, and that the server has the same release of whyflow."
        return Refused(f"{told}, and not as whyflow does.", hint, code="bad_server")

    def _lost(self, cause: str, sent: bool) -> Refused:
        cause = cause.rstrip(".")
        # After an earlier answer, the command may have acted even if this call never left.
        if not (sent or self._reached):
            hint = "Check the address, and that `whyflow serve` is running there."
            return Refused(f"{self._address} can't be reached: {cause}.", hint, code="server_unreachable")
        hint = "If this command changes anything, that may have been done. Look before you give it again."
        return Refused(f"No answer came from {self._address}: {cause}.", hint, code="answer_lost")
