"""What an exception and its causes say about requests and programs whose outcome nobody knows.

Libraries are known by the names of their classes, since none of them need be installed.
"""

from __future__ import annotations

import re
import signal
import traceback
from collections.abc import Iterator
from typing import Any

# Nothing was sent, though these and the errors that they wrap are often timeouts or broken connections.
_NEVER_LEFT = {
    "ConnectError", "ConnectTimeout", "PoolTimeout",  # httpx and requests
    "ConnectTimeoutError", "NewConnectionError", "EndpointConnectionError",  # urllib3 and botocore
    "ClientConnectorError", "ConnectionTimeoutError",  # aiohttp
}  # fmt: skip
_NO_ANSWER = {
    "TimeoutError", "timeout", "ConnectionResetError", "ConnectionAbortedError", "BrokenPipeError",
    "BadStatusLine", "IncompleteRead", "IncompleteReadError", "SSLEOFError", "SMTPServerDisconnected",
    "TimeoutException", "ReadError", "WriteError", "RemoteProtocolError",  # httpx
    "Timeout", "ChunkedEncodingError", "ProtocolError",  # requests and urllib3
    "ServerDisconnectedError", "ClientPayloadError",  # aiohttp
}  # fmt: skip
# Drivers have one class for a connection that failed and one that broke, perhaps during a commit.
_BROKE = r"server closed the connection|consuming input failed|SSL SYSCALL|connection is lost|during query"
_NEVER_OPENED = r"connection failed|connection to server"
_STATUS_FIELDS = ("status", "status_code", "http_status")
_MOST = 100


def outcomes_in(error: BaseException) -> dict[str, Any]:
    """The engine judges the `statuses` of HTTP answers, and the `exits` of programs."""
    causes = list(_causes(error))
    exits = [_exit(each) for each in causes if "CalledProcessError" in _kinds(each)]
    ended = any(_kinds(each) & {"BrokenProcessPool", "TimeoutExpired"} for each in causes)
    return {
        "killed": ended or any(_is_from_a_signal(each["code"]) for each in exits),
        "unanswered": any(_kinds(each) & _NO_ANSWER or _lost_its_database(each) for each in causes),
        "statuses": [status for each in causes for status in _statuses(each)],
        "exits": exits,
    }


def _causes(error: BaseException) -> Iterator[BaseException]:
    """Even one that `from None` hides, since that changes nothing about what was sent."""
    seen: set[int] = set()
    left = [(error, False)]
    while left and len(seen) < _MOST:
        each, is_excused = left.pop()
        if id(each) in seen:
            continue
        seen.add(id(each))
        never_left = bool(_kinds(each) & _NEVER_LEFT)
        if not (never_left or is_excused):
            yield each
        inner = [each.__cause__ or each.__context__, *each.args]
        inner += _field(each, "exceptions") if "BaseExceptionGroup" in _kinds(each) else []
        left += [(cause, never_left) for cause in inner if isinstance(cause, BaseException)]


def _kinds(error: BaseException) -> set[str]:
    return {each.__name__ for each in type(error).__mro__}


def _field(holder: object, name: str) -> Any:
    try:
        return getattr(holder, name)
    except Exception:
        return None


def _lost_its_database(error: BaseException) -> bool:
    words = ascii(error.args) if "OperationalError" in _kinds(error) else ""
    return bool(re.search(_BROKE, words)) and not re.search(_NEVER_OPENED, words)


def _statuses(error: BaseException) -> set[int]:
    """Also of the responses that the failing code had in hand, as when it took an error page for JSON."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    held = [each for frame in frames for each in list(frame.f_locals.values()) if _is_response(each)]
    response = _field(error, "response")
    found = [_field(each, name) for each in (error, response, *held) for name in _STATUS_FIELDS]
    if isinstance(response, dict):  # botocore
        found.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    return {int(each) for each in found if isinstance(each, int)}


def _is_response(value: object) -> bool:
    return type(value).__name__ in ("Response", "HTTPResponse", "ClientResponse")


def _exit(error: BaseException) -> dict[str, Any]:
    said = _field(error, "stderr") or _field(error, "output") or ""
    text = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
    code = _field(error, "returncode")
    return {
        "code": code if isinstance(code, int) else 1,
        "command": ascii(_field(error, "cmd")),
        "stderr": text[-2000:].encode(errors="replace").decode(),
    }


def _is_from_a_signal(code: int) -> bool:
    """A process that a signal ended never said how far it got. `timeout` reports that with 124."""
    number = -code if code < 0 else code - 128
    return code == 124 or (0 < number < signal.NSIG and number != signal.SIGPIPE)
