"""The rule for the addresses that an account's runs may connect to. It looks nothing up."""

from __future__ import annotations

import fnmatch
import ipaddress
import re
from collections.abc import Iterable
from typing import TypeAlias

from whyflow import structs

Address: TypeAlias = ipaddress.IPv4Address | ipaddress.IPv6Address

_PATTERN = re.compile(r"(?:\[(?P<inner>[^\]]+)\]|(?P<plain>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"(\*\.)?([a-z0-9_-]+\.)*[a-z_][a-z0-9_-]*")
_UNICAST = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# Python counts some of these as global: the IETF's own block, and the address of Azure's host agent.
_SPECIAL = (ipaddress.ip_network("192.0.0.0/24"), ipaddress.ip_network("168.63.129.16/32"))


@structs.frozen
class HostPattern:
    """A grant: a name, `*.DOMAIN`, an address, a network or `*`, for one port or for all."""

    host: str | ipaddress.IPv4Network | ipaddress.IPv6Network
    port: int | None

    def covers(self, name: str, address: Address, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if isinstance(self.host, str):
            return fnmatch.fnmatchcase(name.lower().removesuffix("."), self.host)
        return address in self.host


def parse_pattern(text: str) -> HostPattern:
    """Raises `ValueError`. An IPv6 address takes a port only in brackets."""
    parts = _PATTERN.fullmatch(text.lower())
    host = parts["inner"] or parts["plain"] if parts else text
    port = int(parts["port"]) if parts and parts["port"] else None
    if port is not None and not 0 < port < 65536:
        raise ValueError(f"{port} is not a port")
    if host == "*" or _NAME.fullmatch(host):
        return HostPattern(host, port)
    return HostPattern(ipaddress.ip_network(host), port)


def is_granted(grants: Iterable[str], name: str, address: str, port: int) -> bool:
    """Whether a pattern covers `address`, or `name`, which was found to stand for it."""
    return any(parse_pattern(each).covers(name, _plain(address), port) for each in grants)


def is_public(text: str) -> bool:
    """An IPv6 address that wraps an IPv4 one is judged as that."""
    address = _plain(text)
    if isinstance(address, ipaddress.IPv6Address):
        if address in _NAT64:
            return is_public(str(ipaddress.IPv4Address(address.packed[-4:])))
        if address.sixtofour:
            return is_public(str(address.sixtofour))
        return address in _UNICAST and address.is_global
    return address.is_global and not address.is_multicast and not any(address in each for each in _SPECIAL)


def _plain(text: str) -> Address:
    address = ipaddress.ip_address(text)
    return getattr(address, "ipv4_mapped", None) or address
