"""The addresses and headers of servers, as connections give them."""

from __future__ import annotations

from collections.abc import Iterable
from urllib.parse import urlsplit

import whyflow

_EXAMPLE = "Write it like http://localhost:8080/v1."


def origin(address: str) -> str | None:
    """Scheme, host and port, or None if this is no HTTP address."""
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if usable and address.isprintable() else None


def check_address(written: whyflow.Json, key: str, checker: whyflow.Checker) -> None:
    address = written.get(key)
    if isinstance(address, str) and "${{" not in address and not origin(address):
        checker.problem("config_invalid", f"{key} is not an http or https address.", _EXAMPLE, (key,))


def require_sendable(connection: str, address: str, header_texts: Iterable[str]) -> None:
    """Checked on use, since a test run opens a connection with stand-ins for its secrets."""
    if not origin(address):
        message, fix = f"The address of the connection {connection} is not http or https.", _EXAMPLE
    elif not all(text.isascii() and text.isprintable() for text in header_texts):
        message = f"A key or header of the connection {connection} has a character that HTTP can't carry."
        fix = "Look for a line break or a typographic character that came with it when it was pasted."
    else:
        return
    raise whyflow.Failure("config_invalid", message, fix=fix, sent=False, retry="never")
