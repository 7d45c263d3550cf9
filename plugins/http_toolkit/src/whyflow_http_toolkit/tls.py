"""Whom a connection trusts, and the certificate that it shows."""

from __future__ import annotations

import functools
import ssl
from pathlib import Path

import httpx2

from whyflow import Account
from whyflow_http_toolkit.addresses import Unsendable
from whyflow_http_toolkit.settings import Settings


class Tls:
    """The TLS contexts of one connection. Threads may share it."""

    def __init__(self, settings: Settings, folder: Path, account: Account | None = None) -> None:
        self._account = account
        self._ca_file, self._cert_file, self._key_file = (
            folder / Path(name).expanduser() if name else None
            for name in (settings.ca_file, settings.cert_file, settings.key_file)
        )
        self._password = settings.key_password or ""
        self._loaded: tuple[list[int], ssl.SSLContext] | None = None

    def context(self, *, anonymous: bool) -> ssl.SSLContext:
        """Raises Unsendable, or an account's Failure."""
        for file in (self._ca_file, self._cert_file, self._key_file):
            if self._account and file:
                self._account.path(file)
        if anonymous or self._cert_file is None:
            return self._anonymous
        # A daemon outlives short-lived certificates, which are renewed in place.
        changed = [_changed_at("cert_file", self._cert_file), _changed_at("key_file", self._key_file)]
        if self._loaded is None or self._loaded[0] != changed:
            self._loaded = changed, self._identified(self._cert_file)
        return self._loaded[1]

    @functools.cached_property
    def _anonymous(self) -> ssl.SSLContext:
        return _system_context() if self._ca_file is None else self._trusting()

    def _trusting(self) -> ssl.SSLContext:
        if self._ca_file is None:
            return httpx2.create_ssl_context()
        try:
            return ssl.create_default_context(cafile=self._ca_file)
        except OSError as error:
            reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise Unsendable(f"The ca_file {self._ca_file} can't be used: {reason}.") from None

    def _identified(self, cert_file: Path) -> ssl.SSLContext:
        context, asked = self._trusting(), []

        def password() -> str:
            # Without this, OpenSSL would ask on the terminal.
            asked.append(True)
            return self._password

        try:
            context.load_cert_chain(cert_file, self._key_file, password)
        except (OSError, ValueError) as error:
            reason = _reason(error, encrypted=bool(asked))
            raise Unsendable(f"The client certificate {cert_file} can't be used: {reason}.") from None
        return context


def _reason(error: Exception, *, encrypted: bool) -> str:
    if isinstance(error, OSError) and not isinstance(error, ssl.SSLError):
        return str(error.strerror)
    if getattr(error, "reason", None) in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
        return "the key belongs to another certificate"
    if encrypted:
        return "its key is encrypted, and key_password doesn't open it"
    return "cert_file must hold a PEM certificate, and it or key_file a PEM key"


def _changed_at(key: str, path: Path | None) -> int:
    try:
        return path.stat().st_mtime_ns if path else 0
    except OSError as error:
        raise Unsendable(f"The {key} {path} can't be used: {error.strerror}.") from None


@functools.cache
def _system_context() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
