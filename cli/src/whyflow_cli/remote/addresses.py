"""A server's address, and the rules for where a token may go. Nothing here touches a file or the network."""

from __future__ import annotations

import hashlib
import ipaddress
import re
from collections.abc import Collection

import attrs

from whyflow import Refused

_PORTS = {"http": 80, "https": 443}
_OR_HERE = "To use this machine instead, add --server local."
# Narrower than a URL, so that no two parsers can find different hosts in it.
_ADDRESS = re.compile(
    r"(?P<scheme>https?)://(?P<host>[a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?/?", re.ASCII
)


@attrs.frozen
class Server:
    """Where a command is sent. `in_file` says that only a project's file names it."""

    address: str
    in_file: bool = False


def parse_address(text: str, source: str) -> str:
    """One spelling for each server. A refusal doesn't repeat the text, which may hold a password."""
    found = _ADDRESS.fullmatch(text.strip().lower())
    if found is None or not 0 < int(found["port"] or 1) <= 65535 or not _is_host(found["host"]):
        raise Refused(
            f"{source} is not a server's address.",
            "Write https://HOST or https://HOST:PORT, with no path and no password.",
            code="bad_server",
        )
    scheme, host = found["scheme"], found["host"]
    port = int(found["port"] or _PORTS[scheme])
    return f"{scheme}://{host}" + ("" if port == _PORTS[scheme] else f":{port}")


def _is_host(host: str) -> bool:
    """What looks like an IP address must be one in its usual spelling."""
    if not re.fullmatch(r"\[.*|[0-9.]+", host):
        return all(0 < len(label) < 64 for label in host.removesuffix(".").split("."))
    try:
        return ipaddress.ip_address(host.strip("[]")).version == (6 if "[" in host else 4)
    except ValueError:
        return False


def choose_server(option: str | None, variable: str | None, of_target: str | None) -> Server:
    """From `--server`, `WHYFLOW_SERVER` and a target's `server`, of which one must be given."""
    if option:
        return Server(parse_address(option, "--server"))
    in_file = of_target and parse_address(of_target, "The target's server")
    if not variable:
        assert in_file
        return Server(in_file, in_file=True)
    address = parse_address(variable, "WHYFLOW_SERVER")
    if in_file and in_file != address:
        raise Refused(
            f"WHYFLOW_SERVER is {address}, but the target's server is {in_file}.",
            "Nothing was sent. Say which one you mean with --server.",
            code="bad_server",
        )
    return Server(address)


def is_this_machine(address: str) -> bool:
    found = _ADDRESS.fullmatch(address)
    assert found is not None
    try:
        return ipaddress.ip_address(found["host"].strip("[]")).is_loopback
    except ValueError:
        return found["host"] == "localhost"


def tie(token: str, address: str) -> str:
    """What records that a token may go to a server, without giving the token away."""
    return hashlib.sha256(f"{address}\n{token}".encode()).hexdigest()


def checked_token(given: str | None, server: Server, ties: Collection[str]) -> str:
    """The token, if it may be sent to that server."""
    token, address = (given or "").strip(), server.address
    if address.startswith("http:") and not is_this_machine(address):
        raise Refused(
            f"A token is never sent over plain HTTP to another machine, and {address} is one.",
            "Put a proxy with TLS in front of the server and use https://, or reach it through a tunnel.",
            code="insecure_server",
        )
    if not re.fullmatch(r"[!-~]+", token):
        raise Refused(
            "WHYFLOW_TOKEN is not a token." if token else f"{address} needs a token, in WHYFLOW_TOKEN.",
            f"`whyflow token create NAME --role ROLE` makes one, on the server's machine. {_OR_HERE}",
            code="unauthorized",
        )
    if server.in_file and tie(token, address) not in ties:
        raise Refused(
            f"Only the project's file names {address}, so your token was not sent there.",
            f"If it is for that server, run `whyflow trust {address}`, or set WHYFLOW_SERVER. {_OR_HERE}",
            code="untrusted_server",
        )
    return token
