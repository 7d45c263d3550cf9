"""Who is acting, when a caller names nobody."""

import contextlib
import functools
import getpass
import os
from collections.abc import Iterator
from contextvars import ContextVar

from whyflow import environ
from whyflow.failures import Refused

_LONGEST_NAME = 200
_acting: ContextVar[str | None] = ContextVar("acting", default=None)


def current_user() -> str:
    variables = environ.raw()
    return _acting.get() or _system_user(os.getuid(), variables.get(b"LOGNAME"), variables.get(b"USER"))


@functools.lru_cache(maxsize=1)
def _system_user(_uid: int, *_variables: bytes | None) -> str:
    """It may take a search of the system's users. The arguments are what the answer depends on."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


@contextlib.contextmanager
def acting_as(name: str) -> Iterator[None]:
    token = _acting.set(name)
    try:
        yield
    finally:
        _acting.reset(token)


def checked_name(name: str | None) -> str | None:
    """For `on_behalf_of`. Names are compared as they are, so one that only looks like another is refused."""
    if name is None:
        return None
    if not (isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME and name.isprintable()) or (
        name != name.strip()
    ):
        hint = f"Give 1 to {_LONGEST_NAME} characters on one line, with no space around them."
        raise Refused("on_behalf_of is not a name.", hint, code="invalid")
    return name
