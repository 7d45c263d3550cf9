"""A database's address, and how to speak of it without its password."""

from __future__ import annotations

import itertools
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from whyflow.storage import StoreError

# A server that vanishes is noticed in about 15 seconds, not in the hours that the system's defaults take.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 2,
    "tcp_user_timeout": 15_000,
    "fallback_application_name": "whyflow",
}


class Address:
    """`options` are the keywords to connect with. `location` is safe to show."""

    def __init__(self, url: str) -> None:
        given = _parse(url)
        self.options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8"}
        user = f"{given['user']}@" if "user" in given else ""
        self.location = f"postgresql://{user}{_servers(given)}/{given.get('dbname', '')}"
        if "," in given.get("host", "") + given.get("hostaddr", ""):
            self.insist_on_primary()

    def insist_on_primary(self) -> None:
        """From now on a standby counts as no answer, since it is about to be promoted or passed over."""
        if self.options.get("target_session_attrs", "any") == "any":
            known = psycopg.pq.version() >= 140000
            self.options = self.options | {"target_session_attrs": "primary" if known else "read-write"}


def _servers(given: dict[str, str]) -> str:
    hosts, ports = given.get("host", "").split(","), given.get("port", "").split(",")
    pairs = zip(hosts, itertools.cycle(ports))
    return ",".join(f"{host}:{port}" if port else host for host, port in pairs)


def _parse(url: str) -> dict[str, str]:
    try:
        given = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        # The driver's message quotes the address, so it must not even be the context of ours.
        given = None
    if given is None or _is_split_wrongly(given):
        raise StoreError(
            "The PostgreSQL address can't be read. It isn't shown, since it may hold a password.",
            "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with only options that libpq knows. "
            "In a password, write @ as %40, / as %2F and % as %25.",
        )
    return given


def _is_split_wrongly(given: dict[str, str]) -> bool:
    """An unescaped @ or / puts a piece of the password in another part, which errors would then quote."""
    return (
        "@" in given.get("host", "") + given.get("dbname", "")
        or "?" in given.get("user", "")
        or not re.fullmatch(r"[0-9,]*", given.get("port", ""))
    )
