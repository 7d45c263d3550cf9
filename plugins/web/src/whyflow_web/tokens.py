"""Tokens, login addresses and browser sessions. Only their hashes are stored."""

from __future__ import annotations

import contextlib
import getpass
import hashlib
import hmac
import os
import platform
import re
import secrets
from collections.abc import Iterator, Sequence

import whyflow
from whyflow import Json
from whyflow.access import Caller, Role

SESSION_SECONDS = 7 * 86400
LOGIN_SECONDS = 3600

_TOKENS, _LOGINS, _SPENT, _SESSIONS = "web-tokens", "web-logins", "web-spent-logins", "web-sessions"
_NAME = re.compile(r"\w[\w.@+ -]{0,99}(?<! )")


class Tokens:
    def __init__(self, engine: whyflow.Engine) -> None:
        self._engine = engine

    def create(self, name: str, role: Role, projects: Sequence[str] = ()) -> dict[str, Json]:
        """The only time that the token itself, under `token`, can be had."""
        for text in (name, *projects):
            if not _NAME.fullmatch(text):
                raise whyflow.Refused(
                    f"{text!r} can't be the name of a token or a project.",
                    "Use up to 100 letters, digits, spaces and . @ + _ -",
                )
        token = f"wf_{secrets.token_urlsafe(32)}"
        record = {
            "name": name,
            "role": role,
            "projects": sorted(set(projects)) or None,
            "created_at": whyflow.time_text(self._engine.now()),
        }
        stored = record | {"hash": _hash(token)}
        deed = _deed("create_token", "Made", record)
        if not self._engine.put_record(_TOKENS, name, stored, only_new=True, deed=deed):
            raise whyflow.Refused(
                f"There is already a token named {name}.", "Revoke it first, or choose another name."
            )
        return record | {"token": token}

    def all(self) -> list[dict[str, Json]]:
        return [_without_hash(record) for record in self._engine.records(_TOKENS).values()]

    def revoke(self, name: str) -> dict[str, Json]:
        """Also ends the browser sessions that were begun with it."""
        if (record := self._engine.record(_TOKENS, name)) is None:
            raise whyflow.NotFound(f"There is no token named {name}.", "`whyflow token list` shows them.")
        self._engine.put_record(_TOKENS, name, None, deed=_deed("revoke_token", "Revoked", record))
        return _without_hash(record)

    def bearer(self, token: str) -> Caller | None:
        return self._with_hash(_hash(token))

    def _with_hash(self, digest: str) -> Caller | None:
        for record in self._engine.records(_TOKENS).values():
            if hmac.compare_digest(record["hash"], digest):
                projects = record["projects"]
                return Caller(record["name"], record["role"], projects and tuple(projects))
        return None

    def new_login(self) -> str:
        """A code that logs one browser in, once, as an admin with the name of this process's user."""
        self._sweep()
        return self._issue(_LOGINS, {"owner": _user()}, LOGIN_SECONDS)

    def session_from_login(self, code: str) -> str | None:
        login = self._current(_LOGINS, code)
        # Of two requests with one code, only one can add this record.
        if login is None or not self._engine.put_record(_SPENT, _hash(code), login, only_new=True):
            return None
        return self._issue(_SESSIONS, {"owner": login["owner"]}, SESSION_SECONDS)

    def session_from_token(self, token: str) -> str | None:
        if self.bearer(token) is None:
            return None
        self._sweep()
        return self._issue(_SESSIONS, {"token": _hash(token)}, SESSION_SECONDS)

    def session(self, cookie: str) -> Caller | None:
        if (session := self._current(_SESSIONS, cookie)) is None:
            return None
        return Caller(session["owner"], "admin") if "owner" in session else self._with_hash(session["token"])

    def end_session(self, cookie: str) -> None:
        if self._current(_SESSIONS, cookie) is not None:
            self._engine.put_record(_SESSIONS, _hash(cookie), None)

    def _issue(self, kind: str, record: dict[str, Json], seconds: float) -> str:
        secret = secrets.token_urlsafe(24)
        self._engine.put_record(kind, _hash(secret), record | {"until": self._engine.now() + seconds})
        return secret

    def _current(self, kind: str, secret: str) -> Json:
        record = self._engine.record(kind, _hash(secret))
        return record if record is not None and record["until"] > self._engine.now() else None

    def _sweep(self) -> None:
        now = self._engine.now()
        for kind in (_LOGINS, _SPENT, _SESSIONS):
            for key, record in self._engine.records(kind).items():
                if record["until"] <= now:
                    self._engine.put_record(kind, key, None)


def _deed(action: str, verb: str, token: dict[str, Json]) -> whyflow.Deed:
    """A token of one project is that project's business."""
    projects = token["projects"] or []
    reach = whyflow.listing(projects) if projects else "all projects"
    return whyflow.Deed(
        action,
        f"{verb} the token {token['name']}, with the role {token['role']} in {reach}.",
        project=projects[0] if len(projects) == 1 else None,
        detail={key: token[key] for key in ("name", "role", "projects")},
    )


def _hash(secret: str) -> str:
    # These are long and random, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _without_hash(record: dict[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in record.items() if key != "hash"}


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"


def login_address(host: str, port: int, code: str) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}.get(host, host)
    return f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}/login?code={code}"


@contextlib.contextmanager
def noted_port(engine: whyflow.Engine, port: int) -> Iterator[None]:
    """Lets a command on this machine find the server's port while it serves."""
    engine.put_record("web-port", platform.node(), port)
    try:
        yield
    finally:
        with contextlib.suppress(whyflow.Refused):
            engine.put_record("web-port", platform.node(), None)


def serving_port(engine: whyflow.Engine) -> int:
    return int(engine.record("web-port", platform.node()) or engine.settings.added["port"])
